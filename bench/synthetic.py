"""Recordings that no small machine makes quickly: very many of one thing, such as processes.

Each has as many samples as things counted, and each sample hits another one of them.
"""

import struct
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))

from perfdata import ARCH, CALLCHAIN, DEFAULT, REGS_USER, STACK_USER, USER, Recording  # noqa: E402

# Above any real pid, so that no running program's JIT map has the name.
JIT_PID = 5_000_000
BASE = 0x7F00_0000_0000
PAGE = 0x1000
JIT_SYMBOL_SIZE = 16
ROUND = 2000
X86_SP_AND_IP = 1 << 7 | 1 << 8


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


@contextmanager
def jit_map_in_place(count: int) -> Iterator[int]:
    """Keep a map in the only place where tools look for it, and give its pid."""
    pid = JIT_PID + count
    path = Path(f"/tmp/perf-{pid}.map")
    path.unlink(missing_ok=True)
    try:
        with path.open("x") as out:
            for number in scattered(count):
                address = BASE + number * JIT_SYMBOL_SIZE
                out.write(f"{address:x} {JIT_SYMBOL_SIZE:x} method{number}\n")
        yield pid
    finally:
        path.unlink(missing_ok=True)


def jitdump(output: Path, count: int, pid: int) -> None:
    with output.open("wb") as out:
        out.write(struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, pid, 0, 0))
        for index, number in enumerate(scattered(count)):
            address = BASE + number * JIT_SYMBOL_SIZE
            body = struct.pack("<II4Q", pid, pid, address, address, JIT_SYMBOL_SIZE, index)
            body += f"method{number}\0".encode() + bytes(JIT_SYMBOL_SIZE)
            out.write(struct.pack("<IIQ", 0, 16 + len(body), 1 + index) + body)


def compile_library(output: Path, source: str, *flags: str) -> None:
    """A small library whose code has the same offsets in the file as in memory."""
    layout = "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=4096"
    command = ["gcc", "-shared", "-nostdlib", layout, *flags, "-o", str(output), "-"]
    subprocess.run(command, input=source, text=True, check=True)


def offsets_of_work(library: Path) -> range:
    """Where the function `work` lies."""
    listing = subprocess.check_output(["nm", "--portability", str(library)], text=True)
    line = next(line for line in listing.splitlines() if line.startswith("work "))
    offset, size = (int(word, 16) for word in line.split()[2:])
    return range(offset, offset + size)


def libraries(folder: Path, count: int) -> None:
    """Copies of one library, each with a build id of its own."""
    folder.mkdir()
    first, placeholder = folder / "lib0.so", b"the build id is here"
    compile_library(first, "void work(void) {}", "-xc", f"-Wl,--build-id=0x{placeholder.hex()}")
    image = first.read_bytes()
    for number in range(count):
        (folder / f"lib{number}.so").write_bytes(image.replace(placeholder, b"%020d" % number))


def binaries(output: Path, count: int, folder: Path) -> None:
    """One process for each hundred of libraries()."""
    data = start("loader", 1)
    offset = offsets_of_work(folder / "lib0.so").start
    for number in range(count):
        pid, address = 2 + number // 100, BASE + number % 100 * 4 * PAGE
        if number % 100 == 0:
            data.fork(pid, 1)
        data.mmap2(pid, address, PAGE, str(folder / f"lib{number}.so"), build_id=b"%020d" % number)
        add_sample(data, pid, address + offset)
    data.write(output)


def cfi_function(output: Path, count: int) -> None:
    """An x86-64 function with a row of CFI for each instruction."""
    body = "push %rax\n.cfi_adjust_cfa_offset 8\npop %rax\n.cfi_adjust_cfa_offset -8\n"
    source = (".globl work\n.type work, @function\nwork:\n.cfi_startproc\n" + body * (count // 2)
              + "ret\n.cfi_endproc\n.size work, . - work\n")
    compile_library(output, source, "-xassembler")


def inlining_function(output: Path, count: int) -> None:
    source = ('static inline __attribute__((always_inline)) void step(void) { asm("nop"); }\n'
              + "void work(void) {\n" + "step();\n" * count + "}\n")
    compile_library(output, source, "-xc", "-g")


def function_samples(output: Path, count: int, library: Path, copy_stack: bool) -> None:
    """Samples spread over the function `work`. A copied stack has no caller."""
    data = Recording()
    fields = DEFAULT | CALLCHAIN | (REGS_USER | STACK_USER if copy_stack else 0)
    data.event("cpu-clock", fields, type=1, regs_user=X86_SP_AND_IP * copy_stack)
    if copy_stack:
        data.string_feature(ARCH, "x86_64")
    data.comm(1, "worker", exec=True)
    offsets = offsets_of_work(library)
    data.mmap2(1, BASE, offsets.stop + PAGE, str(library))
    for number in scattered(count):
        address = BASE + offsets[number * len(offsets) // count]
        data.sample(ip=address, callchain=[] if copy_stack else [USER, address],
                    regs=[BASE - PAGE, address], stack=bytes(32))
    data.write(output)


def events(output: Path, count: int, program: Path) -> None:
    """All sample one place: pprof has a value for each event in each distinct stack."""
    data = Recording()
    for number in range(count):
        data.event(f"event{number}", DEFAULT | CALLCHAIN, type=4, config=number)
    data.comm(1, "worker", exec=True)
    data.mmap2(1, BASE, 2 * PAGE, str(program))
    for event in data.events:
        data.sample(event=event, ip=BASE + PAGE, callchain=[USER, BASE + PAGE])
    data.write(output)
