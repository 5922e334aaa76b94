"""Inlined frames and source lines, compared with llvm-symbolizer at every address."""

import json
import os
import re
import resource
from pathlib import Path
from typing import Any

import pytest
from elf_probe import (BASE, PID, Answer, ask, build_id_of, functions_of, map_binary, probe,
                       recording_of)
from harness import (ROOT, compile_program, folded, json_lines, need_feature, need_tool, pconv,
                     perf_record, run)
from perfdata import CALLCHAIN, DEFAULT, USER, Recording

FLAGS = ["-O2", "-g", "-Wl,--build-id"]
CXX_SOURCE = ROOT / "tests" / "programs" / "inlined.cc"

C_SOURCE = """
volatile int sink;
static inline __attribute__((always_inline)) void leaf(int n) { sink = n * 5; }
static inline __attribute__((always_inline)) void middle(int n) { leaf(n); sink = 2; }
__attribute__((noinline)) void work(int n) { while (n--) middle(n); }
int main(int count) { work(count); return 0; }
"""


@pytest.fixture(autouse=True)
def libdw() -> None:
    need_feature("libdw")


def addresses_of(binary: Path, pattern: str = "") -> list[int]:
    return [address for name, symbol in functions_of(binary).items() if re.search(pattern, name)
            for address in range(symbol.address, sum(symbol))]


def reference(binary: Path, addresses: list[int]) -> list[list[dict[str, Any]]]:
    need_tool("llvm-symbolizer")
    done = run("llvm-symbolizer", "--output-style=JSON", "--no-demangle", f"--obj={binary}",
               input="\n".join(map(hex, addresses)).encode(),
               env=os.environ | {"DEBUGINFOD_URLS": ""})
    return [json.loads(line)["Symbol"] for line in done.stdout.splitlines()]


def demangled(names: set[str]) -> dict[str, str]:
    done = run("c++filt", "--no-params", "--no-verbose", input="\n".join(names).encode())
    return dict(zip(names, done.stdout.decode().split("\n")))


def assert_agrees(binary: Path, addresses: list[int], answer: Answer) -> None:
    """Two differences are meant. The outermost frame has the symbol table's name, and a function
    without a linkage name has its scopes, where llvm-symbolizer gives the bare name."""
    expected = reference(binary, addresses)
    names = demangled({frame["FunctionName"] for frames in expected for frame in frames})
    assert any(len(frames) > 1 for frames in expected)
    for address, ours, theirs in zip(addresses, answer.frames, expected, strict=True):
        assert len(ours) == len(theirs), hex(address)
        for frame, other in zip(ours[:-1], theirs):
            name = names[other["FunctionName"]]
            assert frame["symbol"] == name or frame["symbol"].endswith(f"::{name}"), hex(address)
        for frame, other in zip(ours, theirs):
            assert frame.get("line", 0) == other["Line"], hex(address)
            if other["Line"]:
                # llvm-symbolizer 14 puts a relative folder of compilation before a path twice.
                file = os.path.normpath(other["FileName"])
                assert os.path.normpath(frame["file"]) in (file, re.sub(r"^(\w+/)\1", r"\1", file))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", [
    "-gdwarf-4", "-gdwarf-5", "-gz", "-flto -gz", "-gdwarf64", "-gsplit-dwarf",
    "-gsplit-dwarf -gdwarf-4", "-ffunction-sections -Wl,--gc-sections",
])
def test_c(tmp_path: Path, compiler: str, flags: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)  # where clang puts its .dwo file
    if compiler == "clang" and "-flto" in flags:
        need_tool("ld.lld")
        flags += " -fuse-ld=lld"
    binary = compile_program(tmp_path / "app", C_SOURCE, *FLAGS, "-w", *flags.split(),
                             compiler=compiler)
    addresses = addresses_of(binary, "^work")
    answer = probe(binary, addresses)
    assert ["leaf", "middle", "work"] in answer.stacks
    if (compiler, flags) == ("clang", "-gdwarf64") and "damaged" in answer.messages:
        pytest.skip("this libdw can't read clang's 64-bit line table; nor can its eu-addr2line")
    if "split" in flags:  # llvm-symbolizer 14 finds no inlined frames in clang's .dwo files
        compile_program(binary, C_SOURCE, *FLAGS, "-w", compiler=compiler)
    assert_agrees(binary, addresses, answer)


