"""The recorder and the converters name the cause of a cut stack, and their remedy works."""

import functools
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

import perfdata as pd
from generated_code import SWITCH, WAIT, generating, record_generated
from harness import (
    FRAME_POINTERS, ROOT, compile_program, json_lines, need_recording, need_tool, parse_folded,
    pconv, run,
)
from recorder import open_folder
from unwinding import X86, Program, function, on_x86_64

CUT = int.from_bytes(b"truncate", "big")


@functools.cache
def program(*flags: str) -> Path:
    folder = Path(open_folder().name) / "".join(["hard", *flags])
    folder.mkdir()
    return compile_program(folder / "app", ROOT / "tests" / "programs" / "hard_stacks.c", "-O2",
                           "-pthread", "-fomit-frame-pointer", "-fno-stack-clash-protection",
                           "-fno-ipa-cp", "-Wl,--build-id", *flags)


class Outcome(NamedTuple):
    stacks: list[str]  # those that end in spin()
    advice: str

    def is_whole(self) -> bool:
        return not any("[truncated]" in stack for stack in self.stacks)


def advice_in(messages: bytes) -> str:
    """The first cause of the warning, with its remedy."""
    found = re.search(r"marked \[truncated\]\n(.*\n(?: +to fix: .*\n(?: +or .*\n)?)?)",
                      messages.decode())
    return found[1] if found else ""


def convert(path: Path, *options: object) -> Outcome:
    done = pconv("to-folded", *options, path)
    stacks = [stack for stack in parse_folded(done.stdout) if stack.endswith(";spin")]
    assert stacks
    return Outcome(stacks, advice_in(done.stderr))


def profile(folder: Path, call_graph: str, *command: object) -> Outcome:
    need_recording()
    done = pconv("record", "-o", folder / "perf.data", "-e", "cpu-clock:u", "-F", 499,
                 "--call-graph", call_graph, "--", *command)
    outcome = convert(folder / "perf.data")
    if call_graph.startswith("auto") and not outcome.is_whole():
        assert advice_in(done.stderr) == outcome.advice
    return outcome


@pytest.mark.parametrize("mode", ["auto", "dwarf"])
def test_a_larger_copy_holds_a_larger_stack(tmp_path: Path, mode: str) -> None:
    advice = profile(tmp_path, mode, program(), "deep", 58).advice
    assert "in down of app: the stack is larger than its copy" in advice
    assert f"up to 63 KB, record with --call-graph {mode},65528" in advice
    assert profile(tmp_path, f"{mode},65528", program(), "deep", 58).is_whole()


@on_x86_64
@pytest.mark.parametrize("call_graph, arguments, cause", [
    ("auto,65528", "deep 100", "in down of app: the stack is larger than any copy"),
    ("auto", "large", "in large_frame of app: one frame is larger than any copy"),
    ("dwarf", "large", "in large_frame of app: one frame is larger than any copy"),
    ("auto", "unused", "in unused_buffer of app: the kernel's copy ends at a page"),
])
def test_frame_pointers_reach_what_no_copy_does(tmp_path: Path, call_graph: str, arguments: str,
                                                cause: str) -> None:
    advice = profile(tmp_path, call_graph, program(), *arguments.split()).advice
    assert cause in advice and "-fno-omit-frame-pointer" in advice and "65528" not in advice
    mended = profile(tmp_path, "auto", program(*FRAME_POINTERS), *arguments.split())
    # Only the C library's debug symbols show that a thread's first function is the bottom.
    assert mended.is_whole() or all("[libc.so.6];fresh_thread;" in each for each in mended.stacks)


@on_x86_64
@pytest.mark.parametrize("size", [24000, 200000])
def test_a_buffer_off_the_stack_helps_whatever_is_called(tmp_path: Path, size: int) -> None:
    source = """#include <time.h>
        void spin(void) { __asm__ volatile("mov $200000, %%ebp; 1: dec %%ebp; jnz 1b" ::: "rbp"); }
        int work(void) { PLACE volatile char room[SIZE]; room[0] = 1; spin(); return room[0]; }
        int main(void) { while (clock() < CLOCKS_PER_SEC / 12) work(); }"""
    flags = ["-O2", "-fomit-frame-pointer", "-fno-inline", "-fno-stack-clash-protection",
             f"-DSIZE={size}"]
    app = compile_program(tmp_path / "app", source, *flags, "-DPLACE=")
    assert "move that function's large buffer" in profile(tmp_path, "auto", app).advice
    app = compile_program(tmp_path / "app", source, *flags, "-DPLACE=static")
    assert profile(tmp_path, "auto", app).is_whole()


