"""What the tests of `pconv record` share."""

import contextlib
import functools
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harness import PCONV, ROOT, compile_program, json_lines, need_recording, need_tool, pconv

NOBODY = "65534"
Process = subprocess.Popen[bytes]

# The default rings hold an eighth of a second, and a sanitized recorder can stall for longer. These
# hold two seconds, where the CPUs are few enough for that.
ROOMY = ["-m", f"{64 if (os.cpu_count() or 1) <= 8 else 16}M"]


class Totals(NamedTuple):
    samples: int
    lost: int


@functools.cache
def open_folder() -> tempfile.TemporaryDirectory[str]:
    """A folder that every user can reach, as pytest's own are not."""
    folder = tempfile.TemporaryDirectory(prefix="pconv-record-")
    os.chmod(folder.name, 0o1777)
    return folder


@functools.cache
def target(frame_pointers: bool = True) -> Path:
    need_recording()
    flag = "-fno-omit-frame-pointer" if frame_pointers else "-fomit-frame-pointer"
    program = Path(open_folder().name) / ("target" if frame_pointers else "bare")
    source = ROOT / "tests" / "programs" / "record_target.c"
    return compile_program(program, source, "-O2", "-pthread", "-Wl,--build-id", flag)


@functools.cache
def unprivileged_pconv() -> list[object]:
    if os.geteuid():
        return [PCONV]
    need_tool("setpriv")
    copy = shutil.copy(PCONV, open_folder().name)
    return ["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups", copy]


def totals(errors: bytes) -> Totals:
    match = re.match(rb"pconv: (\d+) samples?, (\d+) lost, [\d.]+ \w+ ", errors.splitlines()[-1])
    assert match, errors
    return Totals(int(match[1]), int(match[2]))


def record(output: Path, *arguments: object, **options: Any) -> Totals:
    need_recording()
    return totals(pconv("record", "-o", output, *arguments, **options).stderr)


def records(recording: Path, *options: object) -> list[Any]:
    return json_lines("to-json", "--records", *options, recording)


def weight_under(stacks: dict[str, int], frames: str) -> int:
    return sum(weight for stack, weight in stacks.items() if f";{frames};" in stack + ";")


@contextlib.contextmanager
def running(*command: object, **options: Any) -> Iterator[Process]:
    """A process in a group of its own, all of which is killed at the end."""
    for stream in "stdin", "stdout", "stderr":
        options.setdefault(stream, subprocess.PIPE)
    words = [str(word) for word in command]
    with subprocess.Popen(words, bufsize=0, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, 9)


def converse(process: Process, line: str = "") -> None:
    """Have `record_target obey` do a phase, or just wait for its start."""
    assert process.stdin and process.stdout
    if line:
        process.stdin.write(line.encode() + b"\n")
    assert process.stdout.readline() == b"done\n"


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


class Controlled:
    """A recorder that starts paused."""

    def __init__(self, process: Process, commands: int, acks: int) -> None:
        self.process, self.commands, self.acks = process, commands, acks

    def send(self, command: str) -> None:
        os.write(self.commands, command.encode() + b"\n")
        assert os.read(self.acks, 5) == b"ack\n\0"

    def catch_up(self) -> None:
        """Until it has taken all that is in its rings. Each command gives it a turn."""
        for _ in range(3):
            self.send("ping")

    def stop(self) -> bytes:
        self.send("stop")
        assert self.process.stderr
        errors = self.process.stderr.read()
        assert self.process.wait(60) == 0, errors
        return errors


@contextlib.contextmanager
def controlled(data: Path, *arguments: object) -> Iterator[Controlled]:
    need_recording()
    (listening, commands), (acks, answering) = os.pipe(), os.pipe()
    options = ["-o", data, "-D", -1, "--control", f"fd:{listening},{answering}"]
    with running(PCONV, "record", *options, *arguments, pass_fds=[listening, answering]) as process:
        os.close(listening)
        os.close(answering)
        try:
            yield Controlled(process, commands, acks)
        finally:
            os.close(commands)
            os.close(acks)
