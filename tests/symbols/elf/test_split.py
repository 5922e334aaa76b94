"""Split DWARF, in .dwo and .dwp files."""

import io
import json
import os
import shutil
import struct
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from elf_probe import ask, functions_of, readelf, recording_of
from harness import need_feature, need_tool, pconv, run

UNITS = 3


@pytest.fixture(autouse=True)
def libdw() -> None:
    need_feature("libdw")


def build(folder: Path, compiler: str, *flags: str, leaf: str = "leaf") -> Path:
    """Builds bin/app from objects in obj/. Inlined calls lie in several pieces, so need ranges."""
    need_tool(compiler)
    for name in "obj", "bin":
        (folder / name).mkdir(parents=True, exist_ok=True)
    for n in range(UNITS):
        (folder / f"unit{n}.c").write_text(f"""
            #define INLINE static inline __attribute__((always_inline))
            int outside(int);
            volatile int sink{n};
            INLINE int {leaf}{n}(int n) {{
                return __builtin_expect(n > {n + 9}, 0) ? outside(n) * 3 : n * 5 + sink{n}; }}
            INLINE int middle(int n) {{ sink{n} = {leaf}{n}(n); return {leaf}{n}(sink{n}); }}
            int work{n}(int n) {{ while (n--) sink{n} += middle(n); return sink{n}; }}
        """)
        run(compiler, "-c", "-O2", "-g", "-fPIC", *flags, f"unit{n}.c", "-o", f"obj/unit{n}.o",
            cwd=folder)
    run(compiler, "-shared", "-nostdlib", "-Wl,--build-id", *flags,
        *(f"obj/unit{n}.o" for n in range(UNITS)), "-o", "bin/app", cwd=folder)
    return folder / "bin" / "app"


def code_of(binary: Path) -> list[int]:
    functions = functions_of(binary)
    return [address for n in range(UNITS)
            for address in range(functions[f"work{n}"].address, sum(functions[f"work{n}"]))]


def record(binary: Path, path: object = None) -> Path:
    return recording_of(binary, code_of(binary), path).write(binary.parents[1] / "perf.data")


def symbolized(binary: Path) -> list[list[tuple[str, int]]]:
    need_tool("llvm-symbolizer")
    done = run("llvm-symbolizer", "--output-style=JSON", f"--obj={binary}",
               input="\n".join(map(hex, code_of(binary))).encode())
    return [[(frame["FunctionName"], frame["Line"]) for frame in json.loads(line)["Symbol"]]
            for line in done.stdout.splitlines()]


def join(binary: Path, tool: str = "llvm-dwp") -> Path:
    need_tool(tool)
    package, files = Path(f"{binary}.dwp"), sorted(binary.parents[1].glob("obj/*.dwo"))
    run(tool, "-o", package, *files)
    for file in files:
        file.unlink()
    return package


def has_every_leaf(recording: Path, *flags: object, **options: Any) -> bool:
    answer = ask(recording, *flags, **options)
    return "warning" not in answer.messages and all(
        [f"leaf{n}", "middle", f"work{n}"] in answer.stacks for n in range(UNITS))


@pytest.mark.parametrize("compiler, flags, tool", [
    ("gcc", "-gdwarf-4", "dwp"), ("gcc", "-gdwarf-4", "llvm-dwp"), ("clang", "-gdwarf-4", "dwp"),
    ("clang", "-gdwarf-5", "llvm-dwp"), ("clang", "-gdwarf-5 -ffunction-sections", "llvm-dwp"),
    ("gcc", "-gdwarf-4 -m32", "dwp"), ("s390x-linux-gnu-gcc", "-gdwarf-4", "s390x-linux-gnu-dwp"),
])
def test_package_gives_the_frames_of_whole_dwarf(tmp_path: Path, compiler: str, flags: str,
                                                 tool: str) -> None:
    """llvm-symbolizer 14 misses many inlined calls in split DWARF, so it gets the whole."""
    binary = build(tmp_path, compiler, *flags.split())
    whole = symbolized(binary)
    build(tmp_path, compiler, *flags.split(), "-gsplit-dwarf")
    join(binary, tool)
    path = record(binary)
    assert has_every_leaf(path)
    for jobs in 1, 4:
        assert whole == [[(frame["symbol"], frame.get("line", 0)) for frame in frames]
                         for frames in ask(path, "--jobs", jobs).frames]


