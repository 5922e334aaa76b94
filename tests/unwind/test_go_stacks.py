"""Stacks of Go programs, across the runtime's switches of stack."""

import functools
import platform
import re
import struct
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pytest

import perfdata as pd
from go_programs import STRIP, TOOLCHAINS, build_go
from go_table import TOP_FRAME, WRITES_SP, Function, GoFile
from harness import json_lines, need_recording, need_tool, parse_folded, pconv, run
from recorder import ROOMY, open_folder

slow = pytest.mark.slow
on_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it runs x86-64 code")
each_toolchain = pytest.mark.parametrize("toolchain", TOOLCHAINS)

MAIN = "runtime.goexit;runtime.main;main.main;"
ANY = "(?:[^;]+;)*"
OTHER_STACK = "the callers are on another stack"


@functools.cache
def program(toolchain: str, package: str, *flags: str, **variables: str) -> Path:
    need_recording()
    folder = Path(tempfile.mkdtemp(dir=open_folder().name))
    return build_go(toolchain, package, folder / "app", *flags, **variables)


class Profile(NamedTuple):
    stacks: dict[str, int]
    messages: str

    def share(self, chosen: str, right: str) -> float:
        """Of the samples that have the frames `chosen`, those whose whole stack is `right`."""
        stacks = {stack: n for stack, n in self.stacks.items() if re.search(chosen, stack)}
        assert stacks, self.stacks
        matching = sum(n for stack, n in stacks.items() if re.fullmatch(right, stack))
        return matching / sum(stacks.values())


def convert(path: Path, *options: object) -> Profile:
    """Symbols, unlike the function table, end the names of assembly functions with .abi0."""
    done = pconv("to-folded", "--weight", "samples", *options, path)
    return Profile({stack.partition(";")[2].replace(".abi0", ""): count
                    for stack, count in parse_folded(done.stdout).items()}, done.stderr.decode())


def record(folder: Path, *command: object, call_graph: str = "auto") -> Path:
    pconv("record", "-o", folder / "perf.data", "-e", "cpu-clock:u", "-F", 1999, "--call-graph",
          call_graph, *ROOMY, "--", *command)
    return folder / "perf.data"


def profile(folder: Path, *command: object, call_graph: str = "auto") -> Profile:
    return convert(record(folder, *command, call_graph=call_graph), "--no-inline")


@each_toolchain
@pytest.mark.parametrize("flags", [
    [], [STRIP],
    pytest.param([STRIP, "-buildmode=pie"], marks=slow),
    pytest.param([STRIP + " -linkmode=external"], marks=slow),
], ids=["full", "stripped", "pie", "external"])
def test_a_programs_own_functions_have_whole_named_stacks(
    tmp_path: Path, toolchain: str, flags: list[str]
) -> None:
    has_c = "external" in str(flags)
    app = program(toolchain, "./pure", *flags, CGO_ENABLED=str(int(has_c)))
    found = profile(tmp_path, app, "calls", "deep", "fault")
    callers = r"(main.deep;(main.recurse;){81}|main.fault;main.store;runtime.sigpanic;" \
              r"(runtime.\w+;)+main.fault.func1;)?"
    assert found.share(r"main.(leaf|largeFrame|calls)$",
                       MAIN + callers + "main.calls(;main.largeFrame(;main.leaf)?)?") >= 0.9
    assert found.share("main.recurse;main.calls", MAIN + ".*") >= 0.9
    assert has_c or not [stack for stack in found.stacks if "[app]" in stack]


@each_toolchain
def test_a_recording_keeps_frames_and_lines_of_a_deleted_program(
    tmp_path: Path, toolchain: str
) -> None:
    need_recording()
    app = build_go(toolchain, "./pure", tmp_path / "app", STRIP)
    path = record(tmp_path, app, "calls", "allocate")
    before = json_lines("to-json", "--lines", path)
    app.unlink()
    after = json_lines("to-json", "--lines", path)
    assert after == before
    frames = [frame for sample in after for frame in sample["callchain"]]
    inlined = [frame for frame in frames if frame.get("symbol") == "main.inlinedOuter"]
    assert inlined
    for frame in inlined:
        assert "func inlinedOuter" in Path(frame["file"]).read_text().split("\n")[frame["line"] - 1]


