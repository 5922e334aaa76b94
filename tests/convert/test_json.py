"""The samples of to-json, and info."""

import json
import os
from pathlib import Path

import jsonschema
import pytest

import perfdata as pd
from harness import CORPUS, ROOT, json_lines, pconv
from jit_names import NamedRecording

SCHEMAS = {path.name: json.loads(path.read_text()) for path in ROOT.glob("docs/schema/*.json")}
SCHEMA = SCHEMAS["samples.json"]
RECORDINGS = sorted(CORPUS.rglob("*.data"))


def test_a_document_holds_the_headers_and_the_samples(tmp_path: Path) -> None:
    data = NamedRecording('é"\\\x01')
    data.string_feature(pd.HOSTNAME, b"host\xff")
    data.features[pd.CLOCK_DATA] = data.pack("IIQQ", 1, 1, 1706691900 * 10**9, 5)
    data.mmap2(7, 0x1000, 0x1000, "/missing/lib.so")
    leaf = data.address("leaf")
    data.sample(pid=7, tid=7, cpu=3, time=2**60, period=9, callchain=[pd.USER, leaf, 0x1010, 0x77])
    arguments = ["--label", "run=1", *data.save(tmp_path)]
    document = json.loads(pconv("to-json", *arguments).stdout)

    jsonschema.validate(document, SCHEMA)
    assert document["headers"]["hostname"] == "host\ufffd"
    assert document["headers"]["captured-on"] == "2024-01-31T09:05:00Z"
    assert document["headers"]["labels"] == {"run": "1"}
    sample = {
        "timestamp": 2**60, "pid": 7, "tid": 7, "cpu": 3, "comm": 'é"\\\x01', "event": "cycles",
        "period": 9,
        "callchain": [
            {"ip": hex(leaf), "symbol": "leaf", "dso": "perf-7.map"},
            {"ip": "0x1010", "dso": "lib.so"},
            {"ip": "0x77"},
        ],
    }
    assert document["samples"] == [sample]
    assert json_lines("to-json", "--lines", *arguments) == [sample | {"labels": {"run": "1"}}]


def test_a_document_without_samples_or_features(tmp_path: Path) -> None:
    data = pd.Recording()
    data.event(None)
    document = json.loads(pconv("to-json", data.write(tmp_path / "perf.data")).stdout)
    jsonschema.validate(document, SCHEMA)
    assert document["samples"] == []
    assert document["headers"]["captured-on"] == "1970-01-01T00:00:00Z"


def test_several_recordings_make_one_document(tmp_path: Path) -> None:
    paths = []
    for pid in 5, 6:
        data = pd.Recording()
        data.mmap2(pid, 0x1000, 0x1000, f"/missing/{pid}")
        data.sample(pid=pid)
        paths.append(data.write(tmp_path / f"{pid}.data"))
    samples = json.loads(pconv("to-json", *paths).stdout)["samples"]
    assert [(s["pid"], s["callchain"][0]["dso"]) for s in samples] == [(5, "5"), (6, "6")]


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.name)
def test_the_schema_describes_the_corpus(recording: Path) -> None:
    document = json.loads(pconv("to-json", "--symfs", CORPUS / "symfs", recording).stdout)
    del document["samples"][20:]
    jsonschema.validate(document, SCHEMA)


def test_the_schema_describes_a_line() -> None:
    file, pointer = SCHEMAS["lines.json"]["$ref"].split("#")
    schema = {"$ref": f"#{pointer}", "$defs": SCHEMAS[file]["$defs"]}
    recording = CORPUS / "recordings" / "perf-cxx.data"
    line = json_lines("to-json", "--lines", "--symfs", CORPUS / "symfs", recording)[0]
    jsonschema.validate(line, schema)
    hidden = json_lines("to-json", "--lines", "--hide", ".", recording)[0]
    assert hidden["callchain"] == []
    jsonschema.validate(hidden, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(line | {"callchain": [{}]}, schema)


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.name)
def test_the_schema_describes_the_records(recording: Path) -> None:
    validator = jsonschema.Draft202012Validator(SCHEMAS["records.json"])
    last_of_type = {line["type"]: line for line in json_lines("to-json", "--records", recording)}
    for line in last_of_type.values():
        validator.validate(line)
    assert not validator.is_valid(last_of_type["FILE_HEADER"] | {"type": "SAMPLE"})


def test_info_tells_of_what_was_salvaged(tmp_path: Path) -> None:
    data = NamedRecording()
    for _ in range(20):
        data.stack("main", "walk")
    arguments = data.save(tmp_path)
    recording = next(tmp_path.glob("*.data"))
    facts = json_lines("to-json", "--records", recording)[0]
    os.truncate(recording, facts["data_offset"] + facts["data_size"] - 8)

    problem = json.loads(pconv("info", "--json", "--salvage", *arguments).stdout)["problems"][0]
    assert problem["name"] == "reading" and "cut short" in problem["message"]
    assert b"warning: salvaged" in pconv("info", "-q", "--salvage", *arguments).stdout


def test_info_diagnoses_a_recording(tmp_path: Path) -> None:
    data = NamedRecording()
    data.string_feature(pd.HOSTNAME, "box")
    data.stack("main", "walk", "walk", period=6, time=10**9)
    data.stack("main", "walk", "emit", period=3)
    data.sample(pid=9, period=1, time=3 * 10**9, callchain=[pd.USER, 0x10, 0x7472756E63617465])
    data.lost(5)
    data.record(200)
    arguments = data.save(tmp_path)

    facts = json.loads(pconv("info", "--json", *arguments).stdout)
    counts = ["samples", "lost_samples", "cut_samples", "unnamed_samples", "duration_ns"]
    assert [facts[key] for key in counts] == [3, 5, 1, 1, 2 * 10**9]
    assert [(e["name"], e["samples"], e["weight"]) for e in facts["events"]] == [("cycles", 3, 10)]
    assert facts["processes"] == [
        {"pid": 7, "comm": "app", "samples": 2},
        {"pid": 9, "comm": ":9", "samples": 1},
    ]
    assert facts["hottest_functions"][:2] == [
        {"name": "walk", "self": 6, "total": 9},
        {"name": "emit", "self": 3, "total": 3},
    ]
    assert facts["records"] == {"COMM": 1, "MMAP2": 1, "SAMPLE": 3, "LOST": 1, "UNKNOWN_200": 1}
    assert facts["features"]["hostname"] == "box"
    assert {"lost", "cut", "unknown_records"} <= {p["name"] for p in facts["problems"]}

    text = " ".join(pconv("info", *arguments).stdout.decode().split())
    for part in "duration 2.000 s", "60.0% 90.0% walk", "5 of 8 samples", "(-m)":
        assert part in text
    in_full = " ".join(pconv("info", "-v", *arguments).stdout.decode().split())
    for part in "hostname box", "3 SAMPLE":
        assert part in in_full.partition("Diagnosis")[0] and part not in text


def test_info_shows_the_counts_of_perf_stat(tmp_path: Path) -> None:
    data = pd.Recording()
    data.event("page-faults", ids=[1, 2])
    for identifier, cpu, value in (1, 0, 10), (2, 1, 5), (1, 0, 44):
        data.record(76, data.pack("QIIQQQ", identifier, cpu, 0, value, 9, 9))
    facts = json.loads(pconv("info", "--json", data.write(tmp_path / "perf.data")).stdout)
    assert facts["events"][0]["count"] == 49
