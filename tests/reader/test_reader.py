"""Every layout and writer is read alike, and what is no recording is called by its name."""

import json
import os
import select
import struct
import subprocess
import threading
from pathlib import Path

import perfdata as p
import pytest
from harness import PCONV, folded, json_lines, pconv
from reading import numbered, patched, periods, refusal, salvaged, sample_spans, stored, up_to


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("compression", [None, 81, 83])
def test_layouts(tmp_path: Path, big_endian: bool, pipe: bool, compression: int | None) -> None:
    data = numbered(big_endian=big_endian)
    if compression:
        data.compress(101, compression)
    path = data.write(tmp_path / "input", pipe)
    assert periods(path) == periods("-", input=path.read_bytes()) == up_to(20)


def test_data_and_features_past_4_gib(tmp_path: Path) -> None:
    contents, gap = bytearray(numbered().file()), 5 << 30
    start, size = struct.unpack_from("<QQ", contents, 40)
    feature_count = int.from_bytes(contents[72:104], "little").bit_count()
    for at in 40, *range(start + size, start + size + 16 * feature_count, 16):
        struct.pack_into("<Q", contents, at, struct.unpack_from("<Q", contents, at)[0] + gap)
    with open(path := tmp_path / "sparse", "wb") as file:
        file.write(contents[:start])
        file.seek(start + gap)
        file.write(contents[start:])
    assert periods(path) == up_to(20)
    assert json.loads(pconv("to-json", path).stdout)["headers"]["hostname"] == "somewhere"


@pytest.mark.parametrize("pipe", [False, True])
def test_records_span_windows(tmp_path: Path, pipe: bool) -> None:
    data = p.Recording()
    data.event("cycles", p.DEFAULT | p.RAW)
    for number in up_to(60):
        data.sample(period=number, raw=bytes(number * 7919 % 65000))
    assert folded(data.write(tmp_path / "plain", pipe)) == {":1;[unknown]": sum(up_to(60))}
    data.compress(65000)
    assert folded(data.write(tmp_path / "zstd", pipe)) == {":1;[unknown]": sum(up_to(60))}


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("options", [{"long_size": 4}, {"attr_size": 64}, {"attr_size": 400}])
def test_other_writers(tmp_path: Path, big_endian: bool, options: dict[str, int]) -> None:
    path = numbered(big_endian=big_endian, **options).write(tmp_path / "input")
    document = json.loads(pconv("to-json", path).stdout)
    assert document["headers"]["hostname"] == "somewhere"
    assert [sample["event"] for sample in document["samples"]] == ["cycles:u"] * 20


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("header_size", [72, 104])
def test_first_version(tmp_path: Path, big_endian: bool, header_size: int) -> None:
    data = numbered(big_endian=big_endian)
    contents = patched(data.file(), 0, b"PERFFILE" + data.words([header_size]))
    assert periods(stored(tmp_path, contents)) == up_to(20)


def test_old_files_name_events_in_a_section(tmp_path: Path) -> None:
    data = p.Recording()
    data.event(None, type=2, config=77)
    data.sample()
    contents = data.file()
    contents = patched(contents, 56, data.words([len(contents), 72]))
    path = stored(tmp_path, contents + data.pack("Q64s", 77, b"sched:switch"))
    assert json_lines("to-json", "--lines", path)[0]["event"] == "sched:switch"


def test_attrs_may_follow_the_data(tmp_path: Path) -> None:
    data = numbered()
    contents = data.file()
    moved = patched(contents, 24, data.words([len(contents)])) + contents[112 : 112 + 144]
    assert periods(stored(tmp_path, moved)) == up_to(20)
    assert "cut short" in refusal(4, stored(tmp_path, moved[:-1]))
    pconv("to-folded", "--salvage", stored(tmp_path, moved[:-1]), status=4)


@pytest.mark.parametrize("name", ["cycles", None])
def test_finished_file_without_records(tmp_path: Path, name: str | None) -> None:
    data = p.Recording()
    data.event(name)
    assert folded(data.write(tmp_path / "input")) == {}


