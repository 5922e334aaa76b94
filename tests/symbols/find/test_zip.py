"""Libraries that are mapped straight from a zip."""

import io
import mmap
import re
import struct
import zipfile
from pathlib import Path
from typing import NamedTuple

import pytest
from elf_probe import BASE, PID, ask, functions_of, readelf
from harness import ROOT, compile_program, folded, has_feature, pconv, perf_record
from perfdata import Recording
from recorder import ROOMY, record, weight_under

SOURCE = """
static inline __attribute__((always_inline)) void NAME_inlined(long n) {
    for (volatile long i = 0; i < n; i++) continue;
}
__attribute__((noipa)) static void NAME_leaf(long n) { NAME_inlined(n); }
void NAME(long n) { volatile char frame[FRAME]; frame[0] = 0; NAME_leaf(n); frame[1] = 0; }
"""
NAMES = ["first", "second"]


class Code(NamedTuple):
    offset: int  # in the zip
    size: int
    entry: int  # from `offset`
    leaf: int


class Unseekable(io.BytesIO):
    """Makes zipfile give each member's size only after its data."""

    def seek(self, *_: int) -> int:
        raise OSError


def library(folder: Path, name: str) -> Path:
    return compile_program(folder / f"{name}.so", SOURCE.replace("NAME", name), "-O2", "-g",
                           "-shared", "-fPIC", "-fomit-frame-pointer", f"-DFRAME={len(name) * 50}")


def code_of(binary: Path, start: int) -> Code:
    row = re.findall(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) ..E", readelf("--segments", binary))[0]
    offset, address, size = (int(word, 16) for word in row)
    slack, functions = offset % mmap.PAGESIZE, functions_of(binary)
    entry, leaf = (functions[binary.stem + end].address - address + slack for end in ("", "_leaf"))
    return Code(start + offset - slack, size + slack, entry, leaf)


def bundle(path: Path, form: str = "plain", names: list[str] = NAMES) -> list[Code]:
    """Pads each library's header so that its bytes start a page."""
    data = Unseekable() if form == "streamed" else io.BytesIO()
    prefix = b"#!/bin/sh\n" if form == "prefixed" else b""
    codes = []
    with zipfile.ZipFile(data, "w") as archive:
        for name in names:
            archive.writestr(f"r\xe9s/{name}.txt", name * 999, zipfile.ZIP_DEFLATED)
            binary, member = library(path.parent, name), zipfile.ZipInfo(f"lib/{name}.so")
            header = 30 + len(member.filename) + 4 + 20 * (form == "zip64")
            padding = -(len(prefix) + data.tell() + header) % mmap.PAGESIZE
            member.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
            member.compress_type = zipfile.ZIP_DEFLATED * (form == "deflated")
            with archive.open(member, "w", force_zip64=form == "zip64") as contents:
                codes.append(code_of(binary, len(prefix) + data.tell()))
                contents.write(binary.read_bytes())
            binary.unlink()
    path.write_bytes(prefix + data.getvalue())
    return codes


def recording(path: Path, codes: list[Code]) -> Path:
    """One sample in each library's leaf."""
    data = Recording()
    for number, code in enumerate(codes):
        start = BASE + (number << 24)
        data.mmap2(PID, start, code.size, str(path), code.offset, inode=path.stat().st_ino)
        data.sample(pid=PID, ip=start + code.leaf)
    return data.write(path.with_name("perf.data"))


@pytest.mark.parametrize("form", ["plain", "zip64", "streamed", "prefixed"])
def test_each_library_has_its_names_also_in_a_pack(tmp_path: Path, form: str) -> None:
    data = recording(tmp_path / "bundle", bundle(tmp_path / "bundle", form))
    answer = ask(data)
    assert answer.names == ["first_leaf", "second_leaf"] and "warning" not in answer.messages
    if has_feature("libdw"):
        assert answer.frames[1][0]["file"].endswith("second.so.c")
    pconv("pack", data, "-o", tmp_path / "pack")
    (tmp_path / "bundle").unlink()
    assert ask(tmp_path / "pack").frames == answer.frames


@pytest.mark.parametrize("fault", ["deflated", "cut", "no member"])
def test_what_holds_no_stored_library_gives_no_names(tmp_path: Path, fault: str) -> None:
    path = tmp_path / "a.zip"
    codes = bundle(path, fault)
    if fault == "cut":
        path.write_bytes(path.read_bytes()[:-10])
    elif fault == "no member":
        codes = [code._replace(offset=path.stat().st_size - 30) for code in codes]
    answer = ask(recording(path, codes))
    assert answer.names == [None, None] and "not an ELF file" in answer.messages


def loader(folder: Path) -> list[object]:
    program = compile_program(folder / "app", ROOT / "tests" / "programs" / "zip_loader.c", "-O2")
    codes = bundle(folder / "base.apk")
    return [program, folder / "base.apk", *(number for code in codes for number in code[:3])]


@pytest.mark.parametrize("options", [[], ["--no-names"], ["--call-graph", "dwarf"]])
def test_stacks_through_them_are_whole(tmp_path: Path, options: list[str]) -> None:
    record(tmp_path / "a.data", "-e", "cpu-clock:u", *ROOMY, *options, *loader(tmp_path))
    if not options:
        (tmp_path / "base.apk").unlink()
    stacks = folded(tmp_path / "a.data")
    inlined = ";{0}_inlined" * has_feature("libdw")
    weights = [weight_under(stacks, ("main;{0};{0}_leaf" + inlined).format(name)) for name in NAMES]
    assert all(weights) and sum(weights) > 0.8 * sum(stacks.values())


def test_perfs_recording_has_them_too(tmp_path: Path) -> None:
    data = perf_record(tmp_path / "a.data", "-e", "cpu-clock:u", "--no-bpf-event", "--",
                       *loader(tmp_path))
    assert {"app;first_leaf", "app;second_leaf"} <= set(folded("--no-inline", data))


def test_a_zip_that_was_built_again_is_not_used(tmp_path: Path) -> None:
    record(tmp_path / "a.data", "-e", "cpu-clock:u", "--no-names", *loader(tmp_path))
    bundle(tmp_path / "base.apk", names=NAMES[::-1])
    done = pconv("to-folded", tmp_path / "a.data")
    assert b"_leaf" not in done.stdout and b"rebuilt or replaced" in done.stderr
