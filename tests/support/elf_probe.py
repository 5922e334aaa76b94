"""Asks pconv about chosen addresses of an ELF file, through recordings that are built by hand.

The facts about the file come from binutils.
"""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from harness import need_tool, pconv, run
from perfdata import Recording

PID = 2**22 + 7  # above any real one
BASE = 0x7F0000000000
PAGE = 4096

Frame = dict[str, Any]


class Symbol(NamedTuple):
    address: int
    size: int


class Answer(NamedTuple):
    frames: list[list[Frame]]  # for each address, innermost first
    messages: str

    @property
    def stacks(self) -> list[list[str | None]]:
        return [[frame.get("symbol") for frame in frames] for frames in self.frames]

    @property
    def names(self) -> list[str | None]:
        return [stack[-1] for stack in self.stacks]


def readelf(*arguments: object) -> str:
    need_tool("readelf")
    return run("readelf", "--wide", *arguments).stdout.decode()


def build_id_of(binary: Path) -> bytes:
    return bytes.fromhex(re.findall(r"Build ID: (\w+)", readelf("--notes", binary))[0])


def functions_of(binary: Path) -> dict[str, Symbol]:
    rows = re.findall(r": (\w+) +(\w+) I?FUNC +\w+ +\w+ +\d+ (\S+)", readelf("--syms", binary))
    return {name: Symbol(int(address, 16), int(size, 0)) for address, size, name in rows}


def map_binary(data: Recording, binary: Path, path: object = None, pid: int = PID,
               **identity: Any) -> None:
    """Map the code as a loader does, so that ELF address A is at BASE + A."""
    pattern = r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) ..E"
    for row in re.findall(pattern, readelf("--segments", binary)):
        offset, address, size = (int(word, 16) for word in row)
        start, end = address & -PAGE, (address + size + PAGE - 1) & -PAGE
        data.mmap2(pid, BASE + start, end - start, str(path or binary), offset & -PAGE, **identity)


def recording_of(binary: Path, addresses: Iterable[int], path: object = None, pid: int = PID,
                 **identity: Any) -> Recording:
    """`identity` goes into the MMAP2 records. Without any, they hold the build id."""
    data = Recording()
    data.comm(pid, "app")
    map_binary(data, binary, path, pid, **(identity or {"build_id": build_id_of(binary)}))
    for address in addresses:
        data.sample(pid=pid, ip=BASE + address)
    return data


def ask(recording: Path, *flags: object, environment: dict[str, str] | None = None,
        **options: Any) -> Answer:
    """The recording's folder stands in for the home folder, and no debuginfod is named."""
    hidden = ("PERF_BUILDID_DIR", "DEBUGINFOD_URLS")
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    env |= {"HOME": str(recording.parent)} | (environment or {})
    done = pconv("to-json", "--lines", *flags, recording, env=env, **options)
    frames = [json.loads(line)["callchain"] for line in done.stdout.splitlines()]
    return Answer(frames, done.stderr.decode())


def probe(binary: Path, addresses: Iterable[int], *flags: object) -> Answer:
    return ask(recording_of(binary, addresses).write(binary.with_name("probe.data")), *flags)
