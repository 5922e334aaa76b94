"""Finding and running call frame information, in programs that are assembled for any machine."""

import re
import struct
from collections.abc import Sequence
from pathlib import Path

import perfdata as pd
import pytest
from harness import need_tool, parse_folded, pconv, run

BASE, SP = 0x400000, 0x7FFF0000
X86_SP_AND_IP = 3 << 7
OUTERMOST = ".cfi_undefined rip\n.fill 16, 1, 0x90"
CALLERS = 8


def function(name: str, body: str) -> str:
    return (f".globl {name}; .type {name}, %function; {name}:\n.cfi_startproc\n{body}\n"
            f".cfi_endproc\n.size {name}, . - {name}\n")


class Program:
    """The stack of each sample holds a return address into caller N in its word N."""

    def __init__(self, folder: Path, source: str, *flags: str, triple: str = "x86_64") -> None:
        need_tool("clang", "ld.lld", "llvm-nm")
        if triple == "x86_64":
            source += "".join(function(f"caller{n}", OUTERMOST) for n in range(CALLERS))
        (folder / "app.s").write_text(source)
        self.binary = folder / "app"
        run("clang", f"--target={triple}-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld",
            f"-Wl,--image-base={BASE},--no-rosegment,--eh-frame-hdr,--entry=0", *flags, "-o",
            self.binary, folder / "app.s")
        rows = map(str.split, run("llvm-nm", self.binary).stdout.decode().splitlines())
        self.starts = {row[2]: int(row[0], 16) for row in rows}
        self.messages = ""

    def start_recording(self, arch: str, registers: int) -> pd.Recording:
        data = pd.Recording()
        data.event("cycles", pd.DEFAULT | pd.CALLCHAIN | pd.REGS_USER | pd.STACK_USER,
                   regs_user=registers)
        data.string_feature(pd.ARCH, arch)
        data.comm(1, "app")
        data.mmap2(1, BASE, self.binary.stat().st_size, str(self.binary))
        return data

    def convert(self, data: pd.Recording) -> dict[str, int]:
        done = pconv("to-folded", data.write(self.binary.with_name("perf.data")))
        self.messages = done.stderr.decode()
        return parse_folded(done.stdout)

    def stacks(self, addresses: Sequence[int], periods: Sequence[int] = ()) -> dict[str, int]:
        data = self.start_recording("x86_64", X86_SP_AND_IP)
        stack = b"".join(struct.pack("<Q", self.starts[f"caller{n}"] + 8) for n in range(CALLERS))
        for number, address in enumerate(addresses):
            data.sample(ip=address, regs=[SP, address], stack=stack,
                        period=periods[number] if periods else 1)
        return self.convert(data)


TABLES = {
    "indexed": ("", []),
    "without an index": ("", ["-Wl,--no-eh-frame-hdr"]),
    "debug frame": (".cfi_sections .debug_frame\n", []),
    "compressed": (".cfi_sections .debug_frame\n", ["-Wl,--compress-debug-sections=zlib"]),
}


def test_function_with_very_many_rows(tmp_path: Path) -> None:
    """Each byte has a row. States are remembered three deep, and restored long after."""
    lines, depths, remembered, depth = [], [], [], 0
    for number in range(30000):
        if number % 3000 in (100, 500, 900):
            lines.append(".cfi_remember_state")
            remembered.append(depth)
        elif number % 3000 in (1500, 2000, 2500):
            lines.append(".cfi_restore_state")
            depth = remembered.pop()
        else:
            depth = number * number % 11 % CALLERS
            lines.append(f".cfi_def_cfa_offset {8 + 8 * depth}")
        lines.append("nop")
        depths.append(depth)
    app = Program(tmp_path, function("work", "\n".join(lines)))
    order = [number * 7919 % len(depths) for number in range(len(depths))]
    expected = {f"app;caller{depth};work": 0 for depth in depths}
    for number, depth in enumerate(depths):
        expected[f"app;caller{depth};work"] += 1 + number
    assert app.stacks([app.starts["work"] + n for n in order], [1 + n for n in order]) == expected


