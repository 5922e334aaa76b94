"""An input past a limit ends with status 5, within 512 MB of memory."""

import bz2
import gzip
import lzma
import os
import zlib
from pathlib import Path

import perfdata as p
import pytest
from harness import PCONV, is_sanitized, run
from reading import numbered, patched, periods, refusal, stored, up_to
from wrappers import WRAPPERS, tar, zstd

FILE = numbered().file()


def expect_limit(path: Path, words: str) -> None:
    cap = "" if is_sanitized() else "ulimit -v 524288 && "
    done = run("sh", "-c", cap + 'exec "$@"', "sh", PCONV, "to-folded", "--salvage", path, status=5)
    assert words in done.stderr.decode() and "limit" in done.stderr.decode()


def repeated_blocks(byte: bytes, count: int) -> bytes:
    """zstd blocks that each expand from 4 bytes to 128 KB."""
    return ((1 << 17 << 3 | 2).to_bytes(3, "little") + byte) * count


def test_bomb_in_a_wrapper(tmp_path: Path) -> None:
    bomb = zstd(tar({"a": FILE}))[:-3] + repeated_blocks(b"\0", 1 << 18) + b"\1\0\0"
    expect_limit(stored(tmp_path, bomb), "expands")


def test_bomb_in_gzip(tmp_path: Path) -> None:
    bomb = gzip.compress(tar({"a": FILE})) + gzip.compress(bytes(1 << 22)) * 1000
    expect_limit(stored(tmp_path, bomb), "expands")


def test_bomb_in_compressed_records(tmp_path: Path) -> None:
    data = numbered(0)
    filler = data.pack("IHH", 200, 0, 0xFFF8)
    blocks = (len(filler) << 3).to_bytes(3, "little") + filler
    blocks += (0xFFF0 << 3 | 2).to_bytes(3, "little") + b"\0"
    data.wrap_compressed(p.zstd_blocks(b"") + blocks * (1 << 17), 65000)
    expect_limit(data.write(tmp_path / "input"), "expands")


def test_zstd_windows(tmp_path: Path) -> None:
    assert periods("-", input=zstd(FILE, window_log=27)) == up_to(20)
    expect_limit(stored(tmp_path, zstd(FILE, window_log=31)), "window")
    expect_limit(stored(tmp_path, zstd(zstd(zstd(FILE, 27), 27), 27)), "window")
    data = numbered(0)
    data.wrap_compressed(zstd(data.records[0], window_log=30))
    expect_limit(data.write(tmp_path / "input"), "window")


def test_xz_dictionary(tmp_path: Path) -> None:
    contents = lzma.compress(FILE, preset=0)
    block_header = contents[12:16] + bytes([38]) + contents[17:20]  # 2 GB
    changed = patched(contents, 12, block_header + zlib.crc32(block_header).to_bytes(4, "little"))
    expect_limit(stored(tmp_path, changed), "window")


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_nesting(tmp_path: Path, wrapper: str) -> None:
    contents = FILE
    for _ in range(8):
        contents = WRAPPERS[wrapper](contents)
    assert periods("-", input=contents) == up_to(20)
    expect_limit(stored(tmp_path, WRAPPERS[wrapper](contents)), "nested")


def test_nesting_past_what_libarchive_takes(tmp_path: Path) -> None:
    contents = FILE
    for _ in range(30):
        contents = bz2.compress(contents, 1)
    expect_limit(stored(tmp_path, contents), "nested")


def test_entries(tmp_path: Path) -> None:
    thousand = gzip.compress(tar({"a": b""})[:512] * 1000, 1)
    expect_limit(stored(tmp_path, thousand * 101 + gzip.compress(tar({"b": FILE}))), "entries")


def test_events(tmp_path: Path) -> None:
    data = numbered()
    path = stored(tmp_path, patched(FILE, 32, data.words([144 * 100_000])))
    os.truncate(path, 1 << 30)
    expect_limit(path, "events")


def test_feature(tmp_path: Path) -> None:
    data = numbered()
    contents = data.file()
    path = stored(tmp_path, patched(contents, data.spans[-1].end + 8, data.words([1 << 30])))
    os.truncate(path, 1 << 31)
    expect_limit(path, "feature section")


def test_record(tmp_path: Path) -> None:
    data = numbered()
    data.record(66, data.pack("II", 1 << 31, 0))
    expect_limit(data.write(tmp_path / "input", pipe=True), "record")


def test_aux_trace_of_any_size_is_skipped(tmp_path: Path) -> None:
    data = numbered(1)
    data.record(71, data.pack("3Q4I", 65 << 20, 0, 0, 0, 7, 0, 0))
    path = data.write(tmp_path / "input", pipe=True)
    assert "AUX trace" in refusal(4, path)
    data.sample(period=2)
    os.truncate(path, path.stat().st_size + (65 << 20))
    with path.open("ab") as file:
        file.write(data.records[-1])
    assert periods(path) == [1, 2]
