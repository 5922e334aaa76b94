"""Runs commands in turn under the stopwatch, and takes medians."""

import os
import shutil
import signal
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

LONG_RUN_SECONDS = 10
LONG_RUN_REPETITIONS = 3


class Cost(NamedTuple):
    wall: float
    cpu: float
    memory: float
    output: float


@dataclass
class Job:
    label: str
    command: Sequence[object]
    slow: bool = False  # takes tens of seconds
    needs: Sequence[str] = ()  # tools besides the command itself
    # A program for the command to run. The job's cost is then the program's wall time, and the CPU
    # time that the command adds to the program's.
    workload: Sequence[object] = ()
    unavailable: str | None = None  # why it can't run here

    @property
    def is_peer(self) -> bool:
        return self.label.startswith(("perf", "samply"))

    def missing_tools(self) -> list[str]:
        return [tool for tool in [str(self.command[0]), *self.needs] if not shutil.which(tool)]


class JobFailed(Exception):
    pass


class Stopwatch:
    def __init__(self, program: Path, scratch: Path, timeout: float) -> None:
        self.program = program
        self.scratch = scratch
        self.timeout = timeout
        self.pipe = scratch / "job.pipe"  # for tools that write only to a named file
        # No tool finds a cache or settings of the user's, or asks a server for symbols.
        self.environment = {**os.environ, "HOME": str(scratch), "DEBUGINFOD_URLS": ""}

    def read_cost(self, name: str) -> Cost:
        return Cost(*map(float, (self.scratch / f"{name}.cost").read_text().split()))

    def execute(self, command: list[object]) -> None:
        log = self.scratch / "job.log"
        with log.open("wb") as errors, subprocess.Popen(
            [str(word) for word in command], stdin=subprocess.DEVNULL, stderr=errors,
            cwd=self.scratch, env=self.environment, start_new_session=True,
        ) as process:
            try:
                process.wait(self.timeout)
            except subprocess.TimeoutExpired:
                raise JobFailed(f"stopped after {self.timeout:g} s") from None
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
        if process.returncode:
            sys.stderr.write(log.read_text(errors="replace")[-1000:])
            raise JobFailed(f"failed with status {process.returncode}")

    def run(self, job: Job) -> Cost:
        command: list[object] = [self.program, self.scratch / "job", *job.command]
        if job.workload:
            command += [self.program, self.scratch / "workload", *job.workload]
        self.execute(command)
        cost = self.read_cost("job")
        if not job.workload:
            return cost
        inner = self.read_cost("workload")
        recording = self.scratch / "perf.data"
        size = recording.stat().st_size if recording.exists() else 0
        recording.unlink(missing_ok=True)
        return Cost(inner.wall, cost.cpu - inner.cpu, cost.memory, size)

    def medians(self, jobs: list[Job], repetitions: int) -> dict[str, Cost | str]:
        """Each job's cost, or why it has none. Taking turns spreads the machine's moods evenly."""
        runs: dict[str, list[Cost]] = {job.label: [] for job in jobs}
        failures: dict[str, str] = {}
        for turn in range(repetitions + 1):
            for job in jobs:
                costs = runs[job.label]
                is_long = bool(costs) and costs[0].wall > LONG_RUN_SECONDS
                wanted = min(repetitions, LONG_RUN_REPETITIONS) if is_long else repetitions
                if job.label in failures or len(costs) >= wanted:
                    continue
                try:
                    cost = self.run(job)
                except JobFailed as failure:
                    failures[job.label] = str(failure)
                    continue
                # The first turn warms the page cache, which makes no difference to a long run.
                if turn or cost.wall > LONG_RUN_SECONDS:
                    costs.append(cost)
        return {
            label: failures.get(label) or Cost._make(map(statistics.median, zip(*costs)))
            for label, costs in runs.items()
        }
