"""The project's own recordings give what `perf script` found in them (see corpus/make)."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from harness import CORPUS, ROOT, folded, json_lines, need_feature, parse_folded, pconv

RECORDINGS = sorted((CORPUS / "recordings").iterdir())
SYNTHETIC = sorted((CORPUS / "synthetic").glob("*.data"))
NEEDS = {"dwarf": "libdw", "cxx": "libiberty"}
PRIVATE = re.compile(rb"/(home|root|tmp|var|mnt|srv|work)/")

each_recording = pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.name)


def expected(recording: Path, suffix: str) -> bytes:
    return (CORPUS / "expected" / (recording.name.split(".")[0] + suffix)).read_bytes()


def symbol_options(recording: Path, empty: Path) -> list[object]:
    """A pack brings its own binaries, and stored names need none."""
    is_complete = ".tar" in recording.suffixes or "names" in recording.name
    return ["--symfs", empty if is_complete else CORPUS / "symfs", "--no-inline"]


def from_main_down(stacks: dict[str, int]) -> dict[str, int]:
    """Without the C library's unwind rules, what lies above main is unknown to both tools."""
    return {stack.partition(";main;")[2]: stacks[stack] for stack in stacks if ";main;" in stack}


def test_every_writer_and_layout_is_there() -> None:
    names = {recording.name.split(".")[0] for recording in RECORDINGS}
    assert names == {path.stem for path in (CORPUS / "expected").iterdir()}
    assert {f"perf-{kind}" for kind in ("fp", "dwarf", "zstd", "pipe", "threads", "stat")} <= names
    kinds = "auto", "fp", "zstd", "pipe", "pack", "names", "names-pipe"
    assert {f"pconv-{kind}" for kind in kinds} <= names
    kinds = "plain", "zstd", "dwarf", "switches", "pipe"
    assert {f"perf-{kind}-v{version}" for kind in kinds for version in ("6_12", "7_2")} <= names
    assert "perf-deferred-v7_2" in names


@pytest.mark.parametrize("kind, record", [
    ("deferred", "CALLCHAIN_DEFERRED"), ("switches", "SWITCH"), ("zstd", "COMPRESSED"),
])
def test_recordings_hold_what_their_names_say(kind: str, record: str) -> None:
    for recording in (path for path in RECORDINGS if kind in path.name):
        lines = json_lines("to-json", "--records", recording)
        assert any(line["type"].startswith(record) for line in lines), recording


@each_recording
def test_host_and_paths_are_the_demos(recording: Path) -> None:
    """Unlike a search of the bytes, this sees into compressed records."""
    text = pconv("to-json", "--records", recording).stdout
    assert not PRIVATE.search(text)
    assert json.loads(pconv("to-json", recording).stdout)["headers"]["hostname"] == "demo"


def test_the_files_of_a_run(tmp_path: Path) -> None:
    files = sorted((CORPUS / "run").glob("*.data"), reverse=True)
    pconv("check", *files)
    lines = [line for file in files for line in json_lines("to-json", "--records", file)]
    parts = [line["run"] for line in lines if "run" in line]
    assert len(parts) == len(files) > 1 and len({part["id"] for part in parts}) == 1
    assert not PRIVATE.search(json.dumps(lines).encode())
    got = parse_folded(pconv("to-folded", "--symfs", tmp_path, "--no-inline", *files).stdout)
    want = parse_folded((CORPUS / "run" / "all.folded").read_bytes())
    assert from_main_down(got) == from_main_down(want) != {}
    assert sum(got.values()) == sum(want.values())


@each_recording
def test_check_accepts(recording: Path) -> None:
    pconv("check", recording)


@each_recording
def test_folded_stacks(recording: Path, tmp_path: Path) -> None:
    need_feature(*(NEEDS[kind] for kind in NEEDS if kind in recording.name))
    got = pconv("to-folded", *symbol_options(recording, tmp_path), recording).stdout
    want = expected(recording, ".folded")
    if "dwarf" in recording.name:
        assert from_main_down(parse_folded(got)) == from_main_down(parse_folded(want))
        assert sum(parse_folded(got).values()) == sum(parse_folded(want).values())
    else:
        assert got.decode() == want.decode()


@each_recording
def test_samples(recording: Path, tmp_path: Path) -> None:
    def row(sample: Any) -> str:
        keys = "event", "comm", "pid", "tid", "timestamp", "period"
        return "\t".join(str(sample[key]) for key in keys)

    options = [*symbol_options(recording, tmp_path), recording]
    samples = json_lines("to-json", "--lines", *options)
    assert list(map(row, samples)) == expected(recording, ".samples").decode().splitlines()
    assert json.loads(pconv("to-json", *options).stdout)["samples"] == samples


def test_the_recording_of_waits() -> None:
    recording = CORPUS / "waits" / "pconv-wall.data"
    lines = recording.with_suffix(".samples").read_text().splitlines()
    theirs = [line.split("\t") for line in lines]
    options = ["--symfs", CORPUS / "symfs", recording]
    waits = json_lines("to-json", "--lines", "-e", "offcpu-time", *options)
    assert sorted((s["tid"], s["timestamp"], s["period"]) for s in waits) == sorted(
        tuple(map(int, row[3:])) for row in theirs if row[0] == "offcpu-time")
    assert {"[blocked]", "[preempted]"} == {wait["callchain"][0]["symbol"] for wait in waits}
    assert sum(folded(*options).values()) == sum(int(row[5]) for row in theirs)


@pytest.mark.parametrize("name", ["perf-fp", "perf-pipe", "perf-zstd", "perf-processes"])
def test_standard_input(name: str) -> None:
    recording = CORPUS / "recordings" / f"{name}.data"
    got = folded("--symfs", CORPUS / "symfs", "--no-inline", "-", input=recording.read_bytes())
    assert got == parse_folded(expected(recording, ".folded"))


def leaves(value: Any) -> Iterator[str]:
    """The keys, numbers and words in a JSON value, with addresses in decimal."""
    if isinstance(value, (dict, list)):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield str(int(value, 16) if re.fullmatch("0x[0-9a-f]+", str(value)) else value)


@pytest.mark.parametrize("recording", SYNTHETIC, ids=lambda path: path.name)
def test_synthetic_records_keep_every_value(recording: Path) -> None:
    pconv("check", recording)
    records = iter(json_lines("to-json", "--records", recording))
    script = recording.with_name(recording.name.split("-")[0] + ".records")
    for kind, *values in map(str.split, script.read_text().splitlines()):
        record = next((record for record in records if record["type"] == kind), None)
        assert record, f"{kind} is missing or out of order"
        assert not set(values) - set(leaves(record)), record


def test_synthetic_recordings_hold_every_record_type() -> None:
    table = re.findall(r"^\tX\(\w+, (\w+),", (ROOT / "format" / "record.h").read_text(), re.M)
    scripts = "".join(path.read_text() for path in (CORPUS / "synthetic").glob("*.records"))
    assert {line.split()[0] for line in scripts.splitlines()} == {*table, "UNKNOWN"}


def test_files_name_no_private_path() -> None:
    for folder in "recordings", "symfs", "waits":
        for path in (CORPUS / folder).rglob("*"):
            assert path.is_dir() or not PRIVATE.search(path.read_bytes()), path
