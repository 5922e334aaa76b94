"""perf opens what pconv writes, and what perf rewrites is not taken for damaged."""

import json
from pathlib import Path

import pytest

from harness import json_lines, need_recording, need_tool, pconv, run
from perfdata import Recording
from reading import stored_records

BUSY = ["sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done"]


def record(path: Path, *flags: str, pipe: bool = False) -> Path:
    need_tool("perf")
    need_recording()
    command = ["record", "-e", "cpu-clock", "--call-graph", "fp", *flags, "-o"]
    if pipe:
        path.write_bytes(pconv(*command, "-", "--", *BUSY).stdout)
    else:
        pconv(*command, path, "--", *BUSY)
    return path


def sample_count(path: Path) -> int:
    return sum(line["type"] == "SAMPLE" for line in json_lines("to-json", "--records", path))


@pytest.mark.parametrize("pipe", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize("flags", [[], ["-z"]], ids=["plain", "zstd"])
def test_perf_reads_every_sample(flags: list[str], pipe: bool, tmp_path: Path) -> None:
    path = record(tmp_path / "perf.data", *flags, pipe=pipe)
    done = run("perf", "script", "-G", "-F", "event", "-i", path)
    assert done.stderr == run("perf", "report", "--header-only", "-i", path).stderr == b""
    lines = done.stdout.splitlines()
    assert len(lines) == sample_count(path) > 0
    if not pipe:
        run("perf", "data", "convert", "-i", path, "--to-json", tmp_path / "out.json")
        assert len(json.loads((tmp_path / "out.json").read_text())["samples"]) == len(lines)


@pytest.mark.parametrize("pipe", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize("flags", [[], ["-b"]], ids=["copy", "build-ids"])
def test_perf_inject_leaves_no_false_alarm(flags: list[str], pipe: bool, tmp_path: Path) -> None:
    path, injected = record(tmp_path / "perf.data", pipe=pipe), tmp_path / "injected.data"
    inject = ["perf", "--buildid-dir", tmp_path / "cache", "inject", *flags]
    if pipe:
        injected.write_bytes(run(*inject, input=path.read_bytes()).stdout)
    else:
        run(*inject, "-i", path, "-o", injected)
    pconv("check", injected)
    assert sample_count(injected) == sample_count(path)


def test_samply_reads_every_sample(tmp_path: Path) -> None:
    need_tool("samply")
    path, profile = record(tmp_path / "perf.data"), tmp_path / "profile.json"
    done = run("samply", "import", "--save-only", "-o", profile, path)
    threads = json.loads(profile.read_text())["threads"]
    assert sum(thread["samples"]["length"] for thread in threads) == sample_count(path) > 0
    assert b"EVENT_TYPE" not in done.stdout + done.stderr


def test_round_ends_are_bare(tmp_path: Path) -> None:
    """samply takes FINISHED_ROUND to have no body, and finds no samples if it has one."""
    lines = json_lines("to-json", "--records", record(tmp_path / "perf.data"))
    ends = [pair for pair in zip(lines, lines[1:]) if pair[0]["type"] == "FINISHED_ROUND"]
    assert ends and all("payload" not in end and "checksum" in mark for end, mark in ends)


def test_perf_opens_tracepoints_whose_formats_were_lost(tmp_path: Path) -> None:
    need_tool("perf")
    recording = Recording()
    recording.event("sched:sched_switch", type=2, config=300)
    recording.sample()
    repaired = tmp_path / "whole.data"
    pconv("repair", "-", "-o", repaired, input=recording.file(finished=False))
    assert len(run("perf", "script", "-F", "tid", "-i", repaired).stdout.splitlines()) == 1


@pytest.mark.parametrize("pipe", [False, True], ids=["file", "pipe"])
def test_nothing_that_a_new_perf_warns_of(pipe: bool, tmp_path: Path) -> None:
    """perf 7.2 wants the 72 bytes of an event type in full, and no empty feature that it knows."""
    path = record(tmp_path / "perf.data", pipe=pipe)
    found = list(stored_records(path.read_bytes()))
    assert min(end - start for kind, start, end in found if kind == 65) == 80
    feature_sizes = [end - start - 16 for kind, start, end in found if kind == 80]
    assert bool(feature_sizes) == pipe and all(feature_sizes)
    assert json.loads(pconv("check", "--json", path).stdout)["checksums"]
