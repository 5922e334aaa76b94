"""Stacks from copies of the user stack, from frame pointers and from branch records."""

import struct
from collections import Counter
from pathlib import Path
from typing import Any

import pytest

import perfdata as pd
from harness import (
    FRAME_POINTERS, PERF_ROOMY, compile_program, folded, json_lines, need_tool, pconv, perf_record,
    run,
)
from unwinding import (
    ARM64, ARM64_LINK, DWARF, I386, PROGRAMS, SP, X86, Program, function, on_x86_64, record_steps,
)


# Every instruction of a real program.

def functions_without_rules(program: Path) -> list[range]:
    """The C runtime's helpers, as offsets from _start."""
    rows = [line.split() for line in run("nm", "-n", program).stdout.decode().splitlines()]
    symbols = [(int(row[0], 16), row[2]) for row in rows if len(row) == 3 and row[1] in "tT"]
    helpers = {"_init", "_fini", "register_tm_clones", "deregister_tm_clones", "frame_dummy",
               "__do_global_dtors_aux"}
    ends = [address for address, _ in symbols[1:]] + [symbols[-1][0] + 16]
    start = next(address for address, name in symbols if name == "_start")
    return [range(address - start, end - start)
            for (address, name), end in zip(symbols, ends) if name in helpers]


@on_x86_64
@pytest.mark.parametrize("compiler, flags", [
    ("clang", "-O2 -fuse-ld=lld -Wl,-z,lazy"),
    *(pytest.param("gcc", flags, marks=[pytest.mark.slow, pytest.mark.no_tsan]) for flags in [
        "-O2 -Wl,-z,lazy",
        "-O0 -no-pie -fcf-protection -Wl,-z,lazy,-z,ibtplt",
        "-O2 -g -fno-asynchronous-unwind-tables -Wl,--no-ld-generated-unwind-info",
        "-O2 -Wl,--no-eh-frame-hdr",
        "-O2 -fuse-ld=mold -Wl,-z,lazy",
    ]),
])
def test_every_instruction_unwinds_to_the_true_stack(
    tmp_path: Path, compiler: str, flags: str
) -> None:
    need_tool("nm", *(f"ld.{word[9:]}" for word in flags.split() if word.startswith("-fuse-ld")))
    program = compile_program(tmp_path / "app", PROGRAMS / "awkward_frames.c", "-pthread",
                              *flags.split(), compiler=compiler)
    path, steps, code = record_steps(program)
    samples = json_lines("to-json", "--lines", "--no-inline", path)
    assert len(samples) == len(steps) > 3000

    entry = next(step.registers[8] for step, sample in zip(steps, samples)
                 if sample["callchain"][0].get("dso") == "app"
                 and sample["callchain"][0].get("symbol") == "_start")
    ruleless = functions_without_rules(program)
    wrong: Counter[str] = Counter()
    for step, sample in zip(steps, samples):
        truth = [step.registers[8], *step.callers]
        if any(address - entry in function for address in truth for function in ruleless):
            continue
        if [int(frame["ip"], 16) for frame in sample["callchain"]] != truth:
            wrong[";".join(frame.get("symbol", frame["ip"]) for frame in sample["callchain"])] += 1
    assert not wrong
    vdso = next(span for span, name in code if name == "[vdso]")
    assert any(step.registers[8] in vdso for step in steps)

    stacks = folded("--no-inline", "--weight", "samples", path)
    assert sum(count for stack, count in stacks.items() if "[truncated]" in stack) < 80
    assert any(";main;ends_in_a_call;never_returns;" in stack for stack in stacks)
    assert any(";main;" in stack and stack.endswith(";on_signal") for stack in stacks)


# Hand-made frames, for any machine.

def x86_program(folder: Path, **event: Any) -> Program:
    with_frame = ("def_cfa rbp, 16", "offset rbp, -16")
    return Program(
        folder, X86, function("_start", "undefined rip"), function("leaf"),
        function("plain", "def_cfa_offset 16"), function("framed", *with_frame),
        function("main", *with_frame), function("stuck", "def_cfa_offset 0", "offset rip, 0"),
        function("bare", has_rules=False),
        # The CFA is an expression that jumps to itself.
        function("spinning", "escape 0x0f, 3, 0x2f, 0xfd, 0xff"),
        # The CFA is at rsp + (rbp ? 24 : 8), by way of a branch.
        function("branching", "escape 0x0f, 14, 0x77, 8, 0x76, 0, 0x28, 3, 0, 0x2f, 2, 0,"
                              " 0x40, 0x22, 0x96, 0x96"),
        **event)