@pytest.mark.parametrize("mode", ["auto", "dwarf"])
def test_a_signal_handler_with_a_stack_of_its_own(tmp_path: Path, mode: str) -> None:
    advice = profile(tmp_path, mode, program(), "signal", 1).advice
    assert "another stack" in advice and "without SA_ONSTACK" in advice and "65528" not in advice
    mended = profile(tmp_path, mode, program(), "signal", 0)
    assert mended.is_whole() and all(";main;take_signal;" in stack for stack in mended.stacks)


@on_x86_64
def test_a_switch_of_stacks_gets_no_false_remedy(tmp_path: Path) -> None:
    advice = profile(tmp_path, "auto", program(), "switched").advice
    assert "another stack" in advice and "to fix" not in advice


@on_x86_64
@pytest.mark.parametrize("mode", ["auto", "dwarf"])
def test_code_without_rules_is_named(tmp_path: Path, mode: str) -> None:
    advice = profile(tmp_path, mode, program(), "tangled").advice
    assert "in tangled of app: the code has no unwind rules" in advice and ".cfi" in advice
    assert profile(tmp_path, mode, program("-DWITH_RULES"), "tangled").is_whole()


@on_x86_64
def test_generated_code_needs_a_frame_pointer(tmp_path: Path) -> None:
    advice = profile(tmp_path, "auto", program(), "generated", 0).advice
    assert re.search(r"in perf-\d+.map: generated code keeps no frame pointer", advice)
    assert profile(tmp_path, "auto", program(), "generated", 1).is_whole()


@on_x86_64
def test_a_computed_jump_in_generated_code_gets_no_false_remedy(tmp_path: Path) -> None:
    """The code keeps a frame pointer. A stale return address lies where a tail call has one."""
    app = generating(tmp_path, "push %rbp; mov %rsp, %rbp; sub $24, %rsp; "
                     f"{WAIT}; {SWITCH} leave; ret")
    _, messages = record_generated(tmp_path / "perf.data", app)
    for said in messages, pconv("to-folded", tmp_path / "perf.data").stderr:
        assert re.fullmatch(r" +\d+ stopped.* in perf-\d+.map: .*nothing proves who called it\n",
                            advice_in(said))


@pytest.mark.parametrize("is_caller", [False, True])
@pytest.mark.parametrize("name, cause, has_remedy", [
    ("Builtins_CallHandler", "nothing proves who called it", False),
    ("dispatch", "no unwind rules", True),
])
def test_rules_are_not_advised_for_v8s_builtins(tmp_path: Path, name: str, cause: str,
                                                has_remedy: bool, is_caller: bool) -> None:
    app = Program(tmp_path, X86, function("_start"), function("leaf"),
                  f".type {name}, %function; {name}: call leaf; back: push %rdi; jmp *%rax\n"
                  f".size {name}, . - {name}; .skip 64\n")
    if is_caller:
        app.sample(app["leaf"], [app.starts["back"], 7, 7, 7], fp=3)
    else:
        app.sample(app.starts[name], [7, 7, 7], fp=3)
    stacks, messages = app.convert()
    assert stacks == [f"[truncated];{name}" + ";leaf" * is_caller]
    advice = advice_in(messages.encode())
    assert cause in advice and ("to fix" in advice) == has_remedy


def test_a_missing_file_can_be_supplied(tmp_path: Path) -> None:
    app = Path(shutil.copy(program(), tmp_path))
    assert profile(tmp_path, "dwarf", app, "deep", 1).is_whole()
    (tmp_path / "kept").mkdir()
    app.rename(tmp_path / "kept" / "app")
    advice = advice_in(pconv("to-folded", tmp_path / "perf.data").stderr)
    assert "in app: the file, which has the unwind rules, could not be read" in advice
    assert "--symfs" in advice
    for library in re.findall(r"/\S+", run("ldd", program()).stdout.decode()):
        shutil.copy(library, tmp_path / "kept" / Path(library).resolve().name)
    assert convert(tmp_path / "perf.data", "--symfs", tmp_path / "kept").is_whole()