@pytest.mark.parametrize("table", TABLES)
def test_very_many_functions(tmp_path: Path, table: str) -> None:
    """The table is too large to be read whole where it has an index. Some entries are long."""
    source, flags = TABLES[table]
    for n in range(15000):
        padding = ".cfi_same_value rbx\n" * (200 if n % 500 == 0 else 0)
        source += function(f"f{n}", f"{padding}.cfi_def_cfa_offset {8 + 8 * (n % CALLERS)}\nnop")
    app = Program(tmp_path, source, *flags)
    asked = [*range(0, 15000, 125), 14999]
    assert app.stacks([app.starts[f"f{n}"] for n in asked]) == {
        f"app;caller{n % CALLERS};f{n}": 1 for n in asked}


@pytest.mark.parametrize("rules, caller", [
    pytest.param("escape 0x12, 7, 0x7d", 2, id="def_cfa_sf"),
    pytest.param("escape 0x13, 0x7c", 3, id="def_cfa_offset_sf"),
    pytest.param("escape 0x11, 16, 0x7f", 2, id="offset_extended_sf"),
    pytest.param("escape 0x2f, 16, 2", 3, id="negative_offset_extended"),
    pytest.param("escape 0x90, 0, 0x06, 16", 0, id="restore_extended"),
    pytest.param("escape 0x2e, 0x90, 1, 0x0e, 16", 1, id="args_size"),
    pytest.param("escape 0x10, 16, 2, 0x40, 0x22", 3, id="expression from the CFA"),
    pytest.param("escape 0x16, 16, 3, 0x77, 32, 0x06", 4, id="val_expression"),
    pytest.param("escape 0x0f, 6, 0x77, 48, 0x0b, 0xf8, 0xff, 0x22", 4, id="signed constant"),
    pytest.param("escape 0x05, 0xff, 0xff, 0xff, 0xff, 7, 1", 0, id="huge register"),
    pytest.param("escape 0x0b", None, id="nothing remembered"),
    pytest.param("escape 0x3f", None, id="unknown instruction"),
    pytest.param("escape 0x0f, 100", None, id="expression past the end"),
    pytest.param("escape 0x0f, 5, 0x77, 8, 0x2f, 0xfc, 0xff", None, id="jump into an operand"),
])
def test_rare_and_bad_instructions(tmp_path: Path, rules: str, caller: int | None) -> None:
    """The bytes are from DWARF 5, sections 7.7.1 and 7.24. Offsets count in steps of -8."""
    app = Program(tmp_path, function("work", f".cfi_{rules}\nnop"))
    outer = "[truncated]" if caller is None else f"caller{caller}"
    assert app.stacks([app.starts["work"]]) == {f"app;{outer};work": 1}


def test_return_address_in_an_unusual_register_is_no_end_of_the_stack(tmp_path: Path) -> None:
    """As in glibc's rawmemchr for arm64."""
    app = Program(tmp_path, function("work", ".cfi_return_column x15\nnop")
                  + function("start", ".cfi_undefined x30\nnop\nnop"), triple="aarch64")
    data = app.start_recording("aarch64", 1 << 15 | 1 << 31 | 1 << 32)
    data.sample(ip=app.starts["work"], regs=[app.starts["start"] + 4, SP, app.starts["work"]],
                stack=bytes(16))
    assert app.convert(data) == {"app;start;work": 1}


def test_damaged_debug_frame_gets_a_warning(tmp_path: Path) -> None:
    source, flags = TABLES["compressed"]
    app = Program(tmp_path, source + function("work", "nop"), *flags)
    sections = run("readelf", "--wide", "--sections", app.binary).stdout.decode()
    [offset] = re.findall(r"\.debug_frame +\w+ +\w+ (\w+)", sections)
    with app.binary.open("r+b") as file:
        file.seek(int(offset, 16) + 24)
        file.write(b"\xff" * 8)
    assert app.stacks([app.starts["work"]]) == {"app;[truncated];work": 1}
    assert ".debug_frame is damaged" in app.messages
