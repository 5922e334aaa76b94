"""Stored names that are built here, by the layouts in docs/file-format.md."""

import struct
from pathlib import Path
from typing import Any

import pytest

import perfdata as pd
from harness import folded, json_lines, parse_folded, pconv
from stored_names import MODULE, NAMED, TEXT, Log, as_record, as_section, entry

BUILD_ID = bytes(range(1, 21))
BASE = 0x400000
KERNEL_TEXT = 0xFFFFFFFF81000000

each_layout = pytest.mark.parametrize("is_pipe", [False, True], ids=["file", "pipe"])


def start(**options: Any) -> pd.Recording:
    data = pd.Recording(**options)
    data.event("cycles", pd.DEFAULT | pd.CALLCHAIN)
    data.comm(1, "app")
    data.mmap2(1, BASE, 0x1000, "/absent/app", 0x2000, build_id=BUILD_ID)
    return data


def sample(data: pd.Recording, *addresses: int, **where: Any) -> None:
    data.sample(ip=addresses[0], callchain=[pd.USER, *addresses], **where)


def usual_log() -> Log:
    log = Log()
    app = log.module("/absent/app", BUILD_ID)
    log.named(app, 0x2010, ("inner", "a.h", 3), ("leaf", "a.c", 9))
    log.named(app, 0x211F, ("main", "a.c", 20))  # one byte before the return address
    return log


def write(folder: Path, log: bytes, is_pipe: bool, data: pd.Recording | None = None,
          chains: list[list[int]] | None = None) -> Path:
    data = data or start()
    for at in range(0, len(log) if is_pipe else 0, 37):  # pieces end inside entries
        data.record(65, as_record(log[at : at + 37], at))
    for chain in [[BASE + 0x10, BASE + 0x120]] if chains is None else chains:
        sample(data, *chain)
    path = folder / "perf.data"
    path.write_bytes(data.pipe() if is_pipe else data.file() + as_section(log))
    return path


@each_layout
@pytest.mark.parametrize("big_endian", [False, True])
def test_frames_need_no_file(tmp_path: Path, is_pipe: bool, big_endian: bool) -> None:
    path = write(tmp_path, usual_log().data, is_pipe, start(big_endian=big_endian))
    done = pconv("to-folded", path)
    assert (done.stdout, done.stderr) == (b"app;main;leaf;inner 1\n", b"")
    assert folded("--no-inline", "--symfs", tmp_path, path) == {"app;main;leaf": 1}
    text = pconv("to-json", "--lines", path).stdout
    assert all(part in text for part in (b'"inner"', b"a.h", b"a.c"))


@each_layout
def test_another_build_of_the_file_has_its_own_names(tmp_path: Path, is_pipe: bool) -> None:
    data = start()
    data.mmap2(1, 2 * BASE, 0x1000, "/absent/app", 0x2000, build_id=bytes(20 * [7]))
    path = write(tmp_path, usual_log().data, is_pipe, data, [[BASE + 0x10], [2 * BASE + 0x10]])
    done = pconv("to-folded", path)
    assert parse_folded(done.stdout) == {"app;leaf;inner": 1, "app;[app]": 1}
    assert b"/absent/app" in done.stderr


@each_layout
def test_generated_code_is_named_by_its_time(tmp_path: Path, is_pipe: bool) -> None:
    log, data = Log(), start()
    data.mmap2(1, 0x900000, 0x1000, "//anon", time=1)
    code = log.module("/tmp/perf-1.map")
    log.named(code, 0x900010, ("second", None, 0), since=2000)
    log.named(code, 0x900010, ("first", None, 0), since=1000)
    if is_pipe:
        data.record(65, as_record(log.data, 0))
    for time in 1500, 2000, 2500:
        sample(data, 0x900010, time=time)
    path = write(tmp_path, b"" if is_pipe else log.data, is_pipe, data, [])
    assert folded("--symfs", tmp_path, path) == {"app;first": 1, "app;second": 2}


def test_the_kernel_needs_no_list_of_symbols(tmp_path: Path) -> None:
    log, data = Log(), start()
    data.mmap(-1, KERNEL_TEXT, 1 << 24, "[kernel.kallsyms]_text", KERNEL_TEXT,
              misc=pd.MODE_KERNEL)
    log.named(log.module("[kernel.kallsyms]"), KERNEL_TEXT + 64, ("schedule", None, 0))
    data.sample(ip=KERNEL_TEXT + 64, callchain=[pd.KERNEL, KERNEL_TEXT + 64], misc=pd.MODE_KERNEL)
    done = pconv("to-folded", write(tmp_path, log.data, False, data, []))
    assert (done.stdout, done.stderr) == (b"app;schedule 1\n", b"")