@pytest.mark.parametrize("pipe", [False, True])
def test_payloads_and_unknown_types_are_stepped_over(tmp_path: Path, pipe: bool) -> None:
    data = numbered(1)
    decoy = data.records[-1]
    data.record(71, data.pack("3Q4I", len(decoy), 0, 0, 0, 7, 0, 0), payload=decoy)
    for kind in (0, 50, 200, 0x12345678):
        data.record(kind, decoy)
    data.sample(period=2)
    assert periods(data.write(tmp_path / "input", pipe)) == [1, 2]


def large_simpleperf_record(data: p.Recording) -> bytes:
    body = data.pack("I", 70004) + bytes(70004)
    return data.pack("IHH", 32769, (8 + len(body)) >> 16, (8 + len(body)) & 0xFFFF) + body


def test_large_records_of_simpleperf(tmp_path: Path) -> None:
    data = numbered(1)
    large = large_simpleperf_record(data)
    data.records.append(large)
    data.record(32772, large[:60000])
    data.record(32772, large[60000:])
    data.record(32773)
    data.sample(period=2)
    types = [r["type"] for r in json_lines("to-json", "--records", data.write(tmp_path / "input"))]
    assert [name.removeprefix("SIMPLEPERF_") for name in types[-6:]] == [
        "KERNEL_SYMBOL", "SPLIT", "SPLIT", "SPLIT_END", "KERNEL_SYMBOL", "SAMPLE",
    ]


@pytest.mark.parametrize("is_closed", [False, True])
def test_pieces_that_make_no_record(tmp_path: Path, is_closed: bool) -> None:
    data = numbered(1)
    data.record(32772, large_simpleperf_record(data)[:60000])
    if is_closed:
        data.record(32773)
    path = data.write(tmp_path / "input")
    assert "split record" in refusal(3, path)
    assert salvaged(path)[0] == [1]


def threads(path: Path, compress: bool = False) -> Path:
    data = numbered(0)
    parts = []
    for first in range(1, 13):
        part = numbered(0)
        part.records.clear()
        for number in range(first, 21, 12):
            part.sample(pid=7, period=number, time=2000 + number)
        if compress:
            part.compress(50)
        parts.append(part.records)
    return data.write_directory(path, [*parts, []])


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("suffix", ["", "/", "/data"])
def test_directory(tmp_path: Path, compress: bool, suffix: str) -> None:
    path = threads(tmp_path / "run", compress)
    samples = json_lines("to-json", "--lines", f"{path}{suffix}")
    assert [sample["period"] for sample in samples] == up_to(20)


def test_directory_with_a_part_missing_or_truncated(tmp_path: Path) -> None:
    path = threads(tmp_path / "run")
    assert "data.0 is missing" in refusal(4, "-", input=(path / "data").read_bytes())
    (path / "data.11").write_bytes((path / "data.11").read_bytes()[:-1])
    assert "run/data.11: at byte 0" in refusal(4, path)
    (path / "data.10").unlink()
    assert "data.10 is missing" in refusal(4, path)
    os.mkfifo(path / "data.10")
    assert "data.10: it is not a regular file" in refusal(3, path)
    assert sorted(salvaged(path)[0]) == [n for n in up_to(20) if n not in (11, 12)]


def test_directory_of_a_later_version(tmp_path: Path) -> None:
    data = numbered()
    data.features[p.DIR_FORMAT] = data.words([2])
    assert "version 2" in refusal(5, data.write(tmp_path / "data"))


@pytest.mark.parametrize("pipe", [False, True])
def test_fifo(tmp_path: Path, pipe: bool) -> None:
    os.mkfifo(tmp_path / "fifo")
    writer = threading.Thread(target=numbered(3000).write, args=(tmp_path / "fifo", pipe))
    writer.start()
    assert periods(tmp_path / "fifo") == up_to(3000)
    writer.join()


def test_standard_input_is_read_from_where_it_stands(tmp_path: Path) -> None:
    with stored(tmp_path, b"skip" + numbered().file()).open("rb", buffering=0) as file:
        file.seek(4)
        assert periods("-", stdin=file) == up_to(20)


