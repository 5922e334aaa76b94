"""What each release wrote, and this pconv, still opens whole, and its checksums are still verified.

tests/jobs/test_corpus.py compares the samples and stacks of the same files with perf's.
"""

import json
from pathlib import Path

import pytest
from harness import CORPUS, json_lines, pconv
from reading import patched, periods, refusal, salvaged, stored_records

BY_PCONV = sorted((CORPUS / "recordings").glob("pconv-*"))
RECORDINGS = [path for path in BY_PCONV if path.suffix == ".data"]
SAMPLE, EVENT_TYPE, COMPRESSED = 9, 65, 81


def flipped(contents: bytes, at: int) -> bytes:
    return patched(contents, at, bytes([contents[at] ^ 1]))


def test_the_first_release_left_each_kind_of_file() -> None:
    names = {path.name.split(".")[0] for path in BY_PCONV}
    assert {f"pconv-{kind}-v0_1" for kind in ("auto", "fp", "zstd", "pipe", "pack")} <= names
    for path in (CORPUS / "recordings").glob("pconv-*-v0_1.data"):
        contents = path.read_bytes()
        marks = [contents[start:end] for kind, start, end in stored_records(contents)
                 if kind == EVENT_TYPE]
        assert marks[-1][8:15] == b"pconv\0\1" and {len(mark) for mark in marks} == {32}


@pytest.mark.parametrize("path", BY_PCONV, ids=lambda path: path.name)
def test_opens_whole_and_verified(path: Path) -> None:
    report = json.loads(pconv("check", "--json", path).stdout)
    samples = CORPUS / "expected" / (path.name.split(".")[0] + ".samples")
    assert report["checksums"] and report["findings"] == []
    assert report["samples"] == len(samples.read_text().splitlines())
    marks = [line for line in json_lines("to-json", "--records", path)
             if line["type"] == "EVENT_TYPE" and "names" not in line]
    assert marks and all("checksum" in mark for mark in marks)


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.name)
def test_a_changed_byte_fails_a_checksum(path: Path) -> None:
    contents = path.read_bytes()
    ends = {kind: end for kind, _, end in stored_records(contents)}
    in_samples = ends.get(SAMPLE) or ends[COMPRESSED]
    for at in in_samples - 8, ends[EVENT_TYPE] - 1, contents.index(b"x86_64\0"):
        done = pconv("check", "-", input=flipped(contents, at), status=3)
        assert b"checksum mismatch" in done.stdout


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.name)
def test_a_cut_between_rounds_shows(path: Path) -> None:
    contents = path.read_bytes()
    ends = [end for kind, _, end in stored_records(contents) if kind == EVENT_TYPE]
    refusal(4, "-", input=contents[: ends[-2]])


@pytest.mark.parametrize("name", ["fp", "pipe", "fp-v0_1", "pipe-v0_1"])
def test_salvage_finds_the_mark_after_a_bad_header(name: str) -> None:
    contents = (CORPUS / "recordings" / f"pconv-{name}.data").read_bytes()
    samples = [span for span in stored_records(contents) if span.type == SAMPLE]
    damaged = patched(contents, samples[5].start + 6, bytes(2))
    assert len(salvaged("-", input=damaged)[0]) == len(periods("-", input=contents)) - 1
