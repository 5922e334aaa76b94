"""Unwinding through generated code that keeps no frame pointer."""

import struct
from pathlib import Path

import pytest

import perfdata as pd
from harness import parse_folded, pconv
from jitdump import Dump

PID, CODE, SP = 4194400, 0x7F0000000000, 0x7FFF0000
ROOT, MIDDLE, LEAF = CODE, CODE + 0x100, CODE + 0x200
NO_CALLER = "0710"  # the return address is undefined


def frame(size: int) -> str:
    """From the fourth byte on, the frame has that size."""
    return f"44 0e{size:02x}"


def recording() -> pd.Recording:
    data = pd.Recording()
    data.event("cycles", pd.DEFAULT | pd.CALLCHAIN | pd.REGS_USER | pd.STACK_USER,
               regs_user=0xFF0FFF, flags=pd.FLAG_SAMPLE_ID_ALL | 1 << 25, clockid=1)
    data.string_feature(pd.ARCH, "x86_64")
    data.comm(PID, "app")
    data.mmap2(PID, CODE, 0x1000, "//anon")
    data.mmap2(PID, 0x1000, 0x1000, "/jit-1.dump")
    return data


def sample(data: pd.Recording, pc: int, *stack: int, time: int = 5000, pid: int = PID) -> None:
    registers = [0] * 7 + [SP, pc] + [0] * 11
    data.sample(pid=pid, ip=pc, time=time, regs=registers,
                stack=struct.pack(f"{len(stack)}Q", *stack))


def with_root() -> Dump:
    dump = Dump()
    dump.rules(2000, 0x21, NO_CALLER)
    dump.load(2000, ROOT, 0x21, "root")
    return dump


def convert(folder: Path, data: pd.Recording, dump: Dump, text: str = "") -> dict[str, int]:
    (folder / "tmp").mkdir()
    (folder / "tmp" / f"perf-{PID}.map").write_text(text)
    (folder / "jit-1.dump").write_bytes(dump.data)
    done = pconv("to-folded", "--symfs", folder, data.write(folder / "perf.data"))
    return {stack.partition(";")[2]: n for stack, n in parse_folded(done.stdout).items()}


def test_rules_follow_the_place_in_the_function(tmp_path: Path) -> None:
    dump, data = with_root(), recording()
    dump.rules(2000, 0x13, frame(24))
    dump.load(2000, LEAF, 0x13, "leaf")
    sample(data, LEAF + 3, ROOT + 9)
    sample(data, LEAF + 4, LEAF + 1, LEAF + 1, ROOT + 9)
    assert convert(tmp_path, data, dump) == {"root;leaf": 2}


def test_rules_follow_code_that_is_replaced_or_moved(tmp_path: Path) -> None:
    dump, data = with_root(), recording()
    for when, name, size in (3000, "old", 16), (4000, "new", 24):
        dump.rules(when, 0x10, frame(size))
        dump.load(when, LEAF, 0x10, name)
    dump.move(5000, LEAF, MIDDLE, 0x10, index=2)
    sample(data, LEAF + 8, 1, ROOT + 9, 1, time=3500)
    sample(data, LEAF + 8, 1, 1, ROOT + 9, time=4500)
    sample(data, MIDDLE + 8, 1, 1, ROOT + 9, time=5500)
    assert convert(tmp_path, data, dump) == {"root;old": 1, "root;new": 2}


@pytest.mark.parametrize("body", [None, b"short", struct.pack("3Q", 8, 9, 0) + bytes(8),
                                  struct.pack("3Q", 12, 4, 0) + b"\xff" * 12])
def test_rules_serve_one_function_only(tmp_path: Path, body: bytes | None) -> None:
    dump, data = with_root(), recording()
    dump.rules(2000, 0x10, frame(8))
    if body:
        dump.entry(4, 2000, body)
    else:
        dump.load(2000, MIDDLE, 0x10, "middle")
    dump.load(2000, LEAF, 0x10, "leaf")
    sample(data, LEAF + 8, ROOT + 9)
    assert convert(tmp_path, data, dump) == {"[truncated];leaf": 1}


@pytest.mark.parametrize("size", [11, 15])
def test_every_instruction_of_a_python_trampoline(tmp_path: Path, size: int) -> None:
    data, start = recording(), LEAF + size - 11
    for pc in LEAF, start, start + 10:
        sample(data, pc, ROOT + 9, 1)
    for pc in start + 4, start + 6:
        sample(data, pc, 1, ROOT + 9)
    data.fork(PID + 1, PID, time=6000)
    sample(data, start + 6, 1, ROOT + 9, time=7000, pid=PID + 1)
    text = "1000 10 left by an earlier process\n" * 5000 + f"{LEAF:x} {size:x} py::f:a.py\n"
    assert convert(tmp_path, data, with_root(), text) == {"root;py::f:a.py": 6}


@pytest.mark.parametrize("size, name", [(11, "other"), (12, "py::f:a.py")])
def test_other_code_is_not_taken_for_a_trampoline(tmp_path: Path, size: int, name: str) -> None:
    data = recording()
    sample(data, LEAF + 6, ROOT + 9, ROOT + 9)
    text = f"{MIDDLE:x} b py::g:a.py\n{LEAF:x} {size:x} {name}\n"
    assert convert(tmp_path, data, with_root(), text) == {f"[truncated];{name}": 1}


@pytest.mark.parametrize("sign", ["", "$"])
def test_erlang_on_its_own_stack_and_on_the_schedulers(tmp_path: Path, sign: str) -> None:
    data, dump = recording(), Dump()
    names = [sign + name for name in ("erts_beamasm:normal_exit/0", "m:f/1", "global::call_bif")]
    for address, name in zip((ROOT, MIDDLE, LEAF), names):
        dump.load(2000, address, 0x20, name)
    far = SP + (1 << 30)
    for fp, stack, walked in [(SP, [SP + 16, MIDDLE + 9, 0, ROOT + 9], []),
                              (far, [1, 1], [MIDDLE + 9, ROOT + 9]), (far, [1, 1], [])]:
        data.sample(pid=PID, ip=LEAF + 8, time=5000, regs=[0] * 6 + [fp, SP, LEAF + 8] + [0] * 11,
                    callchain=[pd.USER, LEAF + 8, *walked],
                    stack=struct.pack(f"{len(stack)}Q", *stack))
    assert convert(tmp_path, data, dump) == {";".join(names): 2, f"[truncated];{names[2]}": 1}
    errors = pconv("to-folded", "--symfs", tmp_path, tmp_path / "perf.data").stderr.decode()
    assert "on another stack" in errors and "to fix" not in errors
