"""libpconv as installed: its examples, its headers and its symbols."""

import os
import shlex
from collections import Counter
from pathlib import Path

import pytest

from harness import (
    FRAME_POINTERS, PCONV, ROOT, compile_program, folded, is_sanitized, need_recording, need_tool,
    pconv, run,
)


@pytest.fixture(scope="module")
def library_folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    need_tool("meson", "pkg-config")
    if is_sanitized():
        pytest.skip("a sanitized library needs sanitized programs")
    root = tmp_path_factory.mktemp("installed")
    run("meson", "install", "-C", PCONV.parent, "--no-rebuild", "--destdir", root)
    return next(root.rglob("libpconv.so")).parent


def build(source: str | Path, output: Path, folder: Path, compiler: str = "gcc") -> Path:
    root = next(parent for parent in folder.parents if parent.name.startswith("installed"))
    where = {"PKG_CONFIG_LIBDIR": str(folder / "pkgconfig"), "PKG_CONFIG_SYSROOT_DIR": str(root)}
    flags = run("pkg-config", "--cflags", "--libs", "libpconv", env=os.environ | where).stdout
    return compile_program(output, source, "-Wall", "-Wextra", "-Wpedantic", "-Werror",
                           *shlex.split(flags.decode()), f"-Wl,-rpath,{folder}", compiler=compiler)


def test_the_leaves_example(library_folder: Path, tmp_path: Path) -> None:
    need_recording()
    known = compile_program(tmp_path / "known", ROOT / "bench" / "workloads" / "known.c", "-O2",
                            "-fno-builtin", *FRAME_POINTERS)
    pconv("record", "-e", "cpu-clock:u", "--", known, 10, cwd=tmp_path)
    leaves = build(ROOT / "lib/examples" / "leaves.c", tmp_path / "leaves", library_folder)
    weights = Counter[str]()
    for line in run(leaves, cwd=tmp_path).stdout.decode().splitlines():
        weights[line.split()[1]] += int(line.split()[0])
    assert [name for name, _ in weights.most_common(2)] == ["leaf", "gamma"]
    assert weights.total() == sum(folded(cwd=tmp_path).values())
    assert b"absent" in run(leaves, "absent", status=1).stderr


def test_the_region_example(library_folder: Path, tmp_path: Path) -> None:
    need_recording()
    region = build(ROOT / "lib/examples" / "region.c", tmp_path / "region", library_folder)
    faults, name = run(region).stdout.decode().splitlines()[1].split()
    assert name.startswith("page-faults")
    assert abs(int(faults) - (1 << 20) // os.sysconf("SC_PAGESIZE")) < 10


def test_the_headers_serve_cpp(library_folder: Path, tmp_path: Path) -> None:
    source = "#include <pconv/pconv.h>\n#include <cstdio>\nint main() { puts(pconv_version()); }"
    version = run(build(source, tmp_path / "version", library_folder, "g++")).stdout
    assert pconv("--version").stdout.startswith(b"pconv " + version)


def test_exports_are_versioned_and_nothing_prints_or_exits(library_folder: Path) -> None:
    table = run("nm", "-D", library_folder / "libpconv.so").stdout.decode()
    rows = [line.split()[-2:] for line in table.splitlines()]
    exported = [name for kind, name in rows if kind not in "UwA"]
    assert exported and all(name.startswith("pconv_") and "@@PCONV_" in name for name in exported)
    used = {name.split("@")[0] for kind, name in rows if kind == "U"}
    assert not used & {"stdout", "stderr", "printf", "puts", "perror", "exit", "setenv"}