def test_package_is_compressed_packed_and_under_symfs(tmp_path: Path) -> None:
    binary = build(tmp_path / "root", "gcc", "-gdwarf-4", "-gsplit-dwarf")
    run("objcopy", "--compress-debug-sections", join(binary, "dwp"))
    assert "ZLIB" in readelf("--section-details", f"{binary}.dwp")
    path = shutil.move(record(binary, "/bin/app"), tmp_path / "perf.data")
    assert has_every_leaf(path, "--symfs", tmp_path / "root")
    done = pconv("pack", path, "--symfs", tmp_path / "root", "-o", tmp_path / "pack.tar.zst")
    assert b"warning" not in done.stderr
    shutil.rmtree(tmp_path / "root")
    assert has_every_leaf(tmp_path / "pack.tar.zst")


@pytest.mark.parametrize("compiler, version", [("gcc", 4), ("gcc", 5), ("clang", 5)])
def test_pack_holds_dwo_files(tmp_path: Path, compiler: str, version: int) -> None:
    tree, pack, again = tmp_path / "tree", tmp_path / "pack.tar.zst", tmp_path / "again.tar.zst"
    path = record(build(tree, compiler, f"-gdwarf-{version}", "-gsplit-dwarf"))
    before = ask(path).frames
    assert b"warning" not in pconv("pack", path, "-o", pack).stderr
    shutil.rmtree(tree)
    assert has_every_leaf(pack) and ask(pack).frames == before
    pconv("pack", pack, "-o", again)
    assert again.read_bytes() == pack.read_bytes()


def test_pack_holds_the_dwo_files_that_a_package_lacks(tmp_path: Path) -> None:
    need_tool("dwp")
    tree, pack = tmp_path / "tree", tmp_path / "pack.tar.zst"
    binary = build(tree, "gcc", "-gdwarf-4", "-gsplit-dwarf")
    run("dwp", "-o", f"{binary}.dwp", tree / "obj" / "unit0.dwo")
    (tree / "obj" / "unit0.dwo").unlink()
    assert b"warning" not in pconv("pack", record(binary), "-o", pack).stderr
    shutil.rmtree(tree)
    assert has_every_leaf(pack)


def test_pack_asks_for_a_missing_dwo_file_and_that_helps(tmp_path: Path) -> None:
    binary = build(tmp_path, "clang", "-gsplit-dwarf")
    path, pack = record(binary), tmp_path / "pack.tar.zst"
    away = (tmp_path / "obj" / "unit1.dwo").rename(tmp_path / "away")
    advice = "its .dwo files or its .dwp file beside it"
    assert advice in pconv("pack", path, "-o", pack).stderr.decode()
    answer = ask(pack)
    assert advice in answer.messages and ["leaf2", "middle", "work2"] in answer.stacks
    away.rename(binary.with_name("unit1.dwo"))
    pconv("pack", path, "-o", pack)
    assert has_every_leaf(pack)


def rewrite_pack(pack: Path, change: Callable[[str, bytes], bytes]) -> None:
    need_tool("zstd")
    result = io.BytesIO()
    with (tarfile.open(fileobj=io.BytesIO(run("zstd", "-dc", pack).stdout)) as old,
          tarfile.open(fileobj=result, mode="w", format=tarfile.GNU_FORMAT) as new):
        for entry in old:
            file = old.extractfile(entry)
            assert file
            contents = change(entry.name, file.read())
            entry.size = len(contents)
            new.addfile(entry, io.BytesIO(contents))
    pack.write_bytes(run("zstd", "-c", input=result.getvalue()).stdout)


