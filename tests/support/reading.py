"""Recordings with numbered samples, and what pconv reads from them."""

import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import perfdata as p
from harness import pconv


def numbered(count: int = 20, **options: Any) -> p.Recording:
    """Sample N has the period N, from 1 on."""
    data = p.Recording(**options)
    data.event("cycles:u", p.DEFAULT | p.CALLCHAIN)
    data.string_feature(p.HOSTNAME, "somewhere")
    data.comm(7, "app")
    data.mmap2(7, 0x1000, 0x1000, "/no/such/app")
    for number in range(1, count + 1):
        data.sample(pid=7, period=number, callchain=[p.USER, 0x1000, 0x1100 + number % 256])
        if number % 8 == 0:
            data.finished_round()
    return data


def up_to(count: int) -> list[int]:
    return list(range(1, count + 1))


def sample_spans(data: p.Recording) -> list[p.Span]:
    return [span for span in data.spans if span.type == p.SAMPLE_RECORD]


def stored_records(contents: bytes) -> Iterator[p.Span]:
    """Of a little-endian recording whose records have no payloads."""
    start, size = 16, len(contents) - 16
    if contents[8] != 16:
        start, size = struct.unpack_from("<QQ", contents, 40)
    end = start + size
    while start < end:
        kind, _, size = struct.unpack_from("<IHH", contents, start)
        yield p.Span(kind, start, start + size)
        start += size


def stored(folder: Path, contents: bytes, name: str = "input") -> Path:
    (folder / name).write_bytes(contents)
    return folder / name


def patched(contents: bytes, at: int, replacement: bytes) -> bytes:
    return contents[:at] + replacement + contents[at + len(replacement) :]


def periods_in(output: bytes) -> list[int]:
    records = map(json.loads, output.splitlines())
    return [record["period"] for record in records if record["type"] == "SAMPLE"]


def periods(*arguments: object, **options: Any) -> list[int]:
    return periods_in(pconv("to-json", "--records", *arguments, **options).stdout)


def salvaged(*arguments: object, **options: Any) -> tuple[list[int], str]:
    """The periods, and the one warning."""
    done = pconv("to-json", "--records", "--salvage", *arguments, **options)
    assert done.stderr.count(b"warning: salvaged") == 1
    return periods_in(done.stdout), done.stderr.decode()


def refusal(status: int, *arguments: object, **options: Any) -> str:
    """What a converter says. `check` must come to the same status."""
    pconv("check", *arguments, status=status, **options)
    return pconv("to-folded", *arguments, status=status, **options).stderr.decode()
