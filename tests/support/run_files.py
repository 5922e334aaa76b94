"""Builds the files of one run of the recorder, as docs/file-format.md describes them."""

import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import perfdata as p

SECOND = 10**9
BOOT = 1000 * SECOND  # the samples' clock at second 0 of a run
# Central European time as a rule, so that the tests need no zone files.
BERLIN = os.environ | {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}


def instant(text: str) -> int:
    return int(datetime.fromisoformat(text).timestamp()) * SECOND


class Run:
    """Times are in seconds since `start`. A plain one writes no record of its run."""

    def __init__(self, folder: Path, name: str = "out", start: str = "2026-12-24 03:00+01:00",
                 boot: int = BOOT, is_plain: bool = False,
                 events: Sequence[str] = ("cpu-clock",)) -> None:
        self.folder, self.name, self.wall, self.boot = folder, name, instant(start), boot
        self.is_plain, self.events = is_plain, events
        self.id = name.encode().ljust(16, b".")
        self.paths: list[Path] = []

    def at(self, second: float) -> int:
        return self.boot + round(second * SECOND)

    def begin(self, second: float) -> p.Recording:
        data = p.Recording()
        for name in self.events:
            config = {"cpu-clock": 0, "page-faults": 2}.get(name, 10)
            data.event(name, p.DEFAULT | p.CALLCHAIN, type=1, config=config)
        wall, clock = self.wall + round(second * SECOND), self.at(second)
        data.features[p.CLOCK_DATA] = data.pack("IIQQ", 1, 1, wall, clock)
        if not self.is_plain:
            data.run_part(self.id, len(self.paths), clock, self.boot, wall, clock)
        data.comm(7, "app", time=0)
        data.mmap2(7, 0x1000, 0x1000, "/nonexistent/app", time=0)
        return data

    def sample(self, data: p.Recording, second: float, period: int = 1, event: int = 0,
               pid: int = 7, tid: int | None = None) -> None:
        data.sample(pid=pid, tid=tid, period=period, time=self.at(second),
                    callchain=[p.USER, 0x1010], event=data.events[event])

    def end(self, data: p.Recording, finished: bool = True) -> Path:
        times = [int.from_bytes(record[32:40], "little") for record in data.records
                 if record[0] == p.SAMPLE_RECORD]
        if times:
            data.features[p.SAMPLE_TIME] = data.words([min(times), max(times)])
        self.paths.append(self.folder / f"{self.name}.{len(self.paths):04}")
        self.paths[-1].write_bytes(data.file(finished))
        return self.paths[-1]

    def add(self, start: float, seconds: Sequence[float], finished: bool = True) -> Path:
        data = self.begin(start)
        for second in seconds:
            self.sample(data, second)
        return self.end(data, finished)

    def fill(self, files: int, length: int = 10, step: int = 1) -> list[Path]:
        """A sample every `step` seconds, from second 0."""
        for start in range(0, files * length, length):
            self.add(start, range(start, start + length, step))
        return self.paths