def test_a_stack_larger_than_its_copy_is_marked_and_counted(tmp_path: Path) -> None:
    app = x86_program(tmp_path, stack_user=32)
    app.sample(app["leaf"], [app["plain"], 0, app["_start"]])
    app.sample(app["leaf"], [app["plain"], 0, app["plain"], 0])
    stacks, messages = app.convert()
    assert stacks == ["[truncated];plain;plain;leaf", "_start;plain;leaf"]
    assert "1 of 2 samples" in messages and "--call-graph dwarf,65528" in messages


def test_a_return_address_at_the_end_of_a_function_belongs_to_it(tmp_path: Path) -> None:
    app = x86_program(tmp_path)
    app.sample(app.starts["leaf"], [app.starts["framed"], 0, app["_start"]])
    assert app.stacks() == ["_start;plain;leaf"]


def test_branches_in_expressions_are_followed(tmp_path: Path) -> None:
    app = x86_program(tmp_path)
    stack = [app["_start"], 0, app["leaf"], app["_start"]]
    app.sample(app["branching"], stack, fp=0)
    app.sample(app["branching"], stack, fp=1)
    assert app.stacks() == ["_start;branching", "_start;leaf;branching"]


@pytest.mark.parametrize("name", ["stuck", "spinning"])
def test_rules_that_make_no_progress_end_the_walk(tmp_path: Path, name: str) -> None:
    app = x86_program(tmp_path)
    app.sample(app["leaf"], [app[name]] * 8)
    assert app.stacks() == [f"[truncated];{name};leaf"]


def test_generated_code_is_crossed_by_its_frame_pointer(tmp_path: Path) -> None:
    app = x86_program(tmp_path)
    app.data.mmap2(1, 0x900000, 0x1000, "//anon")
    app.sample(app["leaf"], [0x900010, 5, 0, app["plain"], 0, app["_start"]], fp=SP + 16)
    assert app.stacks() == ["_start;plain;[perf-1.map];leaf"]


def test_a_stray_frame_pointer_invents_no_frame(tmp_path: Path) -> None:
    app = x86_program(tmp_path)
    for fp in (7, SP + 8, SP + 24):  # at nothing, at data, and at a pointer to a function
        app.sample(app["leaf"], [app["bare"], 1, 2, 3, app["plain"], 4, 5], fp=fp)
    assert app.stacks() == ["[truncated];bare;leaf"]


def test_kernel_frames_follow_the_unwound_ones(tmp_path: Path) -> None:
    app = x86_program(tmp_path)
    app.data.ksymbol(2**63, 64, "in_kernel")
    app.sample(app["leaf"], [app["_start"]], ip=2**63, misc=pd.MODE_KERNEL,
               callchain=[pd.KERNEL, 2**63])
    app.data.sample(ip=2**63, misc=pd.MODE_KERNEL, callchain=[pd.KERNEL, 2**63])
    assert app.stacks() == ["_start;leaf;in_kernel", "in_kernel"]


@pytest.mark.parametrize("last_unwound, walked, expected", [
    ("framed", ["framed", "main", "plain"], "plain;main;framed;framed;framed;leaf"),
    ("framed", ["framed", "framed"], "[truncated];framed;framed;framed;framed;leaf"),
    ("framed", ["plain", "main", "plain"], "[truncated];plain;framed;framed;leaf"),
    ("plain", ["framed", "main", "plain"], "[truncated];plain;framed;leaf"),
])
def test_a_walk_by_frame_pointers_is_joined_only_where_it_fits(
    tmp_path: Path, last_unwound: str, walked: list[str], expected: str
) -> None:
    app = x86_program(tmp_path)
    chain = [pd.USER, *(app[name] for name in ["leaf", last_unwound, *walked])]
    app.sample(app["leaf"], [app["framed"], SP + 4096, app[last_unwound]], fp=SP + 8,
               callchain=chain)
    assert app.stacks() == [expected]


def test_32_bit_x86(tmp_path: Path) -> None:
    app = Program(tmp_path, I386, function("_start", "undefined eip"), function("leaf"),
                  function("main", "def_cfa ebp, 8", "offset ebp, -8"))
    app.sample(app["leaf"], [app["main"], 9, 0, app["_start"]], fp=SP + 8)
    assert app.stacks() == ["_start;main;leaf"]


def arm64_program(folder: Path, *prefix: str, **event: Any) -> Program:
    with_frame = ("def_cfa_offset 32", "offset x29, -32", "offset x30, -24")
    return Program(
        folder, ARM64, *prefix, function("_start", "undefined x30"), function("leaf"),
        function("main", *with_frame), function("signs", "negate_ra_state", *with_frame),
        function("trampoline", has_rules=False), **event)


