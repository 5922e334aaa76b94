"""Recordings that no small machine makes quickly: very many processes, mappings or JIT symbols.

Each has as many samples as things counted, and each sample hits another one of them.
"""

import struct
import sys
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))

from perfdata import CALLCHAIN, DEFAULT, USER, Recording  # noqa: E402

# Above any real pid, so that no running program's JIT map has the name.
JIT_PID = 5_000_000
BASE = 0x7F00_0000_0000
PAGE = 0x1000
JIT_SYMBOL_SIZE = 16
ROUND = 2000


def scattered(count: int) -> Iterator[int]:
    """Each number below `count` once, in no order that a sorted array would like."""
    return (number * 2_147_483_647 % count for number in range(count))


def start(name: str, pid: int) -> Recording:
    data = Recording()
    data.event("cpu-clock", DEFAULT | CALLCHAIN, type=1)
    data.comm(pid, name, exec=True)
    return data


def add_sample(data: Recording, pid: int, address: int) -> None:
    data.sample(pid=pid, ip=address, callchain=[USER, address])
    if len(data.records) % ROUND == 0:
        data.finished_round()


def processes(output: Path, count: int, program: Path) -> None:
    """Children of one parent with 100 mappings, all alive at once; half of them exec."""
    data = start("parent", 1)
    for number in range(100):
        data.mmap2(1, BASE + number * 4 * PAGE, 2 * PAGE, str(program))
    for pid in range(2, count + 2):
        data.fork(pid, 1)
        if pid % 2:
            data.comm(pid, f"child{pid}", exec=True)
            data.mmap2(pid, BASE, 2 * PAGE, str(program))
    for number in scattered(count):
        add_sample(data, number + 2, BASE + PAGE + number % 0x200)
    for pid in range(2, count + 2):
        data.exit(pid)
    data.write(output)


def mappings(output: Path, count: int, program: Path) -> None:
    """One process that samples between its mappings, as a JIT compiler does."""
    data = start("mapper", 1)
    for number in scattered(count):
        address = BASE + number * 4 * PAGE
        data.mmap2(1, address, 2 * PAGE, str(program))
        add_sample(data, 1, address + PAGE + number % 0x200)
    data.write(output)


def jit_samples(output: Path, count: int, pid: int, dump: Path | None = None) -> None:
    data = start("jit", pid)
    data.now += count
    if dump:
        data.mmap2(pid, PAGE, PAGE, str(dump))
    data.mmap2(pid, BASE, count * JIT_SYMBOL_SIZE, "//anon")
    for number in scattered(count):
        add_sample(data, pid, BASE + number * JIT_SYMBOL_SIZE + 1)
    data.write(output)


def jit_map(output: Path, count: int) -> None:
    with output.open("w") as out:
        for number in scattered(count):
            out.write(f"{BASE + number * JIT_SYMBOL_SIZE:x} {JIT_SYMBOL_SIZE:x} method{number}\n")


def jitdump(output: Path, count: int, pid: int) -> None:
    with output.open("wb") as out:
        out.write(struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, pid, 0, 0))
        for index, number in enumerate(scattered(count)):
            address = BASE + number * JIT_SYMBOL_SIZE
            body = struct.pack("<II4Q", pid, pid, address, address, JIT_SYMBOL_SIZE, index)
            body += f"method{number}\0".encode() + bytes(JIT_SYMBOL_SIZE)
            out.write(struct.pack("<IIQ", 0, 16 + len(body), 1 + index) + body)