def test_an_unnamed_address_keeps_its_function(tmp_path: Path) -> None:
    log = Log()
    log.unnamed(log.module("/absent/app", BUILD_ID), 0x2010, function=0x2008, is_stripped=True)
    path = write(tmp_path, log.data, False, chains=[[BASE + 0x10]])
    assert folded(path) == {"app;[app]": 1}
    [stack] = folded("--split-unnamed", path)
    assert "0x2008" in stack
    assert b"stripped" in pconv("to-folded", path).stderr


def test_names_stay_text(tmp_path: Path) -> None:
    log = Log()
    log.named(log.module("/absent/app", BUILD_ID), 0x2010, ('a;b\n"\x1b', None, 0))
    path = write(tmp_path, log.data, False, chains=[[BASE + 0x10]])
    [stack] = folded(path)
    assert stack.count(";") == 1 and stack.isprintable()
    assert json_lines("to-json", "--lines", path)[0]["callchain"][0]["symbol"] == 'a;b\n"\x1b'


@each_layout
def test_entries_of_a_later_writer_are_skipped(tmp_path: Path, is_pipe: bool) -> None:
    path = write(tmp_path, entry(99, b"new") + usual_log().data, is_pipe)
    assert folded(path) == {"app;main;leaf;inner": 1}


def test_a_later_version_is_left_out_with_a_word(tmp_path: Path) -> None:
    data = start()
    sample(data, BASE + 0x10)
    (tmp_path / "perf.data").write_bytes(data.file() + as_section(usual_log().data, version=2))
    assert folded(tmp_path / "perf.data") == {"app;[app]": 1}
    done = pconv("check", tmp_path / "perf.data")
    assert b"of a later version" in done.stdout + done.stderr


@each_layout
@pytest.mark.parametrize("damage, cause", [
    (entry(TEXT, b"leaf"), "text repeats an earlier one"),
    (entry(TEXT, b"a\0b"), "text holds a NUL"),
    (entry(MODULE, bytes(45) + struct.pack("<I", 99)), "path is no earlier text"),
    (entry(NAMED, struct.pack("<IQQIII", 5, 0, 0, 1, 0, 0)), "module is no earlier one"),
    (entry(NAMED, struct.pack("<IQQIII", 0, 0, 0, 0, 0, 0)), "function is no earlier text"),
    (entry(NAMED, bytes(20)), "function"),
    (entry(TEXT, b"whole")[:-1], "the last entry is cut short"),
])
def test_damage_is_refused_and_can_be_salvaged(tmp_path: Path, is_pipe: bool, damage: bytes,
                                               cause: str) -> None:
    log = usual_log().data
    path = write(tmp_path, log + damage, is_pipe)
    for command in "check", "to-folded":
        said = pconv(command, path, status=3).stderr.decode()
        assert f"stored names are damaged at their byte {len(log)}: {cause}" in said
    salvaged = pconv("to-folded", "--salvage", path, status=None)
    assert salvaged.stdout == b"app;main;leaf;inner 1\n"


def test_a_lost_piece_costs_only_the_names_after_it(tmp_path: Path) -> None:
    log, data = Log(), start()
    app = log.module("/absent/app", BUILD_ID)
    for number, name in enumerate(["early", "lost", "late"]):
        position = len(log.data) if number else 0
        log.named(app, 0x2000 + number, (name, None, 0))
        if name != "lost":
            data.record(65, as_record(log.data[position:], position))
        sample(data, BASE + number)
    path = data.write(tmp_path / "perf.data", pipe=True)
    assert b"the next piece is missing" in pconv("check", path, status=3).stderr
    assert folded("--salvage", path, status=None) == {"app;early": 1, "app;[app]": 2}


@each_layout
@pytest.mark.parametrize("command", ["repair", "pack"])
def test_copies_keep_the_names(tmp_path: Path, is_pipe: bool, command: str) -> None:
    pconv(command, write(tmp_path, usual_log().data, is_pipe), "-o", tmp_path / "copy")
    assert folded(tmp_path / "copy") == {"app;main;leaf;inner": 1}