@pytest.mark.parametrize("section", [".eh_frame", ".debug_frame"])
def test_arm64_leaves_and_signed_return_addresses(tmp_path: Path, section: str) -> None:
    app = arm64_program(tmp_path, f".cfi_sections {section}\n")
    signed = app["main"] | 0x5A << 48
    app.sample(app["leaf"], [SP + 32, signed, 0, 0, 0, app["_start"], 0, 0], SP, app["signs"])
    assert app.stacks() == ["_start;main;signs;leaf"]


def test_arm64_finds_its_stack_pointer_again_after_generated_code(tmp_path: Path) -> None:
    app = arm64_program(tmp_path)
    app.data.mmap2(1, 0x900000, 0x1000, "//anon")
    app.sample(0x900010, [SP + 48, app["main"], 1, 2, 3, 4, 0, app["_start"]], SP)
    assert app.stacks() == ["_start;main;[perf-1.map]"]


def test_arm64_signal_frames(tmp_path: Path) -> None:
    app = arm64_program(tmp_path)
    interrupted = [0] * 29 + [SP + 640, app["main"], SP + 640, app.starts["leaf"]]
    frame = [0] * 39 + interrupted + [0, 0, 528 << 32 | 0x46508001] + [0] * 5
    app.sample(app["leaf"], frame + [0, app["_start"]], link=app.starts["trampoline"] + 4)
    assert app.stacks() == ["_start;main;leaf;trampoline;leaf"]


def test_arm64_link_register_names_the_caller_of_a_leaf(tmp_path: Path) -> None:
    app = arm64_program(tmp_path, sample_type=DWARF & ~pd.STACK_USER, regs_user=1 << ARM64_LINK)
    for name in ("leaf", "signs"):
        app.data.sample(regs=[app["main"]], callchain=[pd.USER, app[name], app["_start"]])
    assert app.stacks() == ["_start;main;leaf", "_start;signs"]


def test_32_bit_arm_gives_the_leaf_and_says_why(tmp_path: Path) -> None:
    app = arm64_program(tmp_path)
    app.sample(app["leaf"], [app["_start"]], abi=1)
    stacks, messages = app.convert()
    assert stacks == ["[truncated];leaf"] and "can be unwound" in messages


def test_branch_records_give_the_callers(tmp_path: Path) -> None:
    app = x86_program(tmp_path, sample_type=pd.DEFAULT | pd.CALLCHAIN | pd.BRANCH_STACK,
                      branch_sample_type=pd.BRANCH_CALL_STACK)
    calls = [(app.starts["plain"], app.starts["leaf"]), (app["_start"], app.starts["plain"])]
    for kept in (calls, calls[:1]):
        app.data.sample(ip=app["leaf"], callchain=[pd.USER, app["leaf"], 0xBAD], branches=kept)
    assert app.stacks() == ["[truncated];plain;leaf", "_start;plain;leaf"]


@pytest.mark.parametrize("release, max_stack, depth, is_cut", [
    ("6.1.0", 0, 126, False), ("6.1.0", 0, 127, True), ("6.1.0", 0, 200, False),
    ("6.1.0", 16, 16, True), ("6.1.0", 65535, 127, False), ("3.8.0", 0, 126, True),
])
def test_chains_at_the_depth_limit_are_marked(
    tmp_path: Path, release: str, max_stack: int, depth: int, is_cut: bool
) -> None:
    data = pd.Recording()
    data.event("cycles", pd.DEFAULT | pd.CALLCHAIN, max_stack=max_stack)
    data.string_feature(pd.OSRELEASE, release)
    data.comm(1, "app")
    data.sample(callchain=[pd.USER] + [0x1000] * depth)
    expected = "app" + ";[truncated]" * is_cut + ";[unknown]" * depth
    assert folded(data.write(tmp_path / "perf.data")) == {expected: 1}


@pytest.mark.parametrize("method, is_cut", [("fp", True), ("dwarf", False)])
def test_the_limit_binds_hiperf_only_with_frame_pointers(
    tmp_path: Path, method: str, is_cut: bool
) -> None:
    data = pd.Recording()
    data.event("cycles", pd.DEFAULT | pd.CALLCHAIN)
    command = f"hiperf record -s {method} -o fp.data".encode().ljust(64, b"\0")
    data.features[pd.CMDLINE] = struct.pack("<II", 1, len(command)) + command
    data.features[192] = bytes(4)
    data.sample(callchain=[pd.USER] + [0x1000] * 127)
    [stack] = folded(data.write(tmp_path / "perf.data"))
    assert ("[truncated]" in stack) == is_cut


