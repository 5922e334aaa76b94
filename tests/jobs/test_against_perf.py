"""pconv and perf read the same recordings, and agree on every sample and frame.

The workloads are recorded briefly. With PCONV_RECORDINGS=FOLDER, the full-length fp.data and
build.data that bench/run made there are compared instead, which takes some minutes.
"""

import functools
import json
import os
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pytest

import perf_script
from harness import (
    FRAME_POINTERS, PCONV, PERF_ROOMY, ROOT, compile_program, folded, need_feature, need_tool,
    pconv, perf_record, run,
)
from reports import report

WORKLOADS = ROOT / "bench" / "workloads"
ACCESS = [] if os.geteuid() == 0 else ["--user-callchains"]
SAMPLING = ["-e", "cpu-clock", "-F", 3997, "-g", *ACCESS, *PERF_ROOMY]
PAGE = 4096
LONGEST_PLT_ENTRY = 16


@pytest.fixture(scope="module")
def stacks_recording(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("stacks")
    flags = ["-std=c++17", "-O0", "-pthread", *FRAME_POINTERS]
    program = compile_program(folder / "stacks", WORKLOADS / "stacks.cpp", *flags, compiler="g++")
    return perf_record(folder / "fp.data", *SAMPLING, "--", program, 0.3)


@pytest.fixture(scope="module")
def build_recording(tmp_path_factory: pytest.TempPathFactory) -> Path:
    need_tool("make", "gcc")
    folder = tmp_path_factory.mktemp("build")
    (folder / "unit.c").symlink_to(WORKLOADS / "unit.c")
    units = "1.o", "2.o"
    (folder / "Makefile").write_text("1.o 2.o: unit.c\n\tgcc -O2 -DSEED=$* -c $< -o $@\n")
    return perf_record(folder / "build.data", *SAMPLING, "make", "-sj2", *units, cwd=folder)


@pytest.fixture(params=["fp", "build"])
def recording(request: pytest.FixtureRequest) -> Path:
    need_tool("perf", "nm", "objdump")
    need_feature("libiberty")
    if folder := os.environ.get("PCONV_RECORDINGS"):
        return Path(folder, f"{request.param}.data")
    fixture = {"fp": "stacks_recording", "build": "build_recording"}[request.param]
    return Path(request.getfixturevalue(fixture))


def stream_samples(recording: Path) -> Iterator[Any]:
    command = [PCONV, "to-json", "--lines", "--no-inline", "--quiet", recording]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield from map(json.loads, process.stdout)
    assert process.returncode == 0


def remove_cut_mark(sample: Any) -> list[str]:
    """perf has no mark for a chain that reached the kernel's limit."""
    if not sample["callchain"][-1].get("truncated"):
        return []
    mark = sample["callchain"].pop()
    assert len(sample["callchain"]) >= 127
    return [mark["symbol"]]


def as_perf_frame(frame: Any) -> perf_script.Frame:
    return perf_script.Frame(int(frame["ip"], 16), frame.get("symbol"), 0, frame.get("dso"))


def symbol_listing(module: str) -> bytes:
    """Lines of address, type and name, from the module and from its separate debug file."""
    if module == "[kernel.kallsyms]":
        return Path("/proc/kallsyms").read_bytes()
    notes = run("readelf", "-n", module, status=None).stdout.decode()
    debug_files = [
        f"/usr/lib/debug/.build-id/{head}/{rest}.debug"
        for head, rest in re.findall(r"Build ID: (\w\w)(\w+)", notes)
    ]
    symbols = run("nm", module, *debug_files, status=None).stdout
    return symbols + run("nm", "--dynamic", module, status=None).stdout


@functools.cache
def addresses_by_name(module: str) -> dict[str, set[str]]:
    """By both spellings of a C++ name: perf 6.1 drops parameter lists, and 6.12 keeps them."""
    addresses = defaultdict(set)
    symbols = symbol_listing(module)
    for flags in [], ["--no-params"]:
        listing = run("c++filt", "--no-verbose", *flags, input=symbols).stdout.decode()
        for address, name in re.findall(r"^([0-9a-f]+) \w ([^@\t\n]+)", listing, re.M):
            addresses[name].add(address)
    return addresses


@functools.cache
def plt_entries(module: str) -> list[tuple[int, str]]:
    """Where each starts in the file, and its name."""
    sections = [f"--section={name}" for name in (".plt", ".plt.got", ".plt.sec")]
    listing = run("objdump", "-dF", *sections, module).stdout
    listing = run("c++filt", "--no-params", "--no-verbose", input=listing).stdout
    labels = re.findall(r"^\w+ <(.*)> \(File Offset: (\w+)\):", listing.decode(), re.M)
    return [(int(offset, 16), name) for name, offset in labels]


@functools.cache
def function_ends(module: str) -> set[tuple[str, int]]:
    """Each function's name, and the place in a page at which it ends."""
    symbols = b"".join(run("nm", "-S", *flags, module, status=None).stdout
                       for flags in ([], ["--dynamic"]))
    listing = run("c++filt", "--no-verbose", "--no-params", input=symbols).stdout.decode()
    return {(name, (int(start, 16) + int(size, 16)) % PAGE)
            for start, size, name in re.findall(r"^(\w+) (\w\w+) \w ([^@\n]+)", listing, re.M)}


def is_same_function(theirs: perf_script.Frame, name: str | None, is_return: bool) -> bool:
    """Names differ only where a function has several, or where perf is known to be off."""
    if name == theirs.symbol:
        return True
    if is_return and theirs.symbol and not theirs.offset:
        return True  # the call is in what comes before the function that perf names
    if is_return and not theirs.symbol and theirs.module and theirs.module.startswith("/"):
        if (name, theirs.address % PAGE) in function_ends(theirs.module):
            return True  # the same, where what follows has no name
    if theirs.symbol == ".plt" and not name:
        return True  # perf 6.12 gives the section's name to the code before its first entry
    if name and name.endswith("@plt") and theirs.module:
        # perf misnames entries that are out of order. objdump has no name for those of ifuncs.
        # perf 6.1 prints offsets in the file and 6.12 addresses: only the place in a page is sure.
        labels = [label for start, label in plt_entries(theirs.module)
                  if (theirs.address - start) % PAGE < LONGEST_PLT_ENTRY]
        return name in labels or any(label.startswith("*ABS*") for label in labels)
    if theirs.module == "[vdso]" and not theirs.symbol:
        return True  # perf reads the vdso only from its build-id cache, which the tests leave alone
    if not name or not theirs.symbol or not theirs.module:
        return False
    addresses = addresses_by_name(theirs.module)
    return bool(addresses[name.split("@")[0]] & addresses[theirs.symbol.split("@")[0]])


def test_every_sample_and_frame(recording: Path) -> None:
    stacks: Counter[str] = Counter()
    differences: Counter[tuple[object, ...]] = Counter()
    samples = dropped = stale = 0
    pairs = zip_longest(perf_script.read_samples(recording), stream_samples(recording))
    for theirs, ours in pairs:
        assert theirs and ours, "the numbers of samples differ"
        samples += 1
        keys = "event", "comm", "pid", "tid", "timestamp", "period"
        assert tuple(ours[key] for key in keys) == theirs[:6]
        mark = remove_cut_mark(ours)
        if not theirs.frames:
            # perf drops a whole chain that holds a stray word resembling a context marker.
            dropped += 1
            theirs.frames.extend(map(as_perf_frame, ours["callchain"]))
        assert len(ours["callchain"]) == len(theirs.frames), (ours, theirs)

        labels = []
        for depth, (frame, our_frame) in enumerate(zip(theirs.frames, ours["callchain"])):
            name = our_frame.get("symbol")
            if depth and frame.module and "dso" not in our_frame:
                # A stray word points into a mapping that exec removed, and that perf keeps.
                stale += 1
                frame = as_perf_frame(our_frame)
            if not is_same_function(frame, name, depth > 0):
                differences[frame.module, frame.symbol, name] += 1
            label = as_perf_frame(our_frame).label
            stale += label != frame._replace(symbol=name).label  # unnamed, and in another module
            labels.append(label)
        stacks[perf_script.fold_stack(theirs.comm, labels + mark)] += theirs.period

    assert len(stacks) > 20
    assert dropped < samples / 50
    assert stale < samples / 200
    assert not differences, "\n".join(map(str, differences.most_common(20)))
    got = folded("--no-inline", recording)
    assert sum(got.values()) == sum(stacks.values())
    assert got == stacks


def assert_contains(ours: Any, theirs: Any, where: str) -> None:
    """Every key of perf's is there, with the same type and value. Names have their own test."""
    assert type(ours) is type(theirs), where
    if where.endswith(".callchain") and not theirs:
        return  # dropped by perf
    if isinstance(theirs, dict):
        for key in theirs.keys() - ({"symbol"} - ours.keys()):
            assert key in ours, f"{where}.{key}: {theirs}"
            assert_contains(ours[key], theirs[key], f"{where}.{key}")
    elif isinstance(theirs, list):
        assert len(ours) == len(theirs), where
        for index, pair in enumerate(zip(ours, theirs)):
            assert_contains(*pair, f"{where}[{index}]")
    elif not where.endswith((".symbol", ".captured-on")):
        assert ours == theirs, where


def test_json_is_a_superset_of_perfs(stacks_recording: Path, tmp_path: Path) -> None:
    run("perf", "data", "convert", "-i", stacks_recording, "--to-json", tmp_path / "perf.json")
    theirs = json.loads((tmp_path / "perf.json").read_bytes())
    ours = json.loads(pconv("to-json", "--no-inline", stacks_recording).stdout)
    assert len(theirs["samples"]) > 100
    for sample in ours["samples"]:
        remove_cut_mark(sample)
    assert_contains(ours, theirs, "")
    assert sum("symbol" in sample["callchain"][0] for sample in ours["samples"]) > 100
    assert all({"event", "period"} <= sample.keys() for sample in ours["samples"])


def perfs_report(recording: Path, keys: str) -> list[list[str]]:
    text = run("perf", "report", "-i", recording, "--stdio", "--no-children", "--no-inline", "-g",
               "none", "-t", "\1", "-F", f"period,{keys}").stdout.decode()
    return [[field.strip() for field in line.split("\1")] for line in text.splitlines()
            if "\1" in line and not line.startswith("#")]


def test_report_agrees_with_perfs(recording: Path) -> None:
    def own_weights(*flags: str) -> Counter[str]:
        rows = report(recording, "--no-inline", *flags)
        return +Counter({name: own for name, (own, _) in rows.items()})

    modules: Counter[str] = Counter()
    for period, module in perfs_report(recording, "dso"):
        modules[module] += int(period)
    assert own_weights("--by", "module") == modules

    # test_every_sample_and_frame() looks into the names that differ: aliases, and those of PLTs.
    functions: Counter[str] = Counter()
    for period, symbol in perfs_report(recording, "sym"):
        functions[symbol[len("[.] "):]] += int(period)
    ours = own_weights()
    shared = {name for name in ours.keys() & functions.keys() if not name.endswith("@plt")}
    assert len(shared) > 10
    assert {name: ours[name] for name in shared} == {name: functions[name] for name in shared}
    assert ours.total() == functions.total()
