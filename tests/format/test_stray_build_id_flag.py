"""The build-id flag that a kernel leaves on the MMAP2 records of a recorder that did not ask."""

import hashlib
from pathlib import Path
from typing import Any

import pytest

import perfdata as pd
from harness import CORPUS, folded, json_lines, need_tool, pconv, run

MMAP2, HAS_BUILD_ID, ASKS_FOR_BUILD_IDS = 10, 1 << 14, 1 << 34
# SCSI, NVMe, device mapper, virtio, loop, RAID, and the nameless device of btrfs and overlays.
DEVICES = [(8, 1), (8, 242), (259, 2), (253, 0), (254, 16), (7, 300), (9, 127), (0, 4000)]


def mappings(path: Path) -> list[Any]:
    return [each for each in json_lines("to-json", "--records", path) if each["type"] == "MMAP2"]


@pytest.mark.parametrize("big_endian", [False, True])
def test_a_device_is_told_from_a_build_id(tmp_path: Path, big_endian: bool) -> None:
    data = pd.Recording(big_endian=big_endian)
    data.event()
    files = [(*device, 77, generation) for device in DEVICES for generation in (0, 0x9E3779B9)]
    for major, minor, inode, generation in files:
        data.mmap2(7, 0x1000, 0x1000, "/app", misc=pd.MODE_USER | HAS_BUILD_ID,
                   device=(major, minor), inode=inode, generation=generation)
    ids = [hashlib.sha1(bytes([n])).digest()[:size] for n in range(100) for size in (8, 16, 20)]
    ids += [bytes(19) + b"\1", bytes(15) + b"\1", b"\x12\x34"]
    for build_id in ids:  # as perf inject adds them, and pconv on an old kernel
        data.mmap2(7, 0x1000, 0x1000, "/app", build_id=build_id)

    found = mappings(data.write(tmp_path / "a.data"))
    assert all(each["misc"] & HAS_BUILD_ID for each in found)
    assert [(each["maj"], each["min"], each["ino"], each["ino_generation"])
            for each in found[:len(files)]] == files
    assert [each["build_id"] for each in found[len(files):]] == [each.hex() for each in ids]


def test_an_event_that_asks_for_build_ids_is_believed(tmp_path: Path) -> None:
    data = pd.Recording()
    data.event(flags=pd.FLAG_SAMPLE_ID_ALL | ASKS_FOR_BUILD_IDS)
    data.mmap2(7, 0x1000, 0x1000, "/app", build_id=bytes.fromhex("0100000002000000"))
    assert mappings(data.write(tmp_path / "a.data"))[0]["build_id"] == "0100000002000000"


def with_stray_flags(original: Path, copy: Path) -> Path:
    def number(at: int, size: int) -> int:
        return int.from_bytes(contents[at:at + size], "little")

    contents = bytearray(original.read_bytes())
    at, end = number(40, 8), number(40, 8) + number(48, 8)
    while at < end:
        if number(at, 4) == MMAP2 and number(at + 48, 8):  # it has an inode
            contents[at + 5] |= HAS_BUILD_ID >> 8
        at += number(at + 6, 2)
    assert contents != original.read_bytes()
    copy.write_bytes(contents)
    return copy


def test_the_stacks_are_the_same_and_repair_mends_them_for_perf(tmp_path: Path) -> None:
    original, symfs = CORPUS / "recordings" / "perf-cxx.data", ["--symfs", CORPUS / "symfs"]
    flagged, repaired = with_stray_flags(original, tmp_path / "a.data"), tmp_path / "b.data"
    assert folded(*symfs, flagged) == folded(*symfs, original)
    pconv("repair", flagged, "-o", repaired)
    assert mappings(repaired) == mappings(original)
    need_tool("perf")
    before, after = (run("perf", "script", "--no-inline", "--show-mmap-events", *symfs, "-i", path)
                     for path in (original, repaired))
    assert before.stdout == after.stdout
