"""What perf describes only after the samples, with --tail-synthesize, still names them all."""

import gzip
import subprocess
from pathlib import Path

import perf_script
import perfdata as p
import pytest
from harness import (FRAME_POINTERS, ROOT, compile_program, folded, json_lines, need_recording,
                     need_tool, pconv, run)
from reading import numbered, periods, refusal, salvaged, stored, stored_records, up_to

ATTR, THREAD_MAP, FINISHED_INIT = 64, 73, 82


def described_last(pipe: bool, compressed: bool = False, big_endian: bool = False) -> bytes:
    """Ten rounds of a task that ran already. It maps another file before the last two samples."""
    data = p.Recording(big_endian=big_endian)
    data.event("faults")
    cycles = data.event("cycles:u")
    for number in up_to(20):
        if number == 19:
            data.mmap2(7, 0x1000, 0x1000, "/no/such/plugin")
        data.sample(pid=7, ip=0x1010, period=number, event=cycles)
        if number % 2 == 0:
            data.finished_round()
    if compressed:
        data.compress(101)
        data.finished_round()
    data.record(FINISHED_INIT)
    samples = len(data.records)
    data.record(THREAD_MAP, data.words([1, 7, 0, 0]))
    data.comm(7, "app", time=0, id=0)
    data.mmap2(7, 0x1000, 0x1000, "/no/such/app", time=0, id=0)
    if not pipe:
        return data.file()
    usual = data.pipe()
    first, last = data.spans[0].start, data.spans[samples].start
    return usual[:16] + usual[first:last] + usual[16:first] + usual[last:]


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("pipe", [False, True])
def test_every_round_is_named(tmp_path: Path, pipe: bool, compressed: bool,
                              big_endian: bool) -> None:
    contents = described_last(pipe, compressed, big_endian)
    path, repaired = stored(tmp_path, contents), tmp_path / "repaired"
    expected = {"app;[app]": sum(up_to(18)), "app;[plugin]": 19 + 20}
    assert folded(path) == folded("-", input=contents) == expected
    assert folded("-", input=gzip.compress(contents)) == expected
    assert {sample["event"] for sample in json_lines("to-json", "--lines", path)} == {"cycles:u"}
    assert periods(path) == up_to(20)
    pconv("check", path)
    pconv("repair", path, "-o", repaired)
    assert folded(repaired) == expected


def test_records_of_a_file_keep_their_order() -> None:
    records = json_lines("to-json", "--records", "-", input=described_last(pipe=False))
    assert [record["type"] for record in records[-3:]] == ["THREAD_MAP", "COMM", "MMAP2"]


def test_a_pipe_that_is_cut() -> None:
    contents = described_last(pipe=True)
    assert "cut short" in refusal(4, "-", input=contents[:-1])
    assert salvaged("-", input=contents[:-1])[0] == up_to(20)
    tail = next(span.start for span in stored_records(contents) if span.type == ATTR)
    assert "--tail-synthesize" in refusal(3, "-", input=contents[:tail])


def test_events_in_the_midst_of_samples_are_still_an_error() -> None:
    data = numbered()
    contents = data.pipe()
    sample = next(span for span in data.spans if span.type == p.SAMPLE_RECORD)
    early = contents[:16] + contents[sample.start : sample.end] + contents[16:]
    assert "at byte 16: a SAMPLE record comes before" in refusal(3, "-", input=early)


@pytest.mark.parametrize("flags", [[], ["-z"]], ids=["plain", "zstd"])
@pytest.mark.parametrize("pipe", [False, True])
def test_perf_attached_to_a_program(tmp_path: Path, pipe: bool, flags: list[str]) -> None:
    """A small ring makes many rounds. perf itself names the samples only in the repaired copy."""
    need_tool("perf")
    need_recording()
    source = ROOT / "bench" / "workloads" / "known.c"
    program = compile_program(tmp_path / "known", source, "-O2", *FRAME_POINTERS)
    path, repaired = tmp_path / "perf.data", tmp_path / "repaired.data"
    with subprocess.Popen([program, "100000"]) as busy:
        try:
            done = run("perf", "record", "-N", "--tail-synthesize", *flags, "-e", "cpu-clock:u",
                       "-m", "1", "-p", busy.pid, "-o", "-" if pipe else path, "--", "sleep", "1")
        finally:
            busy.kill()
    if pipe:
        path.write_bytes(done.stdout)
    stacks = folded("--no-inline", path)
    assert "known;leaf" in stacks and not any("unknown" in stack for stack in stacks)
    pconv("repair", path, "-o", repaired)
    assert stacks == perf_script.fold(perf_script.read_samples(repaired))
