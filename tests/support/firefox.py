"""Reads what to-firefox writes: by itself, and through Mozilla's profiler-cli."""

import contextlib
import json
import os
import re
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import pytest
from harness import ROOT, folded, pconv, run

PROFILER_CLI = ROOT / "node_modules/@firefox-devtools/profiler-cli/dist/profiler-cli.js"
TABLES = ["samples", "markers", "stackTable", "frameTable", "funcTable", "nativeSymbols",
          "resourceTable"]


def nanoseconds(milliseconds: Decimal | int) -> int:
    assert milliseconds * 10**6 % 1 == 0
    return int(milliseconds * 10**6)


class Frame(NamedTuple):
    name: str
    category: str
    library: str | None
    file: str | None
    line: int | None
    inlined_into: str | None


class Sample(NamedTuple):
    time: int
    stack: str
    weight: int
    cpu: int


class Marker(NamedTuple):
    name: str
    start: int
    end: int | None
    stack: str | None
    fields: dict[str, Any]


class Track:
    """One thread. Its times are nanoseconds since the start of the timeline."""

    def __init__(self, profile: Any, thread: Any) -> None:
        self.profile, self.json, self.name = profile, thread, thread["name"]
        self.ids = f"{thread['pid']}/{thread['tid']}"
        self.life = tuple(map(self._time, (thread["registerTime"], thread["unregisterTime"])))
        self.process_life = tuple(map(self._time, (thread["processStartupTime"],
                                                   thread["processShutdownTime"])))
        self.rows = {table: self._rows(thread[table]) for table in TABLES}
        self.stacks: list[tuple[Frame, ...]] = []
        frames = [self._frame(row) for row in self.rows["frameTable"]]
        for row in self.rows["stackTable"]:  # a parent that comes later is an IndexError
            parent = () if row["prefix"] is None else self.stacks[row["prefix"]]
            self.stacks.append((*parent, frames[row["frame"]]))
        self.samples = [self._sample(row) for row in self.rows["samples"]]
        self.markers = sorted(map(self._marker, self.rows["markers"]), key=lambda m: m.start)
        times = [sample.time for sample in self.samples]
        end = nanoseconds(profile["meta"]["profilingEndTime"])
        assert times == sorted(times) and all(0 <= at < end for at in times)

    @staticmethod
    def _time(milliseconds: Decimal | None) -> int | None:
        return None if milliseconds is None else nanoseconds(milliseconds)

    @staticmethod
    def _rows(table: Any) -> list[Any]:
        columns = {key: value for key, value in table.items() if isinstance(value, list)}
        assert {len(column) for column in columns.values()} == {table["length"]}
        return [dict(zip(columns, row)) for row in zip(*columns.values())]

    def _text(self, index: int | None) -> Any:
        return None if index is None else self.json["stringArray"][index]

    def _frame(self, row: Any) -> Frame:
        function, library, outer = self.rows["funcTable"][row["func"]], None, None
        if function["resource"] != -1:
            resource = self.rows["resourceTable"][function["resource"]]
            library = self.profile["libs"][resource["lib"]]["name"]
            assert library == self._text(resource["name"])
        if row["inlineDepth"]:
            outer = self._text(self.rows["nativeSymbols"][row["nativeSymbol"]]["name"])
        category = self.profile["meta"]["categories"][row["category"]]["name"]
        return Frame(self._text(function["name"]), category, library,
                     self._text(function["fileName"]), row["line"], outer)

    def _stack(self, index: int) -> str:
        return ";".join(frame.name for frame in self.stacks[index])

    def _sample(self, row: Any) -> Sample:
        is_time = self.json["samples"]["weightType"] == "tracing-ms"
        return Sample(nanoseconds(row["time"]), self._stack(row["stack"]),
                      nanoseconds(row["weight"]) if is_time else row["weight"],
                      row["threadCPUDelta"])

    def _marker(self, row: Any) -> Marker:
        fields = dict(row["data"])
        kind, cause = fields.pop("type"), fields.pop("cause", None)
        (schema,) = [each for each in self.profile["meta"]["markerSchema"] if each["name"] == kind]
        formats = {field["key"]: field["format"] for field in schema["fields"]}
        fields = {key: self._text(value) if formats[key] == "unique-string" else value
                  for key, value in fields.items()}
        assert row["phase"] == (row["endTime"] is not None)
        return Marker(self._text(row["name"]), nanoseconds(row["startTime"]),
                      self._time(row["endTime"]), cause and self._stack(cause["stack"]), fields)

    def weights(self) -> dict[str, int]:
        weights: Counter[str] = Counter()
        for sample in self.samples:
            weights[sample.stack] += sample.weight
        return dict(weights)