@on_x86_64
@each_toolchain
@pytest.mark.parametrize("place, chosen, right", [
    ("allocate " * 4, r"systemstack;runtime.\(\*mheap\).alloc.func1",
     rf"runtime.goexit;{ANY}runtime.\(\*mheap\).alloc;runtime.systemstack;"
     r"runtime.\(\*mheap\).alloc.func1.*"),
    ("clock", "time.now", rf"runtime.goexit;{ANY}time.now.*"),
    ("yield", "runtime.gosched_m", "runtime.mcall;runtime.gosched_m.*"),
    ("grow", "runtime.newstack", r"\[truncated\];runtime.morestack;runtime.newstack.*"),
], ids=["systemstack", "vdso", "mcall", "morestack"])
def test_work_on_the_system_stack_has_its_true_callers(
    tmp_path: Path, toolchain: str, place: str, chosen: str, right: str
) -> None:
    found = profile(tmp_path, program(toolchain, "./pure", STRIP), *place.split())
    assert found.share(chosen, right) >= 0.9
    assert place != "grow" or OTHER_STACK in found.messages


@on_x86_64
@each_toolchain
def test_a_signal_handler_leads_to_the_code_that_it_interrupted(
    tmp_path: Path, toolchain: str
) -> None:
    found = profile(tmp_path, program(toolchain, "./pure", STRIP), "faults", "faults")
    interrupted = "main.storeAfterCall;runtime.sigreturn"
    assert found.share(interrupted + r"\w*;runtime.sigtramp;",
                       f"{MAIN}main.faults;{interrupted}.*") >= 0.8


@on_x86_64
@each_toolchain
def test_a_signal_in_a_function_without_a_frame_ends_the_stack(
    tmp_path: Path, toolchain: str
) -> None:
    found = profile(tmp_path, program(toolchain, "./pure", STRIP), "signal", "signal")
    assert found.share("Syscall6?;runtime.sigreturn", r"\[truncated\];[^;]+;runtime.sigret.*") > 0.5
    assert OTHER_STACK in found.messages and "SA_ONSTACK" not in found.messages


FRAMED_C = "-O2 -g -fno-omit-frame-pointer"
CALLS_C = MAIN + r"main.caller;main._Cfunc_\w+;runtime.cgocall;runtime.asmcgocall;"


@on_x86_64
@each_toolchain
def test_stacks_cross_between_go_and_c(tmp_path: Path, toolchain: str) -> None:
    app = program(toolchain, "./mixed")
    found = profile(tmp_path, app, "call", "callback", "thread")
    assert found.share("c_leaf$", CALLS_C + "c_middle;c_leaf") == 1
    callback = f"runtime.cgocallback;{ANY}main.leaf"
    from_go = MAIN + "main.caller;main._Cfunc_c_calls_back;runtime.cgocall;" \
        "runtime.systemstack_switch;" + callback
    shares = [found.share("main.leaf$", right) for right in (from_go, "runtime.goexit;" + callback)]
    assert min(shares) > 0 and sum(shares) == pytest.approx(1)


@on_x86_64
@each_toolchain
def test_frame_pointers_in_c_lead_back_to_go(tmp_path: Path, toolchain: str) -> None:
    below = "c_needs_registers;c_leaf"
    found = profile(tmp_path, program(toolchain, "./mixed"), "registers")
    assert found.share("c_leaf$", r"\[truncated\];runtime.asmcgocall;" + below) == 1
    assert "to fix: build the C code that Go calls with -fno-omit-frame-pointer" in found.messages
    app = program(toolchain, "./mixed", CGO_CFLAGS=FRAMED_C)
    assert profile(tmp_path, app, "registers").share("c_leaf$", CALLS_C + below) == 1


