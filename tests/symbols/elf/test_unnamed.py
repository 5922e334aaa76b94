"""--split-unnamed: in a stripped file, the unwind tables tell the functions apart."""

import gzip
import json
import random
from pathlib import Path

import pytest
from elf_probe import BASE, PID, ask, build_id_of, functions_of, map_binary, recording_of
from harness import compile_program, folded, pconv, run
from perfdata import CALLCHAIN, DEFAULT, USER, Recording

SIZE = 16


def assemble(folder: Path, count: int, *flags: str, prologue: str = "") -> Path:
    """Functions f0, f1 and so on, and then `bare`, which has no rules. Only `shown` is exported."""
    def function(name: str, body: str) -> str:
        return f".type {name},%function\n.size {name},{SIZE}\n{name}:\n{body}\n"

    with_rules = f".cfi_startproc\n.skip {SIZE}\n.cfi_endproc"
    (folder / "code.s").write_text(
        f"{prologue}\n.text\n.globl shown\n" + function("shown", with_rules)
        + "".join(function(f"f{n}", with_rules) for n in range(count))
        + function("bare", f".skip {SIZE}"))
    return compile_program(folder / "libcode.so", folder / "code.s", "-shared", "-nostdlib",
                           "-Wl,--build-id", *flags)


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize("table", [".eh_frame", ".debug_frame"])
def test_every_byte_counts_for_its_function(tmp_path: Path, table: str, jobs: int) -> None:
    """There are enough addresses for adding up by symbol to set in, and none equals its offset."""
    library = assemble(tmp_path, 200, "-Wl,-Ttext-segment=0x70000",
                       prologue=f".cfi_sections {table}")
    functions = functions_of(library)
    addresses = [start + byte for start, _ in functions.values() for byte in range(SIZE)]
    random.Random(1).shuffle(addresses)
    path = recording_of(library, addresses).write(tmp_path / "perf.data")
    run("strip", "--keep-section=.debug_frame", library)

    labels = ["shown", "[libcode.so]",
              *(f"[libcode.so+{functions[f'f{n}'].address:#x}]" for n in range(200))]
    assert folded(path, "--split-unnamed", "-j", jobs) == {f"app;{label}": SIZE for label in labels}
    assert folded(path, "-j", jobs) == {"app;shown": SIZE, "app;[libcode.so]": 201 * SIZE}


def test_every_output_has_the_same_label(tmp_path: Path) -> None:
    library = assemble(tmp_path, 1)
    start = functions_of(library)["f0"].address
    path = recording_of(library, [start + 3]).write(tmp_path / "perf.data")
    run("strip", library)
    label = f"[libcode.so+{start:#x}]"

    assert ask(path).names == [None]
    assert ask(path, "--split-unnamed").names == [label]
    assert label.encode() in gzip.decompress(pconv("to-pprof", "--split-unnamed", path).stdout)
    assert label.encode() in pconv("to-html", path).stdout
    assert folded(path, path, "--split-unnamed") == {f"app;{label}": 2}
    assert folded(path, "--split-unnamed", "--addrs") == {f"app;{label[:-1]} <{start + 3:x}>]": 1}
    info = json.loads(pconv("info", "--json", "--split-unnamed", path).stdout)
    assert [function["name"] for function in info["hottest_functions"]] == [label]
    assert info["unnamed_samples"] == 1


def test_call_at_the_end_of_a_function_stays_in_it(tmp_path: Path) -> None:
    library = assemble(tmp_path, 2)
    caller, callee = (functions_of(library)[name].address for name in ("f0", "f1"))
    data = Recording()
    data.event(sample_type=DEFAULT | CALLCHAIN)
    data.comm(PID, "app")
    map_binary(data, library, build_id=build_id_of(library))
    data.sample(BASE + callee, callchain=[USER, BASE + callee, BASE + caller + SIZE], pid=PID)
    run("strip", library)
    assert folded(data.write(tmp_path / "perf.data"), "--split-unnamed") == {
        f"app;[libcode.so+{caller:#x}];[libcode.so+{callee:#x}]": 1}
