"""Recordings whose true stacks are known: of each instruction of a program, and hand-made."""

import functools
import platform
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pytest

import perfdata as pd
from harness import ROOT, compile_program, need_tool, parse_folded, pconv, run
from recorder import open_folder

PROGRAMS = ROOT / "tests" / "programs"
DWARF = pd.DEFAULT | pd.CALLCHAIN | pd.REGS_USER | pd.STACK_USER
X86_REGISTERS = 0xFF0FFF
SP = 0x7FFF0000

on_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it runs x86-64 code")


class Step(NamedTuple):
    registers: tuple[int, ...]
    callers: tuple[int, ...]
    stack: bytes


def read_steps(data: bytes) -> Iterator[Step]:
    at = 0
    while at < len(data):
        *registers, depth = struct.unpack_from("21Q", data, at)
        *callers, size = struct.unpack_from(f"{depth + 1}Q", data, at + 168)
        at += 176 + 8 * depth + size
        yield Step(tuple(registers), tuple(callers), data[at - size : at])


@functools.cache
def stepper() -> Path:
    return compile_program(Path(open_folder().name) / "stepper", PROGRAMS / "stepper.c")


def record_steps(program: Path) -> tuple[Path, list[Step], list[tuple[range, str]]]:
    done = run(stepper(), program.with_name("steps"), program, status=None, env={})
    if done.returncode == 77:
        pytest.skip("ptrace is forbidden here")
    assert done.returncode == 0, done.stderr
    data = pd.Recording()
    data.event("cycles", DWARF, regs_user=X86_REGISTERS)
    data.string_feature(pd.ARCH, "x86_64")
    data.string_feature(pd.OSRELEASE, platform.release())
    data.string_feature(pd.HOSTNAME, platform.node())
    code = []
    for fields in (line.split() for line in done.stdout.decode().splitlines()):
        if "x" in fields[1] and len(fields) == 6:
            start, end = (int(number, 16) for number in fields[0].split("-"))
            data.mmap2(1, start, end - start, fields[5], int(fields[2], 16))
            code.append((range(start, end), fields[5]))
    steps = list(read_steps(program.with_name("steps").read_bytes()))
    for step in steps:
        data.sample(ip=step.registers[8], regs=step.registers, stack=step.stack)
    return data.write(program.with_name("perf.data")), steps, code


class Target(NamedTuple):
    name: str
    triple: str
    mask: int
    fp: int  # these three are positions among the sampled registers
    sp: int
    pc: int
    word: str = "Q"


X86 = Target("x86_64", "x86_64-linux-gnu", X86_REGISTERS, 6, 7, 8)
I386 = Target("x86_64", "i386-linux-gnu", X86_REGISTERS, 6, 7, 8, "I")
ARM64 = Target("aarch64", "aarch64-linux-gnu", 2**33 - 1, 29, 31, 32)
ARM64_LINK = 30


def function(name: str, *rules: str, has_rules: bool = True) -> str:
    """A function of 16 bytes, in all of which the same rules hold."""
    lines = [".cfi_startproc", *(f".cfi_{rule}" for rule in rules)] if has_rules else []
    lines += [".fill 16, 1, 0x90"] + [".cfi_endproc"] * has_rules
    return "\n".join([f".globl {name}; .type {name}, %function; {name}:", *lines,
                      f".size {name}, 16\n"])


class Program:
    """Assembled functions in process 1, and a recording of them."""

    def __init__(self, folder: Path, target: Target, *functions: str, **event: Any) -> None:
        need_tool("clang", "ld.lld", "llvm-nm")
        (folder / "app.s").write_text(".text\n" + "".join(functions))
        run("clang", f"--target={target.triple}", "-nostdlib", "-static", "-fuse-ld=lld",
            "-Wl,--image-base=0x400000,--no-rosegment", "-o", folder / "app", folder / "app.s")
        rows = run("llvm-nm", folder / "app").stdout.decode().splitlines()
        self.starts = {row.split()[2]: int(row.split()[0], 16) for row in rows}
        self.folder, self.target = folder, target
        self.data = pd.Recording()
        self.data.event(**{"sample_type": DWARF, "regs_user": target.mask, **event})
        self.data.string_feature(pd.ARCH, target.name)
        self.data.comm(1, "app")
        self.data.mmap2(1, 0x400000, 0x1000, str(folder / "app"))

    def __getitem__(self, name: str) -> int:
        return self.starts[name] + 8

    def sample(self, pc: int, stack: Sequence[int], fp: int = 0, link: int = 0,
               **more: Any) -> None:
        target = self.target
        registers = [0] * bin(target.mask).count("1")
        registers[target.fp], registers[target.sp], registers[target.pc] = fp, SP, pc
        if link:
            registers[ARM64_LINK] = link
        self.data.sample(**{"ip": pc, "regs": registers, "abi": 2 if target.word == "Q" else 1,
                            "stack": struct.pack(f"<{len(stack)}{target.word}", *stack), **more})

    def convert(self) -> tuple[list[str], str]:
        done = pconv("to-folded", self.data.write(self.folder / "perf.data"))
        return [stack[4:] for stack in parse_folded(done.stdout)], done.stderr.decode()

    def stacks(self) -> list[str]:
        return self.convert()[0]
