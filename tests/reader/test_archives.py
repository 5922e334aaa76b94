"""Compressed files, archives and packs give what the plain file gives, or say why not."""

import bz2
import gzip
import lzma
import random
import tarfile
import zipfile
from pathlib import Path

import pytest
from harness import CORPUS, need_tool, pconv, run
from reading import numbered, patched, periods, refusal, salvaged, stored, up_to
from wrappers import WRAPPERS, Pipe, tar, zipped, zstd

FILE = numbered().file()


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("name", ["perf-fp.data", "perf-pipe.data"])
def test_same_bytes_as_the_plain_file(tmp_path: Path, wrapper: str, name: str) -> None:
    plain = CORPUS / "recordings" / name
    wrapped = WRAPPERS[wrapper](plain.read_bytes())
    for command in (["to-json"], ["to-json", "--records"]):
        expected = pconv(*command, plain).stdout
        assert pconv(*command, stored(tmp_path, wrapped)).stdout == expected
        assert pconv(*command, "-", input=wrapped).stdout == expected


def test_all_wrappers_at_once() -> None:
    contents = FILE
    for wrap in WRAPPERS.values():
        contents = wrap(contents)
    assert periods("-", input=contents) == up_to(20)


@pytest.mark.parametrize("wrapper", ["gzip", "xz", "bzip2", "zstd"])
def test_streams_in_a_row(wrapper: str) -> None:
    wrap = WRAPPERS[wrapper]
    assert periods("-", input=wrap(FILE[:999]) + wrap(FILE[999:])) == up_to(20)


def test_variants() -> None:
    for contents in (
        gzip.compress(FILE) + bytes(100),
        b"\x50\x2a\x4d\x18\4\0\0\0skip" + zstd(FILE),
        tar({"BZh" + "long/" * 99 + "é": FILE}, tarfile.GNU_FORMAT),
        zipped({"perf.data": FILE}, zipfile.ZIP_STORED),
    ):
        assert periods("-", input=contents) == up_to(20)


@pytest.mark.parametrize("method", ["STORED", "DEFLATED", "BZIP2", "LZMA"])
def test_zip_written_to_a_pipe(tmp_path: Path, method: str) -> None:
    entries = {"run/": b"", "run/noise": random.Random(1).randbytes(300000), "run/perf.data": FILE}
    contents = zipped(entries, getattr(zipfile, "ZIP_" + method), piped=True)
    assert contents[6] & 8
    assert periods(stored(tmp_path, contents)) == periods("-", input=contents) == up_to(20)
    nested = gzip.compress(tar({"inner.zip": contents}))
    assert periods("--member", "inner.zip/run/perf.data", "-", input=nested) == up_to(20)

    for size in len(contents) // 2, len(contents) - 1:
        assert "cut short" in refusal(4, "-", input=contents[:size])
    assert "cut short" in refusal(4, "-", input=gzip.compress(contents)[:-1])
    at = contents.index(b"run/perf.data") + 60
    assert "corrupt" in refusal(3, "-", input=patched(contents, at, bytes([contents[at] ^ 1])))


def test_piped_zip_of_mixed_methods_is_not_called_corrupt() -> None:
    out = Pipe()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("README", b"a profile", zipfile.ZIP_DEFLATED)
        archive.writestr("perf.data", FILE, zipfile.ZIP_BZIP2)
    done = pconv("to-folded", "-", input=out.getvalue(), status=None)
    # A newer libarchive reads it as it comes.
    assert (done.returncode, b"unpack it first" in done.stderr) in [(5, True), (0, False)]


def test_bzip2_zip_from_the_zip_program(tmp_path: Path) -> None:
    need_tool("zip")
    (tmp_path / "run").mkdir()
    stored(tmp_path / "run", FILE)
    for arguments in ["-r", "-", "run"], ["-", "-"]:
        contents = run("zip", "-q", "-Z", "bzip2", *arguments, cwd=tmp_path, input=FILE).stdout
        assert periods("-", input=contents) == up_to(20)


