"""How files and their DWARF are read: in parts, decompressed, damaged, and in great numbers."""

import re
import resource
import subprocess
from pathlib import Path

import pytest
from elf_probe import BASE, PID, ask, functions_of, probe, readelf, recording_of
from harness import PCONV, compile_program, folded, need_feature, pconv, run
from perfdata import Recording

FLAGS = ["-O2", "-g", "-w", "-Wl,--build-id"]
INLINE = "static inline __attribute__((always_inline))"
UNITS = 12


@pytest.fixture(autouse=True)
def libdw() -> None:
    need_feature("libdw")


def build_units(folder: Path, compiler: str, *flags: str, count: int = UNITS) -> Path:
    """In unit N, workN inlines leafN. Every third unit is large, with 40 KB of types."""
    sources = []
    for n in range(count):
        members = "".join(f"int member{i};" for i in range(1 if n % 3 else 4000))
        sources.append(folder / f"unit{n}.c")
        sources[-1].write_text(f"""
            volatile struct {{ {members} }} sink{n};
            {INLINE} void leaf{n}(int n) {{ sink{n}.member0 = n * {n + 3}; }}
            __attribute__((noinline, used)) void work{n}(int n) {{ leaf{n}(n); }}
        """)
    return compile_program(folder / "app", "int main(void) { return 0; }", *sources, *FLAGS, *flags,
                           compiler=compiler)


def starts_of(binary: Path, count: int = UNITS) -> list[int]:
    functions = functions_of(binary)
    return [functions[f"work{n}"].address for n in range(count)]


def section_of(binary: Path, name: str) -> range:
    [row] = re.findall(rf" \.{name} +\w+ +\w+ (\w+) (\w+)", readelf("--sections", binary))
    return range(int(row[0], 16), int(row[0], 16) + int(row[1], 16))


def patch(binary: Path, at: int, data: bytes) -> None:
    with binary.open("r+b") as file:
        file.seek(at)
        file.write(data)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ""), ("gcc", "-gz"), ("gcc", "-gz=zlib-gnu"), ("gcc", "-flto"),
    ("gcc", "-flto -gdwarf-2 -gz"), ("gcc", "-flto -gdwarf64"), ("gcc", "-gsplit-dwarf"),
    ("clang", ""), ("clang", "-gz"), ("clang", "-gsplit-dwarf -gdwarf-4"),
])
def test_units_of_all_sizes_in_any_order(tmp_path: Path, compiler: str, flags: str,
                                         monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)  # where clang puts its .dwo files
    binary = build_units(tmp_path, compiler, *flags.split())
    starts, order = starts_of(binary), [5 * n % UNITS for n in range(UNITS)]
    answer = probe(binary, [starts[n] for n in order])
    assert answer.stacks == [[f"leaf{n}", f"work{n}"] for n in order]
    assert [(Path(stack[0]["file"]).name, stack[0]["line"], stack[1]["line"])
            for stack in answer.frames] == [(f"unit{n}.c", 3, 4) for n in order]
    assert "warning" not in answer.messages


def test_threads_share_the_units(tmp_path: Path) -> None:
    binary = build_units(tmp_path, "gcc", "-gz", count=70)
    path = recording_of(binary, starts_of(binary, 70)).write(tmp_path / "perf.data")
    for jobs in 1, 7:
        assert folded("--jobs", jobs, path) == {f"app;work{n};leaf{n}": 1 for n in range(70)}


@pytest.mark.parametrize("method, section, at, data", [
    pytest.param("zlib", "debug_info", 0, b"\x77", id="unknown compression"),
    pytest.param("zlib", "debug_info", 8, b"\xff" * 8, id="absurd size"),
    pytest.param("zlib", "debug_info", 24, b"\xff" * 8, id="bad zlib stream"),
    pytest.param("zlib", "debug_abbrev", -4, b"\0\0\0\0", id="bad zlib checksum"),
    pytest.param("zstd", "debug_info", 24, b"\xff" * 8, id="bad zstd stream"),
    pytest.param("none", "debug_info", 0, b"\0\0\0\0", id="unit without length"),
    pytest.param("none", "debug_info", 4, b"\x09\x09", id="unknown version"),
    pytest.param("none", "debug_abbrev", 0, bytes(64), id="no abbreviations"),
    pytest.param("none", "debug_line", 4, b"\x09\x09", id="unknown version of lines"),
])
def test_unreadable_dwarf_gets_one_warning(tmp_path: Path, method: str, section: str, at: int,
                                           data: bytes) -> None:
    binary = build_units(tmp_path, "gcc", count=2)
    starts = [symbol.address for name, symbol in functions_of(binary).items()
              if re.fullmatch(r"main|work\d", name)]
    names = probe(binary, starts).names
    if run("objcopy", f"--compress-debug-sections={method}", binary, status=None).returncode:
        pytest.skip(f"objcopy can't compress with {method}")
    patch(binary, section_of(binary, section)[at], data)
    answer = probe(binary, starts)
    assert answer.messages.count("debug information is damaged") == 1
    assert answer.names == names and "work1" in names


