"""Merge many recordings into one file of folded stacks, on a Spark cluster.

The executors run `pconv to-folded` on each recording or pack, and Spark adds up the weights by
stack. A recording that fails is reported and left out whole. Every executor must see pconv and
the recordings at the paths given here.
"""

# mypy: disable-error-code="import"

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import add
from pathlib import Path
from typing import IO, Any

# An executor's result is keyed by (kind, text): a stack with its weight, or a report with 1.
STACK, LEFT_OUT, MESSAGE = range(3)
Result = tuple[tuple[int, bytes], int]

# Beyond this, a task converts several recordings.
MOST_TASKS = 10_000


class Failure(Exception):
    """Why a recording can't be used."""


@dataclass(frozen=True)
class Converter:
    program: str
    flags: list[str]
    timeout: float | None

    def run(self, arguments: list[str], path: str, output: IO[bytes]) -> str:
        """Leave pconv's whole output in `output`, and return its messages."""
        command = [self.program, *arguments, "--", path]
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output,
                                  stderr=subprocess.PIPE, timeout=self.timeout)
        except subprocess.TimeoutExpired:
            raise Failure(f"not converted after {self.timeout:g} s") from None
        messages = done.stderr.decode(errors="replace").strip()
        if done.returncode:
            raise Failure(f"pconv ended with status {done.returncode}\n{messages}")
        output.seek(0)
        return messages

    def first_event(self, path: str) -> list[str]:
        """The event that pconv would choose, if it can read the recording and finds samples."""
        salvage = [flag for flag in self.flags if flag == "--salvage"]
        with tempfile.TemporaryFile() as output:
            try:
                self.run(["info", "--json", *salvage], path, output)
            except Failure:
                return []  # fold() will report it
            events = json.load(output)["events"]
        # On a hybrid machine, "name" would choose one kind of core.
        return [event["common_name"] for event in events if event["samples"]][:1]

    def fold(self, path: str, event: str | None) -> Iterator[Result]:
        choice = ["--event", event] if event else []
        with tempfile.TemporaryFile() as output:
            try:
                messages = self.run(["to-folded", *self.flags, *choice], path, output)
            except Failure as failure:
                yield (LEFT_OUT, os.fsencode(f"{path}: left out: {failure}")), 1
                return
            if messages:
                yield (MESSAGE, os.fsencode(f"{path}:\n{messages}")), 1
            for line in output:
                stack, weight = line.rsplit(b" ", 1)
                yield (STACK, stack), int(weight)


def say(text: str) -> None:
    print("pconv_spark: " + text.replace("\n", "\n    "), file=sys.stderr)


def write_whole(path: Path, lines: Iterable[bytes]) -> None:
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            return device.writelines(lines)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, path.name)
        with partial.open("wb") as output:
            output.writelines(lines)
        partial.replace(path)


def merge(context: Any, options: argparse.Namespace) -> int:
    converter = Converter(options.pconv, options.flags, options.timeout)
    count = len(options.recordings)
    paths = context.parallelize(options.recordings, min(count, MOST_TASKS))
    event = options.event or next(iter(paths.flatMap(converter.first_event).take(1)), None)
    results = paths.flatMap(lambda path: converter.fold(path, event))
    results = results.reduceByKey(add, 2 * context.defaultParallelism)

    left_out = 0
    for (kind, text), times in sorted(results.filter(lambda row: row[0][0] != STACK).collect()):
        say(os.fsdecode(text))
        left_out += times * (kind == LEFT_OUT)
    if left_out == count or (left_out and options.strict):
        say(f"nothing written: {left_out} of {count} recordings failed")
        return 1

    stacks = results.filter(lambda row: row[0][0] == STACK)
    lines = stacks.map(lambda row: b"%s %d\n" % (row[0][1], row[1]))
    write_whole(options.output, lines.sortBy(lambda line: line).toLocalIterator())
    say(f"merged {event or 'no samples'} from {count - left_out} of {count} recordings")
    return 0


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="spark-submit pconv_spark.py", description=__doc__)
    parser.add_argument("recordings", nargs="*", metavar="FILE", help="a recording or a pack")
    parser.add_argument("--list", type=Path, help="a file that names more, one a line")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a file on the driver")
    parser.add_argument("-e", "--event", help="default: the first one of the first recording")
    parser.add_argument("--flags", type=shlex.split, default=[],
                        help="for to-folded, such as --flags='--no-inline --salvage'")
    parser.add_argument("--pconv", default="pconv", help="the program, on the executors")
    parser.add_argument("--timeout", type=float, help="seconds to allow for one recording")
    parser.add_argument("--strict", action="store_true", help="fail if any recording does")
    options = parser.parse_args()

    if options.list:
        try:
            options.recordings += map(os.fsdecode, options.list.read_bytes().splitlines())
        except OSError as error:
            parser.error(f"can't read {options.list}: {error.strerror}")
    # Executors start in folders of their own.
    options.recordings = [os.path.abspath(path) for path in options.recordings if path]
    if not options.recordings:
        parser.error("no recordings are named")
    if os.path.realpath(options.output) in map(os.path.realpath, options.recordings):
        parser.error(f"{options.output} is an input: writing there would destroy it")
    if not options.output.parent.is_dir():
        parser.error(f"{options.output.parent} is not a folder")
    for flag in options.flags:
        if flag.startswith(("-e", "--event", "-i", "--input", "-o", "--output", "--base")):
            parser.error(f"{flag} can't be passed on: the job chooses inputs, output and event")
    return options


def main() -> int:
    options = parse_arguments()
    from pyspark import SparkContext  # here, so that --help works without Spark

    with SparkContext(appName="pconv") as context:
        context.setLogLevel("WARN")
        return merge(context, options)


if __name__ == "__main__":
    sys.exit(main())