def test_pack_from_before_split_dwarf_opens(tmp_path: Path) -> None:
    """There, the recorded path follows the verdict and three files."""
    pack = tmp_path / "pack.tar.zst"
    pconv("pack", record(build(tmp_path / "tree", "gcc")), "-o", pack)
    shutil.rmtree(tmp_path / "tree")

    def shorten(name: str, contents: bytes) -> bytes:
        lines = contents.splitlines(keepends=True)
        return b"".join(lines[:4] + lines[-1:]) if name.startswith("modules/") else contents

    rewrite_pack(pack, shorten)
    assert has_every_leaf(pack)


@pytest.mark.parametrize("at", [-8, -16, -24, -32])  # the index's offset, and its last row
@pytest.mark.parametrize("value", [1, 2**64 - 1])
def test_damaged_bundle_gets_a_warning(tmp_path: Path, at: int, value: int) -> None:
    pack = tmp_path / "pack.tar.zst"
    pconv("pack", record(build(tmp_path, "gcc", "-gsplit-dwarf")), "-o", pack)

    def damage(name: str, contents: bytes) -> bytes:
        changed = bytearray(contents)
        if name.startswith("elf/") and not any(contents[16:64]):
            struct.pack_into("<Q", changed, len(changed) + at, value)
        return bytes(changed)

    rewrite_pack(pack, damage)
    answer = ask(pack)
    assert at == -8 or ["leaf0", "middle", "work0"] in answer.stacks
    assert "lacks a .dwo file" in answer.messages and "work2" in answer.names


def test_package_of_another_build_gives_no_frames(tmp_path: Path) -> None:
    join(build(tmp_path, "clang", "-gsplit-dwarf", leaf="earlier"))
    path = record(build(tmp_path, "clang", "-gsplit-dwarf"))
    assert has_every_leaf(path), "the .dwo files still serve"
    shutil.rmtree(tmp_path / "obj")
    answer = ask(path)
    assert "another build" in answer.messages and {len(stack) for stack in answer.stacks} == {1}


def test_damaged_index_gets_a_warning(tmp_path: Path) -> None:
    binary = build(tmp_path, "gcc", "-gdwarf-4", "-gsplit-dwarf")
    package = join(binary, "dwp")
    index = int(readelf("--sections", package).split(".debug_cu_index")[1].split()[2], 16)
    path, whole = record(binary), package.read_bytes()
    for at in range(index, index + 16, 4):  # the version, and the counts of columns, rows and slots
        package.write_bytes(whole[:at] + struct.pack("<I", 1 << 31) + whole[at + 4:])
        answer = ask(path)
        assert ".dwp file is damaged" in answer.messages
        assert {len(stack) for stack in answer.stacks} == {1}


@pytest.mark.parametrize("compiler, folder", [("gcc", "."), ("clang", "."),
                                              ("clang", "/proc/self/cwd")])
def test_dwo_files_with_a_relative_folder(tmp_path: Path, compiler: str, folder: str) -> None:
    tree = tmp_path / "tree"
    binary = build(tree, compiler, "-gsplit-dwarf", f"-fdebug-prefix-map={tree}={folder}")
    assert has_every_leaf(record(binary), cwd="/")
    assert has_every_leaf(record(binary, "/bin/app"), "--symfs", tree, cwd="/")

    (tmp_path / "installed").mkdir()
    path = record(Path(shutil.move(binary, tmp_path / "installed")))
    assert has_every_leaf(path, cwd=tree)
    assert "beside it" in ask(path, cwd="/").messages
    for file in tree.glob("obj/*.dwo"):
        os.rename(file, tmp_path / "installed" / file.name)
    assert has_every_leaf(path, cwd="/")
