"""A pack converts as its recording did where it was made, wherever it goes."""

import gzip
import io
import shutil
import tarfile
from pathlib import Path

import pytest

from harness import CORPUS, need_tool, pconv, run

RECORDINGS = CORPUS / "recordings"
SYMFS = ["--symfs", CORPUS / "symfs"]


def entries(pack: Path) -> dict[str, bytes]:
    need_tool("zstd")
    with tarfile.open(fileobj=io.BytesIO(run("zstd", "-dc", pack).stdout)) as archive:
        files = {member.name: archive.extractfile(member) for member in archive}
        return {name: file.read() for name, file in files.items() if file}


@pytest.mark.parametrize("name", ["fp", "dwarf", "cxx", "pipe", "zstd", "threads", "processes"])
def test_converts_the_same_without_its_binaries(name: str, tmp_path: Path) -> None:
    recording, pack = RECORDINGS / f"perf-{name}.data", tmp_path / "run.tar.zst"
    root = shutil.copytree(CORPUS / "symfs", tmp_path / "root")
    commands = ["to-folded", "to-json", "to-pprof"]
    before = [pconv(command, "--symfs", root, recording).stdout for command in commands]
    assert before[0] != pconv("to-folded", recording).stdout

    pconv("pack", "--symfs", root, recording, "-o", pack)
    shutil.rmtree(root)
    assert [pconv(command, pack).stdout for command in commands] == before
    pconv("check", pack)


def test_holds_the_recording_and_only_the_binaries_it_needs(tmp_path: Path) -> None:
    recording = RECORDINGS / "perf-cxx.data"
    pconv("pack", *SYMFS, recording, "-o", tmp_path / "pack")
    found = entries(tmp_path / "pack")
    assert list(found.items())[:2] == [
        ("pconv-pack", b"1\n"), ("perf.data", recording.read_bytes())
    ]
    binaries = (CORPUS / "symfs" / "opt" / "demo").iterdir()
    assert [path.name for path in binaries if path.read_bytes() in found.values()] == ["shapes"]


def test_a_directory_keeps_its_files(tmp_path: Path) -> None:
    recording = RECORDINGS / "perf-threads.data"
    pconv("pack", recording, "-o", tmp_path / "pack")
    found = entries(tmp_path / "pack")
    for part in recording.iterdir():
        assert found[f"perf.data/{part.name}"] == part.read_bytes()


@pytest.mark.parametrize("name", ["fp", "pipe"])
def test_bytes_depend_on_content_alone(name: str) -> None:
    recording = RECORDINGS / f"perf-{name}.data"
    pack = pconv("pack", *SYMFS, recording, "-o", "-").stdout
    for wrapped in recording.read_bytes(), gzip.compress(recording.read_bytes()):
        assert pconv("pack", *SYMFS, "-", "-o", "-", input=wrapped).stdout == pack
    assert pconv("pack", "-", "-o", "-", input=pack).stdout == pack


def test_warns_of_missing_binaries(tmp_path: Path) -> None:
    done = pconv("pack", RECORDINGS / "perf-cxx.data", "-o", tmp_path / "pack")
    assert b"warning" in done.stderr and b"shapes" in done.stderr


def test_a_cut_recording_needs_salvage(tmp_path: Path) -> None:
    cut, pack = tmp_path / "cut.data", tmp_path / "pack"
    cut.write_bytes((RECORDINGS / "perf-pipe.data").read_bytes()[:-13])
    pconv("pack", *SYMFS, cut, "-o", pack, status=4)
    assert not pack.exists()
    pconv("pack", "--salvage", *SYMFS, cut, "-o", pack)
    pconv("to-folded", pack, status=4)
    expected = pconv("to-folded", "--salvage", *SYMFS, cut).stdout
    assert pconv("to-folded", "--salvage", pack).stdout == expected


def test_failures_have_their_status() -> None:
    recording = RECORDINGS / "perf-fp.data"
    assert b"-o" in pconv("pack", recording, status=2).stderr
    with open("/dev/full", "wb") as full:
        assert b"No space" in pconv("pack", recording, "-o", "-", stdout=full, status=1).stderr
