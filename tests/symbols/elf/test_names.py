"""Names from symbol tables: layouts, aliases, stubs, architectures and demangling."""

import os
import random
import re
import resource
import shutil
import struct
from pathlib import Path

import pytest
from elf_probe import BASE, PID, ask, build_id_of, functions_of, probe, readelf, recording_of
from harness import compile_program, folded, need_feature, need_tool, run
from perf_script import read_samples
from perfdata import CALLCHAIN, DEFAULT, USER, Recording

ID = "-Wl,--build-id"
LIBRARY = ["-shared", "-fPIC", "-nostdlib", ID]

PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
static __attribute__((noipa)) int hidden(int n) { return n * 7 + puts("x"); }
int shown(int n) { return hidden(n) + atoi("3"); }
int main(int count, char **words) { return shown(count) + !getenv(words[0]); }
"""

CALLER = """
int first(int), second(int), third(int);
int caller(int n) { return first(n) + second(n) + third(n); }
int other(int n) { return caller(n) * 3; }
"""


def linker_flag(linker: str) -> str:
    need_tool(f"ld.{linker}")
    return f"-fuse-ld={linker}"


def assemble(folder: Path, text: str) -> Path:
    (folder / "code.s").write_text(f".text\n{text}\n")
    return compile_program(folder / "libcode.so", folder / "code.s", *LIBRARY)


def function(name: str, binding: str = "globl", size: int = 16) -> str:
    return f'.{binding} "{name}"\n.type "{name}",%function\n.size "{name}",{size}\n"{name}":\n'


def names_of_symbols(folder: Path, symbols: list[str]) -> list[str | None]:
    library = assemble(folder, "".join(function(name, "local") + ".skip 16\n" for name in symbols))
    start = min(symbol.address for symbol in functions_of(library).values())
    return probe(library, range(start, start + 16 * len(symbols), 16)).names


def stub_calls(binary: Path, disassembler: str = "objdump") -> dict[str, int]:
    need_tool(disassembler)
    listing = run(disassembler, "-d", binary).stdout.decode()
    return {name: int(at, 16) for at, name in re.findall(r"(\w+) <(\w+@plt)>:", listing)}


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-shared"])
def test_every_layout_names_both_ends_of_each_function(tmp_path: Path, linker: str,
                                                       kind: str) -> None:
    binary = compile_program(tmp_path / "app", PROGRAM, "-fPIC", kind, linker_flag(linker), ID)
    functions = functions_of(binary)
    wanted = ["hidden", "shown", "main"]
    ends = [(functions[name].address, sum(functions[name]) - 1) for name in wanted]
    answer = probe(binary, [address for pair in ends for address in pair])
    assert answer.names == [name for name in wanted for _ in range(2)]
    assert "warning" not in answer.messages


@pytest.mark.parametrize("size", [16, 0])
def test_stripped_function_does_not_take_its_neighbours_name(tmp_path: Path, size: int) -> None:
    body = ".cfi_startproc\n.skip 16\n.cfi_endproc\n"
    text = function("exported", size=size) + body + function("private", "local") + body
    library = assemble(tmp_path, text)
    functions = functions_of(library)
    data = recording_of(library, [functions["exported"].address, functions["private"].address])
    run("strip", library)
    path = data.write(tmp_path / "perf.data")
    assert folded(path) == {"app;exported": 1, "app;[libcode.so]": 1}
    assert "stripped" in ask(path).messages


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_dynamic_symbols_without_section_headers(tmp_path: Path, style: str) -> None:
    need_tool("llvm-objcopy")
    library = compile_program(tmp_path / "lib.so", CALLER, *LIBRARY, f"-Wl,--hash-style={style}")
    functions = functions_of(library)
    data = recording_of(library, [functions["caller"].address, functions["other"].address])
    run("llvm-objcopy", "--strip-sections", library)
    assert ask(data.write(tmp_path / "perf.data")).names == ["caller", "other"]


def test_symbols_without_size_and_inside_others(tmp_path: Path) -> None:
    library = assemble(tmp_path, function("outer", size=48) + ".skip 8\nlabel: .skip 8\n"
                       + function("inner") + ".skip 48\nbare: .skip 16\nlast: .skip 16")
    start = functions_of(library)["outer"].address
    assert probe(library, [start + at for at in (8, 16, 32, 48, 79, 95, 96)]).names == [
        "outer", "inner", "outer", None, "bare", "last", None]


ALIASES = [
    [("weak_but_longer", "weak"), ("strong", "local")],
    [("local_but_longer", "local"), ("global", "globl")],
    [("__internal_name", "globl"), ("_public", "globl")],
    [("short", "globl"), ("the_longer", "globl")],
]


@pytest.mark.parametrize("step", [1, -1])
def test_aliases_resolve_as_in_perf_whatever_their_order(tmp_path: Path, step: int) -> None:
    groups = ["".join(function(*alias) for alias in group[::step]) for group in ALIASES]
    library = assemble(tmp_path, ".skip 16\n".join(groups) + ".skip 16")
    expected = [group[1][0] for group in ALIASES]
    functions = functions_of(library)
    assert probe(library, [functions[name].address for name in expected]).names == expected
    need_tool("perf")
    samples = read_samples(tmp_path / "probe.data")
    assert [sample.frames[0].symbol for sample in samples] == expected


@pytest.mark.parametrize("linker, flags", [
    ("bfd", []), ("bfd", ["-Wl,-z,now"]), ("bfd", ["-Wl,-z,ibtplt"]), ("gold", []), ("lld", []),
    ("lld", ["-fcf-protection", "-Wl,-z,force-ibt"]), ("mold", []), ("mold", ["-Wl,-z,now"]),
    ("bfd", ["-m32"]), ("bfd", ["-m32", "-Wl,-z,ibtplt"]),
])
def test_calls_to_other_files_land_in_named_stubs(tmp_path: Path, linker: str,
                                                  flags: list[str]) -> None:
    if os.uname().machine != "x86_64":
        pytest.skip("reads x86 code")
    source = CALLER + "void *taken(void) { return third; }"  # which moves its stub to .plt.got
    library = compile_program(tmp_path / "lib.so", source, *LIBRARY, linker_flag(linker), *flags)
    listing = run("objdump", "--disassemble=caller", library).stdout.decode()
    calls = re.findall(r"call +(\w+) <(?!__x86)", listing)
    names = probe(library, [int(target, 16) + at for target in calls for at in (0, 5)]).names
    assert names == [f"{name}@plt" for name in ("first", "second", "third") for _ in range(2)]


@pytest.mark.parametrize("kind", ["-pie", "-static"])
def test_stub_of_an_indirect_function(tmp_path: Path, kind: str) -> None:
    source = """
    static int fast(void) { return 0; }
    static void *choose(void) { return fast; }
    int chosen(void) __attribute__((ifunc("choose")));
    int main(void) { return chosen(); }
    """
    binary = compile_program(tmp_path / "app", source, kind, ID)
    listing = run("objdump", "--disassemble=main", binary).stdout.decode()
    target = re.findall(r"\t(?:call|bl)\s+(\w+) <", listing)[0]
    assert probe(binary, [int(target, 16)]).names == ["chosen@plt"]


@pytest.mark.parametrize("target, flags", [
    ("aarch64-linux-gnu", []), ("aarch64-linux-gnu", ["-mbranch-protection=bti", "-Wl,-z,pac-plt"]),
    ("s390x-linux-gnu", []),
])
def test_other_architectures(tmp_path: Path, target: str, flags: list[str]) -> None:
    library = compile_program(tmp_path / "lib.so", CALLER, *LIBRARY, "-g", *flags,
                              compiler=f"{target}-gcc")
    expected = stub_calls(library, f"{target}-objdump")
    assert "second@plt" in expected
    expected |= {name: functions_of(library)[name].address for name in ("caller", "other")}
    assert probe(library, expected.values()).names == list(expected)


@pytest.mark.parametrize("target", ["thumbv7-linux-gnueabihf", "riscv64-linux-gnu"])
def test_thumb_bit_and_mapping_symbols(tmp_path: Path, target: str) -> None:
    library = compile_program(tmp_path / "lib.so", CALLER, *LIBRARY, f"--target={target}",
                              *["-mno-relax"] * ("riscv" in target), linker_flag("lld"),
                              "-Wl,-Bsymbolic", compiler="clang")
    starts = [functions_of(library)[name].address & ~1 for name in ("caller", "other")]
    stubs = int(re.findall(r" \.plt +\w+ +(\w+)", readelf("--sections", library))[0], 16)
    assert probe(library, [*starts, stubs + 32, stubs + 48]).names == [
        "caller", "other", "first@plt", "second@plt"]


def test_cxx_names_stay_whole(tmp_path: Path) -> None:
    need_feature("libiberty")
    binary = compile_program(tmp_path / "app", """
    enum E { A };
    template <class> struct Function { static void call(int) {} };
    template <E> struct T { static void go() {} };
    struct F {
        void operator()(int) const {}
        bool operator<(F) { return 0; }
        F *operator->() { return 0; }
    };
    namespace { void unseen(long) {} }
    int main() {
        F f; f(1); (void)(f < f); f.operator->();
        T<A>::go(); Function<void (int)>::call(1); unseen(1); [](int) {}(2);
    }
    """, ID, compiler="g++")
    names = probe(binary, [symbol.address for symbol in functions_of(binary).values()]).names
    assert set(names) >= {
        "(anonymous namespace)::unseen", "F::operator()", "F::operator<", "F::operator->",
        "T<(E)0>::go", "Function<void (int)>::call", "main::{lambda(int)#1}::operator()"}


def test_rust_clones_long_and_bad_names(tmp_path: Path) -> None:
    need_feature("libiberty")
    expected = {
        "_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write",
        "_ZN3app4work17h0123456789abcdefE.llvm.1234": "app::work",
        "_ZN32_$LT$$u5b$u8$u3b$$u20$4$u5d$$GT$3len17h0123456789abcdefE":
            "<[u8; 4]>::len",
        "_RNvNtCs1234_7mycrate3foo3bar": "mycrate::foo::bar",
        "_ZN2ns4workEi.cold": "ns::work",
        "_ZN2ns4workEi.isra.0": "ns::work",
        "plain.part.0": "plain.part.0",
        "_ZN" + "4name" * 500 + "Ev": "::".join(["name"] * 500),
        "_ZN9too_shrt": "_ZN9too_shrt",
        "_R!": "_R!",
    }
    assert names_of_symbols(tmp_path, list(expected)) == list(expected.values())


def test_semicolon_in_a_name_is_still_one_frame(tmp_path: Path) -> None:
    assert names_of_symbols(tmp_path, ["La;->b"]) == ["La;->b"]
    assert folded(tmp_path / "probe.data") == {"app;La:->b": 1}


def test_versioned_name_is_shown_as_perf_shows_it(tmp_path: Path) -> None:
    (tmp_path / "versions").write_text("V1 { global: api; local: *; };")
    source = 'int impl(void) { return 1; } __asm__(".symver impl, api@@V1");'
    library = compile_program(tmp_path / "lib.so", source, *LIBRARY,
                              f"-Wl,--version-script={tmp_path}/versions")
    assert probe(library, [functions_of(library)["impl"].address]).names == ["api@@V1"]


@pytest.mark.parametrize("path, label", [
    ("/no such/my app", "[my app]"), ("/gone (deleted)", "[gone (deleted)]"),
    ("/memfd:code (deleted)", "[memfd:code (deleted)]"), ("[vdso]", "[vdso]"),
    ("[vsyscall]", "[vsyscall]"),
])
def test_code_without_a_file_keeps_a_labelled_frame(tmp_path: Path, path: str, label: str) -> None:
    data = Recording()
    data.comm(PID, "app")
    data.mmap2(PID, BASE, 4096, path)
    data.sample(pid=PID, ip=BASE + 8)
    assert folded(data.write(tmp_path / "perf.data")) == {f"app;{label}": 1}


@pytest.mark.parametrize("jobs", [1, 2])
def test_few_addresses_among_labels_and_aliases(tmp_path: Path, jobs: int) -> None:
    """What is between the sampled addresses still decides where a label ends."""
    library = assemble(tmp_path, ".globl label; label: .skip 16\n" + function("unsampled")
                       + ".skip 32\n" + function("last") + ".skip 16")
    last = functions_of(library)["last"].address
    path = recording_of(library, [last - 40, last - 8, last + 15]).write(tmp_path / "perf.data")
    assert folded("--jobs", jobs, path) == {"app;label": 1, f"app;[{library.name}]": 1,
                                            "app;last": 1}


def test_many_files_need_few_descriptors(tmp_path: Path) -> None:
    library = assemble(tmp_path, function("f0000", "local") + ".skip 16")
    address, image = functions_of(library)["f0000"].address, library.read_bytes()
    data = Recording()
    for number in range(200):
        copy = tmp_path / f"jitted-{number}.so"
        copy.write_bytes(image.replace(b"f0000", b"f%04d" % number))
        data.mmap2(PID, BASE, 2**20, str(copy), inode=copy.stat().st_ino)
        data.sample(pid=PID, ip=BASE + address)
    answer = ask(data.write(tmp_path / "perf.data"),
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))
    assert answer.names == [f"f{number:04}" for number in range(200)]


@pytest.mark.parametrize("flags", [[], ["-gz"]])
def test_damaged_files_never_crash(tmp_path: Path, flags: list[str]) -> None:
    binary = compile_program(tmp_path / "app", PROGRAM, "-O2", "-g", ID, *flags)
    image, chance, data = binary.read_bytes(), random.Random(1), Recording()
    addresses = [symbol.address for symbol in functions_of(binary).values()]
    addresses += stub_calls(binary).values()
    filled = [at for at, byte in enumerate(image) if byte]
    for number in range(200):
        damaged = bytearray(image)
        for at in chance.sample(filled, 10):
            damaged[at] = chance.choice([0, 1, 0x7F, 0xFF, chance.randrange(256)])
        copy = tmp_path / f"app{number}"
        copy.write_bytes(damaged[: chance.randrange(len(image))] if number % 10 == 0 else damaged)
        data.mmap2(PID, BASE, 2**20, str(copy))
        for address in addresses:
            data.sample(pid=PID, ip=BASE + address)
    answer = ask(data.write(tmp_path / "perf.data"))
    assert len(answer.names) == 200 * len(addresses) and "main" in answer.names


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(*fields: tuple[int, int | bytes]) -> bytes:
    return b"".join(varint(key << 3) + varint(value) if isinstance(value, int)
                    else varint(key << 3 | 2) + sized(value, varint(len(value)))
                    for key, value in fields)


def sized(data: bytes, size: bytes = b"") -> bytes:
    return (size or struct.pack("<I", len(data))) + data


# One function of 16 bytes at 0x5010, in a file whose code is at address 0x5000 and offset 0x2000.
EMBEDDED = {
    128: sized(b"/system/lib.so\0" + struct.pack("<IQIQI", 2, 0x5000, 1, 0x5010, 16) + b"saved\0"
               + struct.pack("<Q", 0x2000)),
    132: sized(message((1, b"/system/lib.so"), (2, 2), (3, 0x5000),
                       (4, message((1, 0x5010), (2, 16), (3, b"saved"))),
                       (6, message((1, 0x2000))))),
    192: struct.pack("<I", 1) + sized(b"/system/lib.so\0") + struct.pack("<IQQ", 2, 0x5000, 0x2000)
    + sized(b"\0") + struct.pack("<IQI", 1, 0x5010, 16) + sized(b"saved\0"),
}


@pytest.mark.parametrize("feature", EMBEDDED)
def test_symbols_that_simpleperf_and_hiperf_save(tmp_path: Path, feature: int) -> None:
    data = Recording()
    data.mmap2(PID, BASE, 0x2000, "/system/lib.so", 0x1000)
    for at in (0x100F, 0x1010, 0x101F, 0x1020):
        data.sample(pid=PID, ip=BASE + at)
    data.features[feature] = EMBEDDED[feature]
    assert ask(data.write(tmp_path / "perf.data")).names == [None, "saved", "saved", None]
    data.features[feature] = EMBEDDED[feature][:-3]
    assert ask(data.write(tmp_path / "perf.data")).names == [None] * 4


def test_a_later_mapping_of_data_does_not_move_saved_symbols(tmp_path: Path) -> None:
    data = Recording()
    data.mmap2(PID, BASE, 0x1000, "/system/lib.so")
    data.mmap2(PID, BASE + 0x8000, 0x1000, "/system/lib.so", 0x8000, protection=3)
    data.sample(pid=PID, ip=BASE + 0x10)
    symbol = message((1, 0x10), (2, 16), (3, b"saved"))
    data.features[132] = sized(message((1, b"/system/lib.so"), (2, 2), (4, symbol)))
    assert ask(data.write(tmp_path / "perf.data")).names == ["saved"]


def test_saved_names_lose_only_their_parameter_lists(tmp_path: Path) -> None:
    names = {"A::operator()(void (*)(int)) const &": "A::operator()", "f(int)": "f"}
    names |= {name: name for name in ("A::operator()", "run:(main.js:3)", "(a)", "b)", "const")}
    data = Recording()
    data.mmap2(PID, BASE, 0x1000, "/system/lib.so")
    symbols = [(4, message((1, at), (2, 1), (3, name.encode()))) for at, name in enumerate(names)]
    data.features[132] = sized(message((1, b"/system/lib.so"), (2, 2), *symbols))
    for at in range(len(names)):
        data.sample(pid=PID, ip=BASE + at)
    assert ask(data.write(tmp_path / "perf.data")).names == list(names.values())


def test_interpreted_callers_that_simpleperf_saves(tmp_path: Path) -> None:
    data = Recording()
    data.event("cycles", DEFAULT | CALLCHAIN)
    data.comm(PID, "app")
    data.mmap2(PID, BASE, 0x1000, "/app.jar", 0x3000, protection=1)
    data.sample(pid=PID, ip=BASE + 0x14, callchain=[USER, BASE + 0x14, BASE + 0x10])
    method = message((1, 0x3010), (2, 16), (3, b"App.run"))
    data.features[132] = sized(message((1, b"/app.jar"), (2, 3), (4, method)))
    assert folded(data.write(tmp_path / "perf.data")) == {"app;App.run;App.run": 1}


def test_files_with_one_build_id_keep_their_own_names(tmp_path: Path) -> None:
    library = assemble(tmp_path, function("aaaa", "local") + ".skip 16")
    renamed = Path(shutil.copy(library, tmp_path / "renamed.so"))
    renamed.write_bytes(library.read_bytes().replace(b"aaaa", b"bbbb"))
    assert build_id_of(renamed) == build_id_of(library)
    address = functions_of(library)["aaaa"].address
    paths = [recording_of(file, [address]).write(file.with_suffix(".data"))
             for file in (library, renamed)]
    assert folded(*paths) == {"app;aaaa": 1, "app;bbbb": 1}


@pytest.mark.parametrize("jobs", [1, 3])
def test_adding_up_by_function_keeps_every_edge(tmp_path: Path, jobs: int) -> None:
    """Each function has another inside it and a gap after it, and every byte is sampled."""
    count, expected = 400, {"app;[libcode.so]": 400 * 5}
    library = assemble(tmp_path, "".join(
        function(f"outer{n}", size=27) + ".skip 9\n" + function(f"inner{n}", size=7) + ".skip 23\n"
        for n in range(count)))
    for n in range(count):
        expected |= {f"app;outer{n}": 20, f"app;inner{n}": 7}
    start = functions_of(library)["outer0"].address
    addresses = random.Random(1).sample(range(start, start + 32 * count), 32 * count)
    path = recording_of(library, addresses).write(tmp_path / "perf.data")
    assert folded(path, "--weight", "samples", "--jobs", jobs) == expected
