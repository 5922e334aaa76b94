"""Records tests/programs/waits.c with --wall, and sets its own figures beside the recording's."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import PCONV, ROOT, compile_program, folded, need_recording, run
from recorder import open_folder, running, unprivileged_pconv, weight_under

PARTS = ["wait_for_lock", "wait_for_pipe", "wait_for_clock", "compute"]  # the longest first


@functools.cache
def built(source: str, frame_pointers: bool = False) -> Path:
    need_recording()
    folder = Path(open_folder().name) / ("fp" if frame_pointers else "plain")
    folder.mkdir(exist_ok=True)
    flag = "-fno-omit-frame-pointer" if frame_pointers else "-fomit-frame-pointer"
    return compile_program(folder / Path(source).stem, ROOT / source, "-O2", "-pthread", flag)


class User(NamedTuple):
    prefix: list[object]  # runs a program as that user
    pconv: object
    output: Path

    def record(self, *arguments: object) -> list[object]:
        return [*self.prefix, self.pconv, "record", "--wall", "-o", self.output, *arguments]


def user(name: str) -> User:
    """"root" or "ordinary", with a place for one recording."""
    folder = Path(tempfile.mkdtemp(dir=open_folder().name))
    folder.chmod(0o777)
    if name == "root":
        if os.geteuid():
            pytest.skip("it takes root")
        return User([], PCONV, folder / "a.data")
    *prefix, program = unprivileged_pconv()
    if run(*prefix, program, "stat", "-e", "page-faults:u", "true", status=None).returncode:
        pytest.skip("this machine lets no unprivileged user open events")
    return User(prefix, program, folder / "a.data")


def may_read_others() -> bool:
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    return not scope.exists() or scope.read_text().strip() == "0"


class MissedWait(AssertionError):
    pass


def need_stacks(were_read: object) -> None:
    """Without root, a wait has a stack only if the recorder gets a CPU before it ends."""
    if not were_read:
        raise MissedWait("too many waits lack their stack")


def given_five_tries(test: Callable[..., None]) -> Callable[..., None]:
    """Only need_stacks() earns another try. Any other failure is final."""
    @functools.wraps(test)
    def tried(**arguments: object) -> None:
        for _ in range(4):
            with contextlib.suppress(MissedWait):
                return test(**arguments)
        return test(**arguments)

    return tried


class Times(NamedTuple):
    own: dict[str, int]  # each part and "life", in nanoseconds
    recorded: dict[str, int]  # likewise; only whole stacks count for a part
    stacks: dict[str, int]


def measure(who: User, is_attached: bool, frame_pointers: bool, rounds: int) -> Times:
    program = built("tests/programs/waits.c", frame_pointers)
    if is_attached:
        with running(*who.prefix, program, rounds, "attached") as process:
            assert process.stdin and process.stdout and process.stdout.readline() == b"ready\n"
            with running(*who.record("-p", process.pid, "sh", "-c", "echo on; read _")) as recorder:
                assert recorder.stdout and recorder.stdout.readline() == b"on\n"
                process.stdin.write(b"\n")
                lines = [process.stdout.readline() for _ in range(len(PARTS) + 1)]
                errors = recorder.communicate(b"\n", timeout=60)[1]
                assert recorder.returncode == 0, errors
    else:
        lines = run(*who.record(program, rounds)).stdout.splitlines()
    own = {line.split()[0].decode(): int(line.split()[1]) for line in lines}
    start = int(lines[-1].split()[2])
    life = ",".join(f"{ns // 10**9}.{ns % 10**9:09}" for ns in (start, start + own["life"]))
    stacks = folded("--comms", program.name, "--time", life, who.output)
    whole = {stack: n for stack, n in stacks.items() if stack.startswith(f"{program.name};_start;")}
    recorded = {part: weight_under(whole, f"main;{part}") for part in PARTS}
    recorded["life"] = sum(stacks.values())
    return Times(own, recorded, stacks)