@on_x86_64
def test_a_copy_reaches_past_the_kernels_limit(tmp_path: Path) -> None:
    source = """#include <time.h>
        volatile int sink;
        void spin(void) { while (++sink % 300000 || clock() < CLOCKS_PER_SEC / 12); }
        void down(int depth) { if (depth) down(depth - 1); else spin(); }
        int main(void) { down(1500); }"""
    app = compile_program(tmp_path / "app", source, "-O0", *FRAME_POINTERS)
    for mode in "fp", "auto":
        advice = profile(tmp_path, mode, app).advice
        assert "in down of app: the stack is deeper than the kernel's limit" in advice
        assert "--call-graph auto,65528" in advice
    assert profile(tmp_path, "auto,65528", app).is_whole()


def test_perf_shows_the_cause_as_no_frame(tmp_path: Path) -> None:
    need_tool("perf")
    profile(tmp_path, "auto", program(), "large")
    done = run("perf", "script", "-F", "ip,sym", "-i", tmp_path / "perf.data")
    assert not done.stderr
    stacks = [re.findall(r"(\w+) (\S+)\n", text + "\n")
              for text in done.stdout.decode().split("\n\n")]
    cut = [stack for stack in stacks if stack and stack[0][1] == "spin"]
    assert cut and all(stack[1][1] == "large_frame" and stack[2:] == [(f"{CUT:x}", "[unknown]")]
                       for stack in cut)


@pytest.mark.parametrize("markers, cause", [
    (0, "did not store the cause"), (1, "more frames than a record"), (2, "could not copy"),
    (3, "generated code"), (4, "no unwind rules"), (5, "larger than its copy"),
    (6, "stack is larger than any copy"), (7, "one frame"), (8, "not in memory"),
    (9, "kernel's limit"), (10, "could not be read"), (11, "a signal"), (12, "callers are on"),
    (13, "no mapped code"), (14, "can be unwound"), (15, "branch records"),
    (16, "no copy can hold"), (17, "Go.s runtime"), (18, "too few registers"),
    (19, "nothing proves who called"), (20, "did not store the cause"),
    (300, "did not store the cause"),
])
def test_the_documented_numbers_of_causes(tmp_path: Path, markers: int, cause: str) -> None:
    data = pd.Recording()
    data.event("cycles", pd.DEFAULT | pd.CALLCHAIN, max_stack=65535)
    data.comm(1, "app")
    data.mmap2(1, 0x1000, 0x1000, "/absent/lib.so")
    data.sample(ip=0x1010, callchain=[pd.USER, 0x1010, *[pd.USER] * markers, CUT])
    done = pconv("to-folded", data.write(tmp_path / "perf.data"))
    assert done.stdout == b"app;[truncated];[lib.so] 1\n"
    assert re.search(f"1 stopped in lib.so: .*{cause}", advice_in(done.stderr))
    [sample] = json_lines("to-json", "--lines", tmp_path / "perf.data")
    assert [frame["ip"] for frame in sample["callchain"]] == ["0x1010", hex(CUT)]


def test_each_large_cause_is_told_with_its_commonest_module(tmp_path: Path) -> None:
    data = pd.Recording()
    data.event("cycles", pd.DEFAULT | pd.CALLCHAIN)
    for number, name in enumerate("abc", 1):
        data.mmap2(1, number << 12, 0x1000, f"/absent/{name}.so")
    for module, cause, count in (1, 4, 20), (2, 4, 30), (3, 7, 40), (1, 5, 10):
        for offset in range(count):
            data.sample(callchain=[pd.USER, (module << 12) + offset, *[pd.USER] * cause, CUT])
    said = pconv("to-folded", data.write(tmp_path / "perf.data")).stderr.decode()
    assert re.findall(r"\d+ stopped[^:]*", said) == ["50 stopped, 30 of them in b.so",
                                                     "40 stopped in c.so"]
