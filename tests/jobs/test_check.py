"""check lists each finding with its offset, and tells errors from harmless quirks."""

import json
from pathlib import Path
from typing import Any

import perfdata as p
import pytest
from harness import json_lines, pconv
from reading import numbered, patched, sample_spans, stored


def report(contents: bytes, status: int) -> Any:
    document = json.loads(pconv("check", "--json", "-", input=contents, status=status).stdout)
    assert document["status"] == status and document["ok"] == (status == 0)
    return document


def findings(document: Any) -> list[tuple[str, int | None]]:
    return [(finding["severity"], finding["offset"]) for finding in document["findings"]]


def test_whole_file(tmp_path: Path) -> None:
    done = pconv("check", numbered().write(tmp_path / "a").name, cwd=tmp_path)
    assert (done.stdout, done.stderr) == (b"a: ok: 24 records, 20 samples\n", b"")


def test_goes_on_after_errors() -> None:
    data = numbered(40)
    contents = data.file()
    spans = sample_spans(data)
    contents = patched(contents, spans[3].start + 6, bytes(2))
    contents = patched(contents, spans[20].start + 48, data.words([99]))
    document = report(contents, 3)
    assert findings(document) == [("error", spans[3].start), ("error", spans[20].start)]
    assert "callchain" in document["findings"][1]["message"] and document["samples"] == 38
    text = pconv("check", "-", input=contents, status=3).stdout.decode()
    assert f"at byte {spans[20].start}: error: " in text and "2 errors" in text


def test_quirks_are_notes() -> None:
    data = numbered(1)
    data.features[99] = b"from the future"
    for _ in range(3):
        data.sample(excess=bytes(8))
    data.sample(id=5)
    data.record(200, bytes(8))
    data.record(50)
    data.kernel_record(3, data.pack("ii", 7, 7) + b"odd\0")
    contents = data.file()
    starts = [span.start for span in data.spans[3:]]
    feature_entry = data.spans[-1].end + 32
    expected = [feature_entry, len(contents), starts[0], *starts[3:]]
    document = report(contents + b"stale", 0)
    assert sorted(findings(document)) == sorted(("note", offset) for offset in expected)


def test_attr_smaller_than_its_slot() -> None:
    data = numbered()
    assert findings(report(patched(data.file(), 116, data.pack("I", 96)), 0)) == [("note", 112)]


def test_id_of_two_events() -> None:
    data = numbered()
    data.event("other", ids=[100])
    assert "both list the id 100" in report(data.file(), 0)["findings"][0]["message"]


def test_overlapping_features() -> None:
    data = numbered()
    data.string_feature(p.OSRELEASE, "6.1")
    contents = data.file()
    table = data.spans[-1].end
    twins = patched(contents, table + 16, contents[table : table + 16])
    assert "overlaps the osrelease" in report(twins, 3)["findings"][0]["message"]
    in_data = patched(contents, table, data.words([data.spans[2].start]))
    assert "overlaps the data section" in report(in_data, 3)["findings"][0]["message"]


def test_one_cut_is_one_finding() -> None:
    data = numbered()
    contents = data.file()
    for size in (data.spans[5].start + 3, data.spans[-1].end + 3, data.spans[-1].end + 40):
        assert findings(report(contents[:size], 4)) == [("error", size)]


def test_long_lists_are_counted() -> None:
    data = numbered(0)
    for _ in range(1200):
        data.record(p.SAMPLE_RECORD, bytes(8))
    document = report(data.file(), 3)
    assert (document["errors"], len(document["findings"])) == (1200, 1000)
    assert b"and 200 more" in pconv("check", "-", input=data.file(), status=3).stdout


def test_several_files(tmp_path: Path) -> None:
    contents = numbered().file()
    paths = [stored(tmp_path, contents, "a"), stored(tmp_path, contents[:-1], "b"), tmp_path / "c"]
    verdicts = [line["verdict"] for line in json_lines("check", "--json", *paths, status=4)]
    assert verdicts == ["ok", "truncated", "unreadable"]


@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("held", [0, 1])
def test_weak_groups_that_perf_broke_up(tmp_path: Path, pipe: bool, held: int) -> None:
    data = numbered()
    entries = (data.string("kept") + data.pack("II", 0, 1)) * held
    data.features[17] = data.pack("I", 2) + entries + bytes(4 * pipe)
    path = data.write(tmp_path / "input", pipe)
    pconv("check", path)
    groups = json.loads(pconv("info", "--json", path).stdout)["features"]["group_desc"]
    assert groups == [{"name": "kept", "leader": 0, "members": 1}] * held

    for section in (data.pack("I", 1 << 31) + entries, data.pack("I", 2) + entries + b"A" * 8):
        data.features[17] = section
        assert b"group_desc" in pconv("check", data.write(path, pipe), status=3).stdout