def test_damaged_unit_spares_the_others(tmp_path: Path) -> None:
    binary = build_units(tmp_path, "gcc")
    offsets = re.findall(r"Unit @ offset (\w+)", readelf("--debug-dump=info", binary))
    patch(binary, section_of(binary, "debug_info")[int(offsets[1 + 3], 0) + 4], b"\x09\x09")
    answer = probe(binary, starts_of(binary))
    assert answer.stacks == [[f"leaf{n}"] * (n != 3) + [f"work{n}"] for n in range(UNITS)]
    assert "damaged" in answer.messages


def test_function_with_very_many_inlined_calls(tmp_path: Path) -> None:
    """Call N is on line N + 5. objdump tells where its code is."""
    count = 30000
    source = "".join(f'{INLINE} void step{n}(void) {{ asm volatile(".long 0"); }}\n'
                     for n in range(3))
    source += "void work(void) {\n" + "".join(f"step{n % 3}();\n" for n in range(count)) + "}\n"
    binary = compile_program(tmp_path / "app", source, "-g", "-Wl,--build-id", "-shared")
    work = functions_of(binary)["work"]
    rows = run("objdump", "--dwarf=info", binary).stdout.decode().split("inlined_subroutine)")[1:]
    calls = {int(re.findall(r"low_pc +: (\w+)", row)[0], 16):
             int(re.findall(r"call_line +: (\w+)", row)[0], 0) for row in rows}
    assert len(calls) == count and all(0 <= start - work.address < work.size for start in calls)
    answer = probe(binary, calls)
    assert [(stack[0]["symbol"], stack[1]["line"]) for stack in answer.frames] == [
        (f"step{(line - 5) % 3}", line) for line in calls.values()]


def test_no_binary_or_dwo_file_is_mapped(tmp_path: Path) -> None:
    """Truncating a mapped file would kill pconv. It stalls on its output while this looks."""
    binary = build_units(tmp_path, "gcc", "-gsplit-dwarf", count=1)
    path = recording_of(binary, starts_of(binary, 1) * 50000).write(tmp_path / "perf.data")
    with subprocess.Popen([PCONV, "to-json", "--lines", path], stdout=subprocess.PIPE) as process:
        assert process.stdout and b"leaf0" in process.stdout.readline()
        assert str(tmp_path) not in Path(f"/proc/{process.pid}/maps").read_text()
        for file in [binary, *tmp_path.glob("*.dwo")]:
            file.write_bytes(b"")
        assert process.stdout.read().count(b"leaf0") == 50000 - 1
    assert process.returncode == 0


def limit_descriptors() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))


@pytest.mark.parametrize("count, packed", [
    (200, False), (200, True),
    pytest.param(70000, False, marks=[pytest.mark.slow, pytest.mark.no_tsan]),
])
def test_more_binaries_than_descriptors_or_mappings(tmp_path: Path, count: int,
                                                    packed: bool) -> None:
    """Each is asked about twice, long apart. The kernel allows 65,530 mappings by default."""
    placeholder = b"the build id is here"
    library = compile_program(
        tmp_path / "lib.so", "void f00000(void) {} void g00000(void) {}", "-g", "-shared",
        "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=4096",
        f"-Wl,--build-id=0x{placeholder.hex()}")
    image, functions, data = library.read_bytes(), functions_of(library), Recording()
    for number in range(count):
        copy, build_id = tmp_path / f"lib{number}.so", b"%020d" % number
        renamed = re.sub(rb"(?<=[fg])00000", b"%05d" % number, image)
        copy.write_bytes(renamed.replace(placeholder, build_id))
        data.mmap2(PID, BASE + number * 4096, 4096, str(copy), build_id=build_id)
    for name in "f00000", "g00000":
        for number in range(count):
            data.sample(pid=PID, ip=BASE + number * 4096 + functions[name].address)
    path = data.write(tmp_path / "perf.data")
    if packed:
        pconv("pack", path, "-o", tmp_path / "pack.tar.zst")
        path = tmp_path / "pack.tar.zst"
    answer = ask(path, preexec_fn=limit_descriptors, timeout=600)
    assert answer.names == [f"{letter}{number:05}" for letter in "fg" for number in range(count)]
    assert all("line" in stack[0] for stack in answer.frames) and "warning" not in answer.messages
