"""--salvage gives every whole record of a damaged recording, and none that was never there."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import perfdata as p
import pytest
from harness import folded, json_lines, need_recording, need_tool, pconv, run
from reading import numbered, patched, refusal, salvaged, sample_spans, stored, up_to


@pytest.mark.parametrize("pipe", [False, True])
def test_truncated(tmp_path: Path, pipe: bool) -> None:
    data = numbered()
    contents = data.pipe() if pipe else data.file()
    tenth = sample_spans(data)[9]
    for size in (3, 20, 150, tenth.start + 1, tenth.end - 1, tenth.end + 9, len(contents) - 1):
        path = stored(tmp_path, contents[:size])
        assert "--salvage" in refusal(4, path)
        count = sum(span.end <= size for span in sample_spans(data))
        assert salvaged(path)[0] == up_to(count)
        assert sum(folded("--salvage", path).values()) == sum(up_to(count))


def test_records_inside_a_truncated_sample_stay_there() -> None:
    data = p.Recording()
    data.event("cycles", p.DEFAULT | p.RAW)
    data.sample(period=1)
    data.sample(period=2, raw=bytes(4) + data.records[0] * 9)
    assert salvaged("-", input=data.pipe()[:-48])[0] == [1]


def test_unfinished(tmp_path: Path) -> None:
    path = stored(tmp_path, numbered().file(finished=False))
    assert "unfinished" in refusal(4, path)
    assert salvaged(path)[0] == up_to(20)


@pytest.mark.parametrize("big_endian", [False, True])
def test_killed_just_before_the_header_was_written(big_endian: bool) -> None:
    contents = patched(numbered(big_endian=big_endian).file(), 48, bytes(8))
    assert "unfinished" in refusal(4, "-", input=contents)
    assert salvaged("-", input=contents)[0] == up_to(20)


@pytest.mark.parametrize("flags", [[], ["-z"], ["--threads"]])
def test_killed_perf(tmp_path: Path, flags: list[str]) -> None:
    need_tool("perf")
    need_recording()
    path = tmp_path / "killed.data"
    command = ["perf", "record", "--no-buildid-cache", "-e", "cpu-clock:u", "-m", "1", *flags, "-o",
               str(path), "--", "sh", "-c", "while :; do :; done"]

    def stay_on_one_cpu() -> None:
        """Else the name could be left in a ring that never fills."""
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    with subprocess.Popen(command, start_new_session=True, preexec_fn=stay_on_one_cpu) as perf:
        try:
            deadline = time.monotonic() + 60
            while time.monotonic() < deadline and perf.poll() is None:
                time.sleep(0.05)
                if b'"SAMPLE"' in pconv("to-json", "--records", "--salvage", path,
                                        status=None).stdout:
                    break
        finally:
            os.killpg(perf.pid, signal.SIGKILL)
    assert "unfinished" in refusal(4, path)
    assert any(stack.startswith("sh;") for stack in folded("--salvage", path))


@pytest.mark.parametrize("kind", [81, 83])
def test_truncated_zstd_stream(tmp_path: Path, kind: int) -> None:
    need_tool("zstd")
    data = numbered(5000)
    plain, data.records = data.records, []
    stream = run("zstd", "-c", input=b"".join(plain)).stdout
    data.wrap_compressed(stream, 65000, kind)
    contents = data.file()
    path = stored(tmp_path, contents[: data.spans[-1].end - 100])
    refusal(4, path)
    whole_blocks = sum(map(len, plain)) >> 17 << 17
    ends = [0]
    for record in plain:
        ends.append(ends[-1] + len(record))
    count = sum(end <= whole_blocks and r[0] == p.SAMPLE_RECORD for r, end in zip(plain, ends[1:]))
    assert salvaged(path)[0] == up_to(count)


def test_stream_truncated_between_compressed_records() -> None:
    data = numbered()
    data.compress()
    data.records.pop()
    assert "inside its compressed records" in refusal(4, "-", input=data.pipe())


def test_finished_file_whose_last_block_is_incomplete(tmp_path: Path) -> None:
    data = numbered()
    plain, data.records = b"".join(data.records), []
    data.wrap_compressed(p.zstd_blocks(plain) + b"\x24\x03\x00" + bytes(10))
    assert b"last compressed block" in pconv("to-folded", data.write(tmp_path / "input")).stderr


def test_damaged_zstd_stream_resumes_only_with_a_new_frame(tmp_path: Path) -> None:
    data = numbered(40)
    first, second = b"".join(data.records[:24]), b"".join(data.records[24:])
    data.records = []
    data.wrap_compressed(patched(p.zstd_blocks(first, 500), 6 + 503, b"\xff\xff\xff"), 300)
    data.wrap_compressed(p.zstd_blocks(second))
    path = data.write(tmp_path / "input")
    assert "zstd" in refusal(3, path)
    kept, warning = salvaged(path)
    assert kept == up_to(4) + up_to(40)[20:] and "build on damaged data" in warning


def noise(size: int) -> bytes:
    return random.Random(size).randbytes(size)


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("fill", [bytes(999), b"\xff" * 999, b"A" * 999, noise(999)],
                         ids=["zeros", "ones", "letters", "noise"])
@pytest.mark.parametrize("into", [0, 16, 48])
def test_stretch_in_the_middle(tmp_path: Path, big_endian: bool, fill: bytes, into: int) -> None:
    data = numbered(40, big_endian=big_endian)
    contents = data.file()
    first, after = sample_spans(data)[10].start, sample_spans(data)[20].start
    path = stored(tmp_path, patched(contents, first + into, fill[: after - first - into - 30]))
    refusal(3, path)
    kept, warning = salvaged(path)
    assert kept == up_to(10) + up_to(40)[20:]
    assert f"from byte {first} up to {after}" in warning


def test_bytes_missing_or_added_in_a_stream() -> None:
    data = numbered(40)
    contents = data.pipe()
    start = sample_spans(data)[10].start
    assert salvaged("-", input=contents[:start] + noise(13) + contents[start:])[0] == up_to(40)
    spliced = contents[: start + 40] + contents[start + 48 :]
    assert salvaged("-", input=spliced)[0] == up_to(10) + up_to(40)[11:]


@pytest.mark.parametrize("size", [0, 24, 200, 0xFFFF])
@pytest.mark.parametrize("pipe", [False, True])
def test_wrong_size_costs_one_record(size: int, pipe: bool) -> None:
    data = numbered()
    contents = data.pipe() if pipe else data.file()
    changed = patched(contents, sample_spans(data)[10].start + 6, data.pack("H", size))
    assert salvaged("-", input=changed)[0] == up_to(10) + up_to(20)[11:]


@pytest.mark.parametrize("words", [[40000 << 32 | 40000], [48 << 48 | 71, 2**64 - 1, 0, 0, 0, 0]],
                         ids=["a pid and tid", "an impossible payload"])
def test_garbage_is_no_large_record(words: list[int]) -> None:
    data = numbered()
    data.records.insert(2, data.words(words))
    assert "garbage" in refusal(3, "-", input=data.pipe())
    assert salvaged("-", input=data.pipe())[0] == up_to(20)


def test_bad_records_among_good_ones() -> None:
    data = numbered(0)
    data.event("other")
    for number in up_to(20):
        data.sample(period=number, id=100 if number % 2 else 999)
    kept, warning = salvaged("-", input=data.file())
    assert kept == up_to(20)[::2] and "and 4 more" in warning


@pytest.mark.parametrize("pipe", [False, True])
def test_damaged_feature_is_dropped_alone(tmp_path: Path, pipe: bool) -> None:
    data = numbered()
    data.features[p.HOSTNAME] = data.pack("I", 9999) + b"short"
    path = data.write(tmp_path / "input", pipe)
    assert "hostname" in refusal(3, path)
    assert {s["event"] for s in json_lines("to-json", "--lines", "--salvage", path)} == {"cycles:u"}


def test_whole_recording_gives_no_warning(tmp_path: Path) -> None:
    assert pconv("to-json", "--records", "--salvage", "-", input=numbered().file()).stderr == b""