@pytest.mark.parametrize("compiler, flag", [("g++", "-g"), ("g++", "-flto"), ("clang++", "-g")])
def test_cxx(tmp_path: Path, compiler: str, flag: str) -> None:
    need_feature("libiberty")
    binary = compile_program(tmp_path / "app", CXX_SOURCE, *FLAGS, flag, compiler=compiler)
    addresses = addresses_of(binary, "^_Z|^main")
    answer = probe(binary, addresses)
    assert ["outer::(anonymous namespace)::Hidden::touch", "outer::Box<int>::operator()",
            "outer::work"] in answer.stacks
    assert any(re.fullmatch(r"main::.+::operator\(\)", str(stack[0])) for stack in answer.stacks)
    assert_agrees(binary, addresses, answer)


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust(tmp_path: Path, flags: list[str]) -> None:
    need_feature("libiberty")
    source = tmp_path / "app.rs"
    source.write_text("""
    mod inner { #[inline(always)] pub fn leaf(n: usize) -> usize { std::hint::black_box(n * 5) } }
    #[inline(never)] fn work(n: usize) -> usize { inner::leaf(n) + 1 }
    fn main() { std::process::exit(work(std::env::args().count()) as i32) }
    """)
    binary = compile_program(tmp_path / "app", source, "-O", "-g", "-Clink-arg=-Wl,--build-id",
                             *flags, compiler="rustc")
    stacks = probe(binary, addresses_of(binary, "3app4work")).stacks
    assert ["app::inner::leaf", "app::work"] in [stack[-2:] for stack in stacks]


def sampled_frames(recording: Path, path: str) -> dict[int, list[dict[str, Any]]]:
    """The frames of each file offset in the stacks, with callers taken one byte back."""
    [mapping] = [record for record in json_lines("to-json", "--records", recording)
                 if record.get("filename") == path and record["executable"]]
    bias = int(mapping["addr"], 16) - int(mapping["pgoff"], 16)
    found = {}
    for sample in json_lines("to-json", "--lines", recording):
        frames, is_caller = [], False
        for frame in sample["callchain"]:
            frames.append(frame)
            if frame.get("inlined"):
                continue
            if frame.get("dso") == Path(path).name:
                found[int(frame["ip"], 16) - bias - is_caller] = frames
            frames, is_caller = [], True
    return found


BUSY_SOURCE = """
#include <algorithm>
#include <ctime>
#include <map>
#include <vector>
int main() {
    std::map<int, int> counts;
    for (unsigned seed = 1; clock() < CLOCKS_PER_SEC / 5;) {
        std::vector<int> numbers(2000);
        std::generate(numbers.begin(), numbers.end(), [&] { return (seed *= 69069) >> 20; });
        std::sort(numbers.begin(), numbers.end(), [](int a, int b) { return a % 97 < b % 97; });
        for (int number : numbers) counts[number]++;
    }
    return counts.empty();
}
"""


def test_every_sampled_address_of_a_recording(tmp_path: Path) -> None:
    need_feature("libiberty")
    binary = compile_program(tmp_path / "app", BUSY_SOURCE, *FLAGS, "-fPIE", "-pie", compiler="g++")
    recording = perf_record(tmp_path / "perf.data", "-e", "cpu-clock:u", "-F", 1999,
                            "--call-graph", "dwarf", binary)
    found = sampled_frames(recording, str(binary))
    functions = set(addresses_of(binary, "^_Z|^main"))
    addresses = [address for address in found if address in functions]
    assert_agrees(binary, addresses, Answer([found[address] for address in addresses], ""))


@pytest.mark.parametrize("version", [4, 5])
def test_relative_folder_of_compilation(tmp_path: Path, version: int) -> None:
    """As in Debian's C library."""
    need_tool("gcc")
    (tmp_path / "nptl").mkdir()
    declarations, _, rest = C_SOURCE.partition("__attribute__((noinline))")
    (tmp_path / "leaf.h").write_text(declarations)
    (tmp_path / "nptl" / "app.c").write_text('#include "../leaf.h"\n' + rest)
    run("gcc", *FLAGS, f"-gdwarf-{version}", f"-ffile-prefix-map={tmp_path}=.", "app.c", "-o",
        tmp_path / "app", cwd=tmp_path / "nptl")
    frames = probe(tmp_path / "app", addresses_of(tmp_path / "app", "^work")).frames
    assert {frame["file"] for stack in frames for frame in stack} == {
        "./nptl/app.c", "./nptl/../leaf.h"
    }


@pytest.mark.parametrize("target", ["aarch64-linux-gnu", "s390x-linux-gnu"])
def test_other_architectures(tmp_path: Path, target: str) -> None:
    binary = compile_program(tmp_path / "app", C_SOURCE, *FLAGS, "-gz", "-nostdlib", "-shared",
                             compiler=f"{target}-gcc")
    addresses = addresses_of(binary, "^work")
    assert_agrees(binary, addresses, probe(binary, addresses))


@pytest.mark.parametrize("method", ["zlib-gnu", "zstd"])
def test_compressed_sections(tmp_path: Path, method: str) -> None:
    binary = compile_program(tmp_path / "app", C_SOURCE, *FLAGS)
    addresses = addresses_of(binary, "^work")
    plain = probe(binary, addresses)
    if run("objcopy", f"--compress-debug-sections={method}", binary, status=None).returncode:
        pytest.skip(f"objcopy can't compress with {method}")
    assert probe(binary, addresses) == plain