def test_oldest_kind_of_tar(tmp_path: Path) -> None:
    need_tool("tar")
    stored(tmp_path, FILE)
    contents = run("tar", "--format=v7", "-C", tmp_path, "-cf", "-", "input").stdout
    assert periods("-", input=contents) == up_to(20)


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("pipe", [False, True])
def test_truncated_wrapper(wrapper: str, pipe: bool) -> None:
    data = numbered(2000)
    contents = WRAPPERS[wrapper](data.pipe() if pipe else data.file())
    last = len(contents) - (1024 if wrapper == "tar" else 1)
    for size in (len(contents) // 2, last):
        assert "cut short" in refusal(4, "-", input=contents[:size])
    if wrapper != "bzip2":  # it has one block
        kept = salvaged("-", input=contents[: len(contents) // 2])[0]
        assert 100 < len(kept) < 2000 and kept == up_to(len(kept))
        assert salvaged("-", input=contents[:last])[0] == up_to(2000)


@pytest.mark.parametrize("pipe", [False, True])
def test_only_the_checksum_shows_the_change(pipe: bool) -> None:
    plain = numbered().pipe() if pipe else FILE
    for contents in (gzip.compress(plain, 0), gzip.compress(tar({"a": plain}), 0),
                     zipped({"a": plain}, zipfile.ZIP_STORED)):
        changed = contents.replace(b"/no/such/app", b"/no/such/ape")
        assert changed != contents and "corrupt" in refusal(3, "-", input=changed)


@pytest.mark.parametrize("contents", [
    patched(lzma.compress(FILE, preset=0), 100, b"noise"),
    patched(bz2.compress(FILE), 100, b"noise"),
    patched(zstd(FILE), 6, b"\xff\xff\xff"),
    gzip.compress(FILE) + b"more",
    b"BZh" + bytes(range(99)),
    patched(tar({"a": b"", "b": FILE}), 512, b"noise"),
], ids=["xz", "bzip2", "zstd", "gzip", "bzip2 header", "tar"])
def test_corrupt_wrapper(contents: bytes) -> None:
    assert "corrupt" in refusal(3, "-", input=contents)


def test_encrypted_zip() -> None:
    assert "can't unpack" in refusal(5, "-", input=patched(zipped({"a": FILE}), 6, b"\1"))


def test_foreign_inside() -> None:
    assert "ELF" in refusal(3, "-", input=gzip.compress(b"\x7fELF" + bytes(99)))
    assert "empty" in refusal(3, "-", input=bz2.compress(b""))
    assert "holds no recording" in refusal(3, "-", input=tar({"perf.data": b"text"}))


def test_several_recordings(tmp_path: Path) -> None:
    inner = zipped({"é.data.gz": gzip.compress(numbered(3).file())})
    path = stored(tmp_path, tar({"./a.data": FILE, "notes": b"2", "more.zip": inner}))
    message = refusal(2, path)
    assert "\n  a.data\n  more.zip/é.data.gz\n" in message and "--member" in message
    assert periods("--member", "a.data", path) == up_to(20)
    assert periods("--member", "more.zip/é.data.gz", path) == up_to(3)
    assert "no recording named notes" in refusal(2, "--member", "notes", path)
    assert "for archives" in refusal(2, "--member", "a.data", stored(tmp_path, FILE))
    assert "and 10 more" in refusal(2, "-", input=tar({str(n): FILE for n in range(30)}))


def test_later_entry_replaces_an_earlier() -> None:
    appended = tar({"a": FILE})[:-1024] + tar({"a": numbered(3).file()})
    assert periods("-", input=appended) == up_to(3)


def test_broken_neighbour() -> None:
    broken = gzip.compress(random.Random(1).randbytes(100))[:50]
    done = pconv("to-folded", "-", input=tar({"log.gz": broken, "perf.data": FILE}))
    assert done.stdout and b"log.gz" in done.stderr
    assert "log.gz" in refusal(4, "-", input=tar({"log.gz": broken}))


def directory_entries(prefix: str) -> dict[str, bytes]:
    parts = sorted((CORPUS / "recordings" / "perf-threads.data").iterdir(), reverse=True)
    return {prefix + part.name: part.read_bytes() for part in parts}


def test_directory_inside() -> None:
    expected = pconv("to-json", "--records", CORPUS / "recordings" / "perf-threads.data").stdout
    two = tar(directory_entries("a/") | directory_entries("b/"))
    for contents, *flags in (
        (gzip.compress(tar(directory_entries("./"))),),
        (zipped(directory_entries("x/y/")),),
        (two, "--member=b"),
        (two, "--member=./a/"),
        (tar({"pconv-pack": b"1\n"} | directory_entries("perf.data/")),),
    ):
        assert pconv("to-json", "--records", *flags, "-", input=contents).stdout == expected


def test_links_lead_nowhere(tmp_path: Path) -> None:
    for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE):
        link = tarfile.TarInfo()
        link.type, link.linkname = kind, str(stored(tmp_path, FILE))
        assert "holds no recording" in refusal(3, "-", input=tar({"perf.data": link}))


def test_names_are_not_paths(tmp_path: Path) -> None:
    pack = {"pconv-pack": b"1\n", "perf.data": FILE, "../up": FILE, f"{tmp_path}/abs": b"x"}
    (tmp_path / "work").mkdir()
    assert periods("-", input=tar(pack), cwd=tmp_path / "work") == up_to(20)
    assert [path.name for path in tmp_path.rglob("*")] == ["work"]


def test_bad_packs() -> None:
    assert "version" in refusal(5, "-", input=tar({"pconv-pack": b"2\n", "perf.data": FILE}))
    assert "empty" in refusal(3, "-", input=tar({"pconv-pack": b"1\n", "perf.data": b""}))
