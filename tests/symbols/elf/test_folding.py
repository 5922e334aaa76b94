"""Functions that were folded into one. Frames and lines must all be of the same one of them."""

import json
from pathlib import Path

import pytest
from elf_probe import Answer, functions_of, probe
from harness import compile_program, need_feature, need_recording, need_tool, pconv, run

# Without padding before loops, which clang counts as inlined but gives the caller's line.
FLAGS = ["-Os", "-g", "-w", "-Wl,--build-id", "-ffunction-sections"]
INLINE = "static inline __attribute__((always_inline))"
NAMES = ("get", "get_all")
SINK = 'volatile int sink __attribute__((visibility("hidden")));'
MAIN = SINK + "int main(void) { return 0; }\n"


@pytest.fixture(autouse=True)
def libdw() -> None:
    need_feature("libdw")


def twin(name: str, qualifiers: str = "") -> str:
    """Two lines: the inlined function, and then the one that calls it."""
    return (f"extern {SINK} {INLINE} void in_{name}(int n) {{ sink = sink * 5; }}\n"
            f"{qualifiers} void {name}(int n) {{ while (n--) in_{name}(n); }}\n")


def probe_shared_code(binary: Path, *names: str) -> Answer:
    """Newer versions of mold keep only one of the symbols."""
    [code] = {symbol for name, symbol in functions_of(binary).items() if name in names}
    return probe(binary, range(code.address, sum(code)))


def assert_is_of_one(answer: Answer, names: tuple[str, str]) -> None:
    """The twins are in the order of `names`. Line 0, of code that has none, is not shown."""
    [name] = set(answer.names)
    first = 1 if name == names[0] else 3
    assert {tuple((frame["symbol"], frame.get("line")) for frame in frames)
            for frames in answer.frames} - {((name, None),)} == {
        ((name, first + 1),), ((f"in_{name}", first), (name, first + 1))}


def folding_flags(linker: str) -> list[str]:
    need_tool(f"ld.{linker}")
    return [*FLAGS, f"-fuse-ld={linker}", "-Wl,--icf=all"]


@pytest.mark.parametrize("compiler, linker", [("clang", "lld"), ("clang", "mold"), ("gcc", "gold")])
@pytest.mark.parametrize("names", [NAMES, NAMES[::-1]])
@pytest.mark.parametrize("units", [1, 2])
def test_frames_and_lines_belong_together(tmp_path: Path, compiler: str, linker: str,
                                          names: tuple[str, str], units: int) -> None:
    first, second = twin(names[0]), twin(names[1])
    other, main = tmp_path / "other.c", tmp_path / "main.c"
    other.write_text("\n\n" + second * (units == 2))
    main.write_text(MAIN)
    binary = compile_program(tmp_path / "app", first + second * (units == 1), other, main,
                             *folding_flags(linker), *["-fno-ipa-icf"] * (compiler == "gcc"),
                             compiler=compiler)
    assert_is_of_one(probe_shared_code(binary, *names), names)


@pytest.mark.parametrize("flags", ["-gdwarf-2", "-gdwarf-4 -gz", "-gdwarf64", "-gsplit-dwarf"])
def test_lines_in_each_form_of_dwarf(tmp_path: Path, flags: str) -> None:
    binary = compile_program(tmp_path / "app", twin("get") + twin("get_all") + MAIN,
                             *folding_flags("lld"), "-fno-ipa-icf", *flags.split(), compiler="gcc")
    assert_is_of_one(probe_shared_code(binary, *NAMES), NAMES)


def private_twins(names: tuple[str, str]) -> str:
    source = "".join(twin(name, "static __attribute__((noinline))") for name in names)
    return source + f"{SINK} int main() {{ {names[0]}(sink); {names[1]}(sink); }}"


@pytest.mark.parametrize("compiler, flags", [("gcc", "-fno-lto"), ("gcc", "-flto"),
                                             ("g++", "-fno-lto")])
@pytest.mark.parametrize("names", [NAMES, NAMES[::-1]])
def test_functions_that_gcc_folds(tmp_path: Path, compiler: str, flags: str,
                                  names: tuple[str, str]) -> None:
    need_feature("libiberty")
    binary = compile_program(tmp_path / "app", private_twins(names), *FLAGS, flags,
                             "-fuse-ld=bfd", compiler=compiler)
    symbols = [name for name in functions_of(binary) if "get" in name]
    assert len(symbols) == 2
    assert_is_of_one(probe_shared_code(binary, *symbols), names)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_gold_keeps_one_symbol_of_private_functions(tmp_path: Path, compiler: str) -> None:
    binary = compile_program(tmp_path / "app", private_twins(NAMES), *folding_flags("gold"),
                             *["-fno-ipa-icf"] * (compiler == "gcc"), compiler=compiler)
    [symbol] = [name for name in functions_of(binary) if "get" in name]
    assert_is_of_one(probe_shared_code(binary, symbol), NAMES)