def test_units_of_gcc_and_clang_in_one_program(tmp_path: Path) -> None:
    """Only gcc's is listed in .debug_aranges."""
    other = compile_program(tmp_path / "other.o", C_SOURCE, "-c", "-O2", "-g", "-w", "-Dwork=work2",
                            "-Dmain=main2", "-Dsink=sink2", compiler="clang")
    binary = compile_program(tmp_path / "app", C_SOURCE, *FLAGS, "-gz", other)
    stacks = probe(binary, addresses_of(binary, "^work")).stacks
    assert ["leaf", "middle", "work"] in stacks and ["leaf", "middle", "work2"] in stacks


@pytest.mark.parametrize("link", ["absolute", "relative"])
def test_dwz_file_on_disk_in_a_pack_and_missing(tmp_path: Path, link: str) -> None:
    need_tool("dwz")
    binary = compile_program(tmp_path / "app", CXX_SOURCE, *FLAGS, compiler="g++")
    twin, common = tmp_path / "twin", tmp_path / "common.debug"
    twin.write_bytes(binary.read_bytes())
    path = recording_of(binary, addresses_of(binary, "^_Z|^main")).write(tmp_path / "perf.data")
    plain = ask(path)
    run("dwz", "-m", common, *["-r"] * (link == "relative"), binary, twin)
    assert ask(path) == plain

    pconv("pack", path, "-o", tmp_path / "pack.tar.zst")
    common.unlink()
    os.mkfifo(common)
    assert ask(tmp_path / "pack.tar.zst").frames == plain.frames
    without = ask(path, timeout=30)
    assert "dwz file" in without.messages and without.names == plain.names
    assert all(name for stack in without.stacks for name in stack)


def test_dwo_file_over_the_limit_on_file_sizes_is_reported(tmp_path: Path) -> None:
    binary = compile_program(tmp_path / "app", C_SOURCE, *FLAGS, "-gsplit-dwarf")
    path = recording_of(binary, addresses_of(binary, "^work")).write(tmp_path / "perf.data")
    answer = ask(path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9)))
    assert "ulimit -f" in answer.messages and all(stack == ["work"] for stack in answer.stacks)


def test_missing_dwo_file_is_reported(tmp_path: Path) -> None:
    binary = compile_program(tmp_path / "app", C_SOURCE, *FLAGS, "-gsplit-dwarf")
    dwo = next(tmp_path.glob("*.dwo"))
    dwo.unlink()
    os.mkfifo(dwo)
    answer = probe(binary, addresses_of(binary, "^work"))
    assert ".dwo file" in answer.messages and all(stack == ["work"] for stack in answer.stacks)


def test_folded_stacks_expand_callers_one_byte_back(tmp_path: Path) -> None:
    binary = compile_program(tmp_path / "app", C_SOURCE, *FLAGS)
    addresses = addresses_of(binary, "^work")
    depths = [len(frames) for frames in reference(binary, addresses)]
    last_in_leaf = max(address for address, depth in zip(addresses, depths) if depth == 3)
    data = Recording()
    data.event("cycles", DEFAULT | CALLCHAIN)
    data.comm(PID, "app")
    map_binary(data, binary)
    start = BASE + functions_of(binary)["main"].address
    data.sample(pid=PID, ip=start, callchain=[USER, start, BASE + last_in_leaf + 1])
    path = data.write(tmp_path / "perf.data")
    assert folded(path) == {"app;work;middle;leaf;main": 1}
    assert folded("--no-inline", path) == {"app;work;main": 1}


def test_go(tmp_path: Path) -> None:
    """Its linker compresses DWARF by default."""
    need_tool("go")
    (tmp_path / "app.go").write_text("""package main
    var sink, other int
    func leaf(n int) { sink = n * 5 }
    func middle(n int) { leaf(n); other += 2 }
    //go:noinline
    func work(n int) { for ; n > 0; n-- { middle(n) } }
    func main() { work(sink + 3) }
    """.replace("\n    ", "\n"))
    run("go", "build", "-ldflags=-B 0x0123456789abcdef", "app.go", cwd=tmp_path, timeout=600)
    binary = tmp_path / "app"
    addresses = addresses_of(binary, r"^main\.work$")
    answer = probe(binary, addresses)
    assert ["main.leaf", "main.middle", "main.work"] in answer.stacks
    assert_agrees(binary, addresses, answer)


def test_debug_file_of_the_systems_libc(tmp_path: Path) -> None:
    need_tool("gcc")
    libc = Path(run("gcc", "-print-file-name=libc.so.6").stdout.decode().strip()).resolve()
    build_id = build_id_of(libc).hex()
    debug_file = Path("/usr/lib/debug/.build-id", build_id[:2], build_id[2:] + ".debug")
    if not debug_file.exists():
        pytest.skip("libc's debug symbols are not installed")
    addresses = addresses_of(debug_file, "^_int_malloc$")
    answer = ask(recording_of(libc, addresses).write(tmp_path / "perf.data"))
    assert "warning" not in answer.messages
    assert_agrees(debug_file, addresses, answer)
