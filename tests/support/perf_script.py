"""Reads a recording with `perf script`: the reference that pconv's results are compared with."""

import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

FIELDS = "comm,pid,tid,time,period,event,ip,sym,symoff,dso"
HEADER = re.compile(r" *(.*?) +(-?\d+)/(-?\d+) +(\d+)\.(\d{9}): +(\d+) +(\S+):( .*)?")
FRAME = re.compile(r"\s*([0-9a-f]+) (.*?)(?:\+0x([0-9a-f]+))? \(([^()]*(?:\(deleted\))?)\)")
FIRST_TO_DEFER = (6, 19)  # the version of perf that brought `--call-graph fp,defer`


class Frame(NamedTuple):
    address: int  # in a call chain, perf 6.1 gives it relative to the module
    symbol: str | None
    offset: int  # from the start of the symbol
    module: str | None

    @property
    def label(self) -> str:
        """The frame as folded stacks show it."""
        if self.symbol:
            return self.symbol.replace(";", ":")
        name = self.module or "unknown"
        return name if name.startswith("[") else f"[{Path(name).name}]"


class Sample(NamedTuple):
    event: str
    comm: str
    pid: int
    tid: int
    time: int
    period: int
    frames: list[Frame]  # leaf first


def version() -> tuple[int, int]:
    major, minor = re.findall(rb"\d+", subprocess.check_output(["perf", "version"]))[:2]
    return int(major), int(minor)


def parse_frame(text: str) -> Frame:
    match = FRAME.fullmatch(text)
    if not match:
        raise ValueError(f"perf script printed a frame that is not understood: {text!r}")
    address, symbol, offset, module = match.groups()
    return Frame(
        int(address, 16),
        None if symbol == "[unknown]" else symbol,
        int(offset or "0", 16),
        None if module == "[unknown]" else module,
    )


def parse_header(text: str) -> Sample:
    match = HEADER.fullmatch(text)
    if not match:
        raise ValueError(f"perf script printed a sample that is not understood: {text!r}")
    comm, pid, tid, seconds, nanoseconds, period, event, rest = match.groups()
    frames = [parse_frame(rest)] if rest and rest.strip() else []
    return Sample(event, comm, int(pid), int(tid), int(seconds + nanoseconds), int(period), frames)


def read_samples(recording: Path, *options: object) -> Iterator[Sample]:
    """Yield the samples in time order, without inlined frames."""
    command = ["perf", "script", "-f", "-i", str(recording), "-F", FIELDS, "--ns", "--no-inline"]
    command += ["--max-stack=1024", *map(str, options)]
    sample = None
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, errors="replace"
    ) as perf:
        assert perf.stdout
        for line in perf.stdout:
            if line.startswith("\t") and sample:
                sample.frames.append(parse_frame(line.rstrip("\n")))
            elif line.strip():
                if sample:
                    yield sample
                sample = parse_header(line.rstrip("\n"))
    if perf.returncode:
        raise subprocess.CalledProcessError(perf.returncode, command)
    if sample:
        yield sample


def fold_stack(comm: str, leaf_first: list[str]) -> str:
    return ";".join([comm.replace(" ", "_"), *reversed(leaf_first)])


def fold(samples: Iterable[Sample]) -> Counter[str]:
    stacks: Counter[str] = Counter()
    for sample in samples:
        stacks[fold_stack(sample.comm, [frame.label for frame in sample.frames])] += sample.period
    return stacks