@on_x86_64
@each_toolchain
def test_a_callback_has_its_callers_in_c_if_they_keep_frame_pointers(
    tmp_path: Path, toolchain: str
) -> None:
    app = program(toolchain, "./mixed", CGO_CFLAGS=FRAMED_C)
    callback = f"c_calls_back;Callback;crosscall2;runtime.cgocallback;{ANY}main.leaf"
    assert profile(tmp_path, app, "callback").share("main.leaf$", CALLS_C + callback) >= 0.9
    found = profile(tmp_path, app, "thread")
    # The C library has no frame pointers, and its start of a thread is known only by its name.
    if "start_thread" in str(found.stacks):
        assert found.share("main.leaf$", f"{ANY}start_thread;c_thread;{callback}") >= 0.9
    else:
        assert found.share("main.leaf$", f"runtime.goexit;runtime.cgocallback;{ANY}main.leaf") == 1


@on_x86_64
def test_a_copy_of_the_stack_alone_ends_at_the_switch(tmp_path: Path) -> None:
    app = program("system", "./mixed")
    found = profile(tmp_path, app, "call", call_graph="dwarf")
    assert found.share("c_leaf$", r"\[truncated\];runtime.asmcgocall;c_middle;c_leaf") == 1
    assert "to fix: record with pconv's default, --call-graph auto" in found.messages


def callees_by_return_address(binary: Path) -> dict[int, set[str] | None]:
    """The function that each call enters and those that it jumps to, or None if it may be any."""
    need_tool("llvm-objdump")
    listing = run("llvm-objdump", "--disassemble", "--no-show-raw-insn", binary).stdout.decode()
    calls: dict[int, str] = {}
    jumps: dict[str, set[str]] = {}
    function, callee = "", None
    for line in listing.splitlines():
        if label := re.fullmatch(r"\w+ <(.*)>:", line):
            function = label[1]
        elif instruction := re.fullmatch(r" +(\w+):\s+(\w+)(?:\s+0x\w+ <([^+]*).*>|.*)", line):
            if callee is not None:
                calls[int(instruction[1], 16)] = callee
            callee = instruction[3] or "" if instruction[2].startswith("call") else None
            if instruction[2].startswith("j"):
                jumps.setdefault(function, set()).add(instruction[3] or "")

    @functools.cache
    def reached(first: str) -> set[str] | None:
        names = [first]
        for name in names:
            names += jumps.get(name, set()).difference(names)
        # The first function has a second name.
        return None if {"", "runtime.text"} & set(names) else set(names)

    return {address: reached(name) for address, name in calls.items()}


@slow
@on_x86_64
@each_toolchain
def test_each_caller_has_a_call_of_its_callee(tmp_path: Path, toolchain: str) -> None:
    app = program(toolchain, "./pure")
    path = record(tmp_path, app, "deep", "allocate", "clock", "grow", "yield", "signal")
    callees = callees_by_return_address(app)
    calls = {(int(caller["ip"], 16), caller["symbol"], callee["symbol"])
             for sample in json_lines("to-json", "--lines", "--no-inline", path)
             for callee, caller in zip(sample["callchain"], sample["callchain"][1:])
             if caller.get("dso") == callee.get("dso") == "app"}
    made_up = ("runtime.sigreturn", "runtime.sigtramp", "runtime.asyncPreempt")
    assert len(calls) > 100
    assert not [(caller, callee) for address, caller, callee in calls
                if not callee.startswith(made_up) and not caller.startswith("runtime.goexit")
                and callee not in (callees.get(address, {""}) or {callee})]


# Frames that are built byte by byte, for any machine.

SP = 0xC000100000
GOROUTINE = 0xC000040000
BASE = 0x400000


def made_stacks(folder: Path, file: GoFile, machine: str, fp: int, stack: Sequence[int],
                walked: Sequence[int]) -> Profile:
    """Converts one sample at walked[0]."""
    mask, places = (0xFF0FFF, (6, 7, 8)) if machine == "x86_64" else (2**33 - 1, (29, 31, 32))
    registers = [0] * mask.bit_count()
    for place, value in zip(places, (fp, SP, walked[0])):
        registers[place] = value
    (folder / "app").write_bytes(file.contents())
    data = pd.Recording()
    data.event(sample_type=pd.DEFAULT | pd.CALLCHAIN | pd.REGS_USER | pd.STACK_USER, regs_user=mask)
    data.string_feature(pd.ARCH, machine)
    data.comm(1, "app")
    data.mmap2(1, BASE, 4096, str(folder / "app"))
    data.sample(ip=walked[0], regs=registers, callchain=[pd.USER, *walked],
                stack=struct.pack(f"<{len(stack)}Q", *stack))
    return convert(data.write(folder / "perf.data"))