def test_instances_that_inline_different_functions(tmp_path: Path) -> None:
    need_feature("libiberty")
    binary = compile_program(tmp_path / "app", MAIN + f"""\
        struct A {{ {INLINE} void leaf(int n) {{ sink = sink * 5; }} }};
        struct B {{ {INLINE} void leaf(int n) {{ sink = sink * 5; }} }};
        template <class T> void work(int n) {{ while (n--) T::leaf(n); }}
        template void work<A>(int); template void work<B>(int);
    """, *folding_flags("lld"), compiler="clang++")
    answer = probe_shared_code(binary, "_Z4workI1AEvi", "_Z4workI1BEvi")
    assert {tuple((frame["symbol"], frame.get("line")) for frame in frames)
            for frames in answer.frames if len(frames) > 1} in [
        {(("A::leaf", 2), ("work<A>", 4))}, {(("B::leaf", 3), ("work<B>", 4))}]


@pytest.mark.parametrize("debug_file_is_late", [False, True])
def test_stored_names(tmp_path: Path, debug_file_is_late: bool) -> None:
    need_recording()
    need_tool("objcopy")
    source = twin("get", "__attribute__((noinline))") + twin("get_all")
    source = source.replace("sink = sink * 5;", "sink = sink * 5;" * 20)
    binary = compile_program(tmp_path / "app", source + SINK + "int main(void) { get(10000000); }",
                             *folding_flags("lld"), compiler="clang")
    assert functions_of(binary)["get"] == functions_of(binary)["get_all"]
    if debug_file_is_late:
        run("objcopy", "--only-keep-debug", binary, tmp_path / "later")
        run("objcopy", "--strip-debug", binary)
    pconv("record", "-o", tmp_path / "perf.data", "--", binary)
    if debug_file_is_late:
        (tmp_path / "later").rename(tmp_path / "app.debug")
    else:
        binary.unlink()
    done = pconv("to-json", "--lines", tmp_path / "perf.data")
    chains = [json.loads(line)["callchain"] for line in done.stdout.splitlines()]
    assert {tuple((frame["symbol"], frame["line"]) for frame in chain[:2]) for chain in chains
            if chain and chain[0].get("symbol", "").startswith("in_get")} in [
        {(("in_get", 1), ("get", 2))}, {(("in_get_all", 3), ("get_all", 4))}]


def test_folded_instances_of_a_template_keep_their_lines(tmp_path: Path) -> None:
    need_feature("libiberty")
    binary = compile_program(tmp_path / "app", MAIN + f"""
        template <class T> {INLINE} void leaf(T n) {{ sink = sink * 5; }}
        template <class T> void work(T n) {{ while (n--) leaf(n); }}
        template void work(int); template void work(unsigned);
    """, *folding_flags("lld"), compiler="clang++")
    answer = probe_shared_code(binary, "_Z4workIiEvT_", "_Z4workIjEvT_")
    assert {tuple((frame["symbol"], frame.get("line")) for frame in frames)
            for frames in answer.frames if len(frames) > 1} == {
        (("leaf<int>", 3), ("work<int>", 4))}


def test_alias_in_c_keeps_the_name_that_perf_shows(tmp_path: Path) -> None:
    alias = 'void allocate(int) __attribute__((alias("__allocate")));\n'
    binary = compile_program(tmp_path / "app", twin("__allocate") + alias + MAIN, *FLAGS,
                             "-fuse-ld=bfd")
    answer = probe_shared_code(binary, "allocate", "__allocate")
    assert ["in___allocate", "allocate"] in answer.stacks


def test_alias_in_cxx_is_taken_for_a_folded_function(tmp_path: Path) -> None:
    """That is all that rustc leaves of one."""
    need_feature("libiberty")
    alias = 'void longer(int) __attribute__((alias("_ZN2ns4keptEi")));'
    binary = compile_program(tmp_path / "app", f"{MAIN} namespace ns {{ {INLINE} void leaf(int n) "
                             f"{{ sink = n; }} void kept(int n) {{ leaf(n); }} {alias} }}",
                             *FLAGS, "-fuse-ld=bfd", compiler="g++")
    answer = probe_shared_code(binary, "_ZN2ns4keptEi", "_ZN2ns6longerEi")
    assert ["ns::leaf", "ns::kept"] in answer.stacks