def parse_tracks(text: bytes) -> dict[str, Track]:
    """By "PID/TID", in the profile's order."""
    profile = json.loads(text.decode(), parse_float=Decimal)
    found = [Track(profile, thread) for thread in profile["threads"]]
    assert len({track.ids for track in found}) == len(found)
    return {track.ids: track for track in found}


def tracks(*arguments: object, **options: Any) -> dict[str, Track]:
    return parse_tracks(pconv("to-firefox", *arguments, **options).stdout)


def folded_by_thread(*arguments: object) -> dict[str, Counter[str]]:
    """to-folded's stacks for each "PID/TID", whatever the thread was called."""
    threads: dict[str, Counter[str]] = {}
    for stack, weight in folded("--tid", *arguments).items():
        match = re.fullmatch(r"[^;]*-(\d+/\d+);(.*)", stack)
        assert match, stack
        threads.setdefault(match[1], Counter())[match[2]] += weight
    return threads


@dataclass
class Viewer:
    node: str
    sessions: str

    def call(self, *words: object, status: int | None = 0) -> Any:
        return run(self.node, PROFILER_CLI, *words, "--session", "test", status=status,
                   env=os.environ | {"PROFILER_CLI_SESSION_DIR": self.sessions})

    def ask(self, *words: object) -> Any:
        return json.loads(self.call(*words, "--json").stdout)

    def threads(self) -> dict[str, str]:
        """The handle of each "PID/TID"."""
        listed = self.ask("thread", "list", "--limit", 0)["threads"]
        return {f"{each['pid']}/{each['tid']}": each["threadHandle"] for each in listed}

    def categories(self, thread: str) -> dict[str, int]:
        """The weight of each category, in nanoseconds if it is time."""
        answer = self.ask("thread", "samples", "--include-idle", "--thread", thread)
        scale = 10**6 if answer["weightType"] == "tracing-ms" else 1
        return {each["name"]: round(each["samples"] * scale)
                for each in answer["categoryBreakdown"]["categories"]}

    def markers(self, thread: str) -> Any:
        return self.ask("thread", "markers", "--list", "--limit", 0, "--thread",
                        thread)["flatMarkers"]


@contextlib.contextmanager
def viewing(profile: Path) -> Iterator[Viewer]:
    node = shutil.which(os.environ.get("PCONV_NEWEST_NODE", "node"))
    if not node or int(run(node, "--version").stdout[1:].split(b".")[0]) < 24:
        pytest.skip("profiler-cli needs Node 24 or later, in PATH or as PCONV_NEWEST_NODE; "
                    ".ci/run installs conda-forge's")
    if not PROFILER_CLI.exists():
        pytest.skip("profiler-cli is not installed: run npm ci")
    # The path of a socket has to be short, which pytest's folders may not be.
    with tempfile.TemporaryDirectory() as sessions:
        viewer = Viewer(node, sessions)
        try:
            # It waits only half a second for its daemon, which goes on loading.
            done, deadline = viewer.call("load", profile, status=None), time.monotonic() + 60
            assert not done.returncode or b"did not become ready" in done.stderr, done.stderr
            while done.returncode:
                assert time.monotonic() < deadline, done.stderr
                done = viewer.call("thread", "list", status=None)
            yield viewer
        finally:
            viewer.call("stop", status=None)