def test_garbage_in_a_chain_keeps_the_samples_weight(tmp_path: Path) -> None:
    data = pd.Recording()
    data.event("cycles", pd.DEFAULT | pd.CALLCHAIN)
    data.comm(1, "app")
    data.mmap2(1, 0x1000, 0x1000, "/absent/lib.so")
    data.sample(ip=0x1010, period=7, callchain=[pd.USER, 0x1010, 0x4A, 0, 0x4141414141414141])
    done = pconv("to-folded", data.write(tmp_path / "perf.data"))
    assert done.stdout == b"app;[unknown];[unknown];[unknown];[lib.so] 7\n"
    assert b"without frame pointers" in done.stderr


def test_a_tracepoint_has_user_frames_and_then_the_kernels(tmp_path: Path) -> None:
    data = pd.Recording()
    data.event("sched:sched_switch", pd.DEFAULT | pd.CALLCHAIN, type=2)
    data.comm(1, "app")
    data.mmap2(1, 0x1000, 0x1000, "/absent/lib.so")
    text = 0xFFFFFFFF81000000
    data.mmap(-1, text, 0x1000, "[absent]", misc=pd.MODE_KERNEL)
    data.sample(ip=text, misc=pd.MODE_KERNEL, callchain=[pd.KERNEL, text, pd.USER, 0x1010])
    assert folded(data.write(tmp_path / "perf.data")) == {"app;[lib.so];[absent]": 1}


# Recordings by perf.

FRAMELESS_LEAF = """
volatile long sink;
__attribute__((noinline, optimize("omit-frame-pointer")))
void leaf(void) { for (int i = 0; i < 50000000; i++) sink++; }
__attribute__((noinline)) void hidden(void) { leaf(); sink++; }
int main(void) { hidden(); sink++; return 0; }
"""


@on_x86_64
@pytest.mark.parametrize("mode, ending", [("fp", ";main;leaf"), ("dwarf", ";main;hidden;leaf")])
def test_the_caller_that_a_leaf_hides_is_not_invented(
    tmp_path: Path, mode: str, ending: str
) -> None:
    program = compile_program(tmp_path / "app", FRAMELESS_LEAF, "-O1", *FRAME_POINTERS)
    path = perf_record(tmp_path / "perf.data", "-e", "cpu-clock:u", "-F", 1999, "--call-graph",
                       mode, program)
    stacks = [stack for stack in folded(path) if stack.endswith(";leaf")]
    assert stacks and all(stack.endswith(ending) for stack in stacks)


RECURSION = """
#include <stdlib.h>
#include <time.h>
volatile long sink;
__attribute__((noinline)) void spin(void) {
    while (clock() < CLOCKS_PER_SEC / 8) for (int i = 0; i < 1000000; i++) sink++;
}
__attribute__((noinline)) void down(int depth) {
    volatile char room[200] = {0};
    if (depth) down(depth - 1); else spin();
    sink += room[0];
}
int main(int count, char **arguments) { down(atoi(arguments[1])); return count - 2; }
"""


@pytest.mark.parametrize("mode, depth, is_cut", [
    ("fp", 20, False), ("fp", 300, True), ("dwarf", 20, False), ("dwarf", 300, True),
])
def test_recursion_is_whole_or_marked(tmp_path: Path, mode: str, depth: int, is_cut: bool) -> None:
    program = compile_program(tmp_path / "app", RECURSION, "-O0", *FRAME_POINTERS)
    path = perf_record(tmp_path / "perf.data", "-e", "cpu-clock:u", "-F", 999, "--call-graph", mode,
                       program, depth)
    stacks = [stack for stack in folded(path) if stack.endswith(";down;spin")]
    assert stacks
    for stack in stacks:
        assert stack.startswith("app;[truncated];down;") == is_cut
        assert is_cut or stack.endswith(";main" + ";down" * (depth + 1) + ";spin")


@pytest.mark.parametrize("command", [
    ["perl", "-e", "my %h; $h{$_ % 5000} .= sprintf('%x', $_) for 1 .. 1500000"],
    ["xz", "-T2", "--block-size=300k", "-k", "input"],
])
def test_distribution_programs_unwind_to_the_start(tmp_path: Path, command: list[str]) -> None:
    need_tool(command[0])
    (tmp_path / "input").write_text("".join(f"{n * n % 1000003}\n" for n in range(120000)))
    path = perf_record(tmp_path / "perf.data", "-e", "cpu-clock:u", "-F", 1999, "--call-graph",
                       "dwarf", *PERF_ROOMY, *command, cwd=tmp_path)
    stacks = folded("--no-inline", "--weight", "samples", path)
    cut = sum(count for stack, count in stacks.items() if "[truncated]" in stack)
    assert cut <= 0.01 * sum(stacks.values()) and sum(stacks.values()) > 100
