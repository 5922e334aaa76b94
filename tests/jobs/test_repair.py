"""repair writes a whole file that perf opens, with just the samples that salvaging gives."""

import json
from pathlib import Path

import perfdata as p
import pytest
from harness import CORPUS, folded, json_lines, need_tool, pconv, run
from reading import numbered, patched, periods, sample_spans, stored, up_to


def repaired(folder: Path, contents: bytes) -> tuple[Path, str]:
    output = folder / "repaired.data"
    done = pconv("repair", stored(folder, contents), "-o", output)
    report = json.loads(pconv("check", "--json", output).stdout)
    assert report["findings"] == [] and not report["checksums"]
    return output, done.stderr.decode()


def perf_periods(path: Path) -> list[int]:
    need_tool("perf")
    return list(map(int, run("perf", "script", "-i", path, "-F", "period", "-G").stdout.split()))


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("pipe", [False, True])
def test_cut_and_damaged(tmp_path: Path, big_endian: bool, pipe: bool) -> None:
    data = numbered(big_endian=big_endian)
    contents = data.pipe() if pipe else data.file()
    spans = sample_spans(data)
    damaged = patched(contents, spans[2].start + 6, bytes(2))[: spans[10].end - 1]
    output, messages = repaired(tmp_path, damaged)
    assert f"from byte {spans[2].start}" in messages and "wrote 9 samples" in messages
    assert periods(output) == perf_periods(output) == [1, 2, *up_to(10)[3:]]


@pytest.mark.parametrize("name", ["zstd", "pipe", "threads", "dwarf", "group"])
def test_whole_recordings_keep_their_stacks(tmp_path: Path, name: str) -> None:
    original, output = CORPUS / "recordings" / f"perf-{name}.data", tmp_path / "repaired.data"
    pconv("repair", original, "-o", output)
    symfs = ["--symfs", CORPUS / "symfs"]
    assert folded(*symfs, output) == folded(*symfs, original) != {}
    assert perf_periods(output) == perf_periods(original)


def test_what_perf_would_refuse(tmp_path: Path) -> None:
    data = numbered(attr_size=200)
    for kind in [*range(50, 60), 200]:
        data.record(kind, bytes(8))
    data.compress(kind=83)
    output, messages = repaired(tmp_path, data.file())
    assert "left out records that perf can't open: 1 of type 50" in messages
    assert perf_periods(output) == up_to(20)


def test_killed_recording_of_a_tracepoint(tmp_path: Path) -> None:
    data = p.Recording()
    data.event("sched:sched_switch", p.DEFAULT | p.RAW | p.CPU, type=2, config=316)
    data.sample(period=1, raw=bytes(60))
    assert perf_periods(repaired(tmp_path, data.file(finished=False))[0]) == [1]


def test_deferred_chains_are_joined_whatever_their_order(tmp_path: Path) -> None:
    data = numbered(0)
    data.deferred_callchain(5, [0x1100, 0x1200], pid=7, time=3001)
    data.sample(pid=7, time=3000, callchain=[p.KERNEL, 2**64 - 2**31, p.USER_DEFERRED, 5])
    data.finished_round()
    output, messages = repaired(tmp_path, data.file())
    assert "joined 1 samples" in messages
    assert json_lines("to-json", "--lines", output) == json_lines(
        "to-json", "--lines", data.write(tmp_path / "original"))
    assert perf_periods(output) == [1]


def test_deferred_chains_are_cut_only_at_the_kernels_buffer(tmp_path: Path) -> None:
    """Its 4 KiB hold 510 frames, or 1,022 of 32 bits. The usual limit of 127 does not apply."""
    data = p.Recording()
    data.event("cycles", p.DEFAULT | p.CALLCHAIN, flags=p.FLAG_SAMPLE_ID_ALL | 3 << 38)
    depths = [126, 127, 128, 509, 510, 511, 1022]
    for depth in depths:
        data.sample(pid=7, period=depth, callchain=[p.USER_DEFERRED, depth])
        data.deferred_callchain(depth, [0x1100] * depth, pid=7)
    original = data.write(tmp_path / "original")
    output = repaired(tmp_path, data.file())[0]
    expected = {":7" + ";[truncated]" * (depth in (510, 1022)) + ";[unknown]" * depth: depth
                for depth in depths}
    assert folded(original) == folded(output) == expected
    assert b"deferred user frames" in pconv("to-folded", original).stderr

    assert perf_periods(output) == depths
    for command in ["script"], ["report", "--header-only"], ["evlist", "-v"]:
        assert run("perf", *command, "-i", output).stderr == b""
    flags = json_lines("to-json", "--records", output)[0]["events"][0]["attr"]["flags"]
    assert flags == ["sample_id_all"]


def test_standard_output(tmp_path: Path) -> None:
    contents = numbered().file(finished=False)
    assert pconv("repair", "-", "-o", "-", input=contents).stdout == (
        repaired(tmp_path, contents)[0].read_bytes())


def test_refusals_leave_no_file(tmp_path: Path) -> None:
    path = stored(tmp_path, numbered().file()[:120])
    pconv("repair", path, status=2)
    pconv("repair", path, "-o", path, status=2)
    assert b"nothing is left" in pconv("repair", path, "-o", tmp_path / "out", status=4).stderr
    pconv("repair", "-", "-o", tmp_path / "out", input=b"text", status=3)
    assert list(tmp_path.iterdir()) == [path]