def test_pipe_layout_streams_even_without_blocking(tmp_path: Path) -> None:
    contents = numbered(2000).pipe()
    read_end, write_end = os.pipe()
    os.set_blocking(read_end, False)
    nowhere = os.environ | {"TMPDIR": str(tmp_path / "missing")}
    command = [str(PCONV), "to-json", "--records", "-"]
    with subprocess.Popen(command, stdin=read_end, stdout=subprocess.PIPE, env=nowhere) as child:
        os.close(read_end)
        with open(write_end, "wb") as stream:
            stream.write(contents)
            stream.flush()
            assert child.stdout and select.select([child.stdout], [], [], 60)[0]
        assert child.stdout.read().count(b'"SAMPLE"') == 2000
    assert child.returncode == 0


def test_no_place_to_spool(tmp_path: Path) -> None:
    nowhere = os.environ | {"TMPDIR": str(tmp_path / "missing")}
    assert "TMPDIR" in refusal(1, "-", input=numbered().file(), env=nowhere)


def test_standard_input_is_a_terminal() -> None:
    master, terminal = os.openpty()
    assert "terminal" in refusal(2, "-", stdin=terminal)
    os.close(master)
    os.close(terminal)


@pytest.mark.parametrize("contents, likeness", [
    (b"", "empty"),
    (b"\x7fELF\2\1\1" + bytes(99), "an ELF file"),
    (b"app  7 [001] 812.503311:   250000 cpu-clock: \n\t 1149 main+0x9 (/app)\n", "perf script"),
    (b"# ========\n# captured on\n", "perf script"),
    (b"<!DOCTYPE html>\n<html><title>404</title>", "HTML"),
    (b'<?xml version="1.0"?>\n<svg version="1.1">', "SVG"),
    (b'{"linux-perf-json-version": 1}', "JSON"),
    (b"app;main;work 60\napp;main 1\n", "folded stacks"),
    (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS"),
    (b"hello \x1b[2J", 'text, starting "hello \ufffd[2J"'),
    (bytes(1000), "zeros"),
    (bytes(range(256)) * 3, "PERFILE2"),
])
def test_foreign_files(tmp_path: Path, contents: bytes, likeness: str) -> None:
    message = refusal(3, stored(tmp_path, contents))
    assert likeness in message and "--salvage" not in message
    pconv("to-folded", "--salvage", "-", input=contents, status=3)


def test_missing_file_and_plain_directory(tmp_path: Path) -> None:
    assert "perf.data: can't open: No such file" in refusal(1, cwd=tmp_path)
    assert "directory without a file named data" in refusal(3, tmp_path)


@pytest.mark.parametrize("at, value, status, words", [
    (8, 50, 3, "no header has 50 bytes"),
    (16, 0, 3, "slots of 0"),
    (16, 100, 3, "slots of 100"),
    (32, 0, 3, "no event"),
    (40, 8, 3, "overlaps the header"),
    (40, 2**63, 3, "no file can hold"),
    (48, 2**64 - 1, 3, "no file can hold"),
    (48, 2**30, 4, "cut short"),
    (240, 256, 3, "overlaps"),
    (248, 7, 3, "no multiple of 8"),
])
def test_bad_headers(tmp_path: Path, at: int, value: int, status: int, words: str) -> None:
    data = numbered()
    message = refusal(status, stored(tmp_path, patched(data.file(), at, data.words([value]))))
    assert words in message and "at byte" in message


@pytest.mark.parametrize("size", [0, 7, 16, 0xFFF8])
def test_bad_record_sizes(tmp_path: Path, size: int) -> None:
    data = numbered()
    contents = data.file()
    start = sample_spans(data)[5].start
    message = refusal(3, stored(tmp_path, patched(contents, start + 6, data.pack("H", size))))
    assert f"at byte {start}:" in message and "--salvage" in message


@pytest.mark.parametrize("text", [b"[ perf record: Woken up 1 times ]\n", b"ok\n", b"\ndone" * 999])
def test_text_after_a_stream(text: bytes) -> None:
    contents = numbered().pipe()
    message = refusal(3, "-", input=contents + text)
    assert f"at byte {len(contents)}:" in message and text.split()[0].decode() in message
    assert salvaged("-", input=contents + text)[0] == up_to(20)


def test_stream_without_events() -> None:
    assert "before it describes any event" in refusal(4, "-", input=p.Recording().pipe())


def test_compression_inside_compression(tmp_path: Path) -> None:
    data = numbered()
    data.compress()
    data.compress()
    assert "inside another" in refusal(3, data.write(tmp_path / "input"))