def x86_function(name: str, *instructions: tuple[bytes, int], flags: int = 0) -> Function:
    """32 bytes. Each instruction is an opcode and a target, counted in functions from this one."""
    code = b"\x55\x48\x89\xe5"
    for opcode, distance in instructions:
        code += opcode + struct.pack("<i", 32 * distance - len(code) - len(opcode) - 4)
    return Function(name, code.ljust(32, b"\x90"), [(0, 1), (8, 31)], flags)


CALL, LEA = b"\xe8", b"\x48\x8d\x05"


@pytest.mark.parametrize("has_frame, passes, walked, expected", [
    (True, 1, ["runtime.user", "main.work"], "runtime.goexit;main.work;runtime.user"),
    # The goroutine's stack has moved, and its old place holds something else.
    (True, 1, ["main.work"], "[truncated]"),
    # Up to Go 1.20, the frame pointer skips the caller.
    (False, 1, ["main.work"], "runtime.goexit;main.work;runtime.user"),
    (False, 2, ["main.work"], "[truncated]"),
], ids=["frame", "stale", "no frame", "ambiguous"])
def test_systemstack_is_crossed_only_with_evidence(
    tmp_path: Path, has_frame: bool, passes: int, walked: list[str], expected: str
) -> None:
    switch = x86_function("runtime.systemstack", flags=WRITES_SP)
    file = GoFile([
        Function("runtime.goexit", b"\x90" * 32, flags=TOP_FRAME),
        x86_function("main.work", (LEA, 0), (CALL, 1)),
        x86_function("runtime.user", *[(LEA, 2), (CALL, 1)] * passes),
        switch if has_frame else Function(switch.name, b"\x90" * 32, flags=WRITES_SP),
        x86_function("runtime.closure"),
    ])
    at = {name: BASE + entry + 16 for name, entry in file.entries.items()}
    chain = [at[name] for name in ["runtime.closure", switch.name, *walked, "runtime.goexit"]]
    found = made_stacks(tmp_path, file, "x86_64", SP, [GOROUTINE, chain[1], at["main.work"]], chain)
    assert list(found.stacks) == [expected + ";runtime.systemstack;runtime.closure"]
    assert (OTHER_STACK in found.messages) == ("truncated" in expected)


@pytest.mark.parametrize("names, in_copy", [
    (["main.work", "main.work", "main.work"], 2),
    (["runtime.closure", "runtime.systemstack", "main.work"], 1),
    (["main.work", "runtime.closure", "runtime.systemstack", "main.work"], 2),
], ids=["deep", "switch calls leaf", "switch"])
def test_arm64_records_lie_below_their_frames(
    tmp_path: Path, names: list[str], in_copy: int
) -> None:
    def function(name: str, flags: int = 0) -> Function:
        return Function(name, bytes(32), [(0, 4), (16, 28)], flags)

    file = GoFile([function("runtime.goexit", TOP_FRAME), function("main.work"),
                   function("runtime.systemstack", WRITES_SP), function("runtime.closure"),
                   function("main.stale")], machine="aarch64")
    at = {name: BASE + entry + 20 for name, entry in file.entries.items()}
    chain = [at[name] for name in [*names, "runtime.goexit"]]
    # A frame holds its return address, and then the frame pointer that its caller saved.
    stack = []
    for n in range(1, in_copy + 1):
        is_under_switch = names[n + 1 : n + 2] == ["runtime.systemstack"]
        stack += [chain[n], GOROUTINE if is_under_switch else SP + 16 * n + 8]
    if "runtime.systemstack" in names:
        stack += [at["main.stale"]] * 4
    found = made_stacks(tmp_path, file, "aarch64", SP - 8, stack, chain)
    assert list(found.stacks) == [";".join(["runtime.goexit", *reversed(names)])]
