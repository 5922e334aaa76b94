"""Split DWARF, in .dwo and .dwp files."""

import json
import os
import shutil
import struct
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


def test_pack_asks_for_a_package_and_that_helps(tmp_path: Path) -> None:
    binary = build(tmp_path, "clang", "-gsplit-dwarf")
    path, pack = record(binary), tmp_path / "pack.tar.zst"
    advice = "its .dwp file beside it"
    assert advice in pconv("pack", path, "-o", pack).stderr.decode()
    assert advice in ask(pack).messages
    join(binary)
    pconv("pack", path, "-o", pack)
    assert has_every_leaf(pack)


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
