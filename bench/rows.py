"""What the benchmark runs, and the targets that it holds the results against."""

import platform
import shlex
import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import synthetic
from measure import Job
from recordings import DWARF, PERF_ACCESS, Recordings

FOLDED = "to-folded --no-inline"
INLINED = "to-folded"
JSON = "to-json --no-inline"
PPROF = "to-pprof"
FIREFOX = "to-firefox"
ONE_THREAD = " --jobs 1"
REPORT = "perf report"
SCRIPT = "perf script --no-inline"
PIPELINE = "perf script | stackcollapse-perf.pl"
SAMPLY = "samply import"
CONVERT = "perf data convert --to-json"
TO_FILE = ["-o", "perf.data"]  # else perf record would write to standard output, as it is a pipe
NO_NAMES = "--no-names"  # the release stores none, and lacks the flag
RELEASE = "release "  # starts the label of a job that the release runs
NOISE = 1.05  # between the medians of two programs that are equally fast


class Target(NamedTuple):
    """The cost of `job` is at most that of `other` divided by `factor`."""

    job: str
    other: str
    factor: float
    metric: str = "wall"


@dataclass
class Row:
    title: str
    jobs: list[Job]  # ratios are to the first
    targets: list[Target]
    is_in_release: bool = True


def within(times: float, job: str, other: str, metric: str = "wall") -> Target:
    return Target(job, other, 1 / times, metric)


def beats_release(factor: float, job: str, metric: str = "wall") -> Target:
    return Target(job, RELEASE + job, factor, metric)


def near_release(times: float, job: str, metric: str = "wall") -> Target:
    return within(times, job, RELEASE + job, metric)


def add_release(row: Row, release: Path | str) -> None:
    """Have the release run the first job, and those that a target holds against it.

    `release` is its program, or else why there is none."""
    if not row.is_in_release:
        return
    labels = {row.jobs[0].label} | {t.job for t in row.targets if t.other == RELEASE + t.job}
    for job in [job for job in row.jobs if job.label in labels]:
        row.jobs.insert(row.jobs.index(job) + 1, replace(
            job, label=RELEASE + job.label,
            command=[release, *(word for word in job.command[1:] if word != NO_NAMES)],
            unavailable=release if isinstance(release, str) else None))


@dataclass
class Rows:
    """Each row is built when it is asked for, because building it makes its recordings."""

    build: Path
    files: Recordings
    pipe: Path
    cleanup: ExitStack

    def by_name(self) -> dict[str, Callable[[], Row]]:
        rows: dict[str, Callable[[], Row]] = {
            "fp": self.fp,
            "zstd": lambda: self.folding("zstd", "the same, compressed", 15, 1.35),
            "build": lambda: self.folding("build", "a parallel build, 300 processes", 10, 2.3),
            "dwarf": self.dwarf,
            "report": self.reporting,
            "svg": self.svg,
            "json": self.json,
            "firefox": self.firefox,
            "check": self.check,
            "long": self.long,
            "distinct": lambda: self.folding("distinct", "each sample has its own stack", 1, 5.5),
            "large": self.large,
            "tiny": self.tiny,
            "processes": lambda: self.scaling("processes", 10_000, self.many_processes),
            "mappings": lambda: self.scaling("mappings", 100_000, self.many_mappings),
            "binaries": self.binaries,
            "jit-map": lambda: self.jit("JIT map entries", self.long_jit_map),
            "jitdump": lambda: self.jit("jitdump entries", self.long_jitdump),
            "cfi-rows": lambda: self.scaling("CFI rows in a function", 30_000, self.many_cfi_rows),
            "inlines": lambda: self.scaling("inlined calls", 30_000, self.many_inlines, INLINED),
            "events": lambda: self.scaling("events", 30_000, self.many_events, PPROF),
            "record-true": self.record_true,
            "record-fp": lambda: self.overhead("fp", ["--call-graph", "fp"], "demo-fp", 9973),
            "record-auto": self.record_auto,
        }
        if platform.machine() != "x86_64":
            del rows["cfi-rows"]
        return rows

    # Jobs

    def pconv(self, arguments: str, recording: Path, suffix: str = "") -> Job:
        return Job(arguments + suffix, [self.build / "pconv", *arguments.split(), recording])

    def floor(self, recording: Path) -> Job:
        return Job("floor", [self.build / "bench" / "floor", recording])

    def report(self, recording: Path) -> Job:
        flags = "--stdio --no-children --no-inline -g folded,0,caller,count -s comm"
        return Job(REPORT, ["perf", "report", *flags.split(), "-i", recording])

    def samply(self, recording: Path) -> Job:
        return Job(SAMPLY, ["samply", "import", "--save-only", "-o", self.pipe, recording])

    def folding_peers(self, recording: Path) -> list[Job]:
        script = [*SCRIPT.split(), "-F", "comm,tid,time,period,event,ip,sym,dso", "-i", recording]
        pipeline = f"{shlex.join(map(str, script))} | stackcollapse-perf.pl"
        return [
            self.report(recording),
            self.samply(recording),
            Job(SCRIPT, script, slow=True),
            Job(PIPELINE, ["bash", "-o", "pipefail", "-c", pipeline], slow=True,
                needs=["stackcollapse-perf.pl"]),
        ]

    # Converting

    def folding(self, name: str, title: str, over_perf: float, over_release: float) -> Row:
        recording = self.files.recording(name)
        ours = [self.pconv(FOLDED, recording), self.pconv(FOLDED + ONE_THREAD, recording)]
        peers = self.folding_peers(recording)
        targets = [Target(FOLDED, REPORT, over_perf), beats_release(over_release, FOLDED),
                   near_release(1.6, FOLDED, "memory")]
        targets += [Target(FOLDED + ONE_THREAD, peer.label, 1) for peer in peers]
        return Row(f"{recording.name}: {title}", [*ours, self.floor(recording), *peers], targets)

    def fp(self) -> Row:
        row = self.folding("fp", "deep C++ stacks by frame pointers", 20, 1.5)
        row.jobs.insert(2, self.pconv(INLINED, self.files.recording("fp")))
        row.targets += [Target(INLINED, REPORT, 5), Target(FOLDED, REPORT, 4, "memory"),
                        beats_release(1.3, INLINED), near_release(1.6, INLINED, "memory")]
        return row

    def dwarf(self) -> Row:
        row = self.folding("dwarf", "stack copies to unwind", 15, 1.1)
        recording = self.files.recording("dwarf")
        row.jobs.insert(2, self.pconv(INLINED, recording))
        row.jobs.append(Job("perf script", ["perf", "script", "-i", recording], slow=True))
        row.targets += [Target(FOLDED, SAMPLY, 2), Target(INLINED, "perf script", 30)]
        return row

    def large(self) -> Row:
        row = self.folding("large", "few samples of a large program with debug information", 1, 1)
        recording = self.files.recording("large")
        row.jobs.insert(2, self.pconv(INLINED, recording))
        row.jobs.append(Job("perf script", ["perf", "script", "-i", recording], slow=True))
        row.targets += [Target(INLINED, "perf script", 1), beats_release(1.3, INLINED),
                        near_release(1.6, INLINED, "memory")]
        return row

    def reporting(self) -> Row:
        recording = self.files.recording("fp")
        ours = ["report --no-inline", "report", "report --tree", "report --by line"]
        jobs = [*(self.pconv(each, recording) for each in ours), self.report(recording)]
        return Row("fp.data as a report", jobs, [Target(ours[0], REPORT, 10)], is_in_release=False)

    def svg(self) -> Row:
        recording = self.files.recording("fp")
        drawer = shutil.which("flamegraph.pl") or "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"

        def drawing(label: str, command: Sequence[object], *steps: str, slow: bool = True) -> Job:
            parts = [shlex.join(map(str, command)), *steps, shlex.join(["perl", drawer])]
            shell = ["bash", "-o", "pipefail", "-c", " | ".join(parts)]
            return Job(f"{label} | flamegraph.pl", shell, slow=slow, needs=["perl", *steps],
                       unavailable=None if Path(drawer).exists() else "not installed")

        small = self.pconv(INLINED + " --short-names --min-share 0.01", recording)
        script = Job("perf script", ["perf", "script", "-i", recording], slow=True)
        ours = drawing(small.label, small.command, slow=False)
        whole = drawing(INLINED, self.pconv(INLINED, recording).command)
        theirs = drawing(PIPELINE, script.command, "stackcollapse-perf.pl")
        target = (Target(ours.label, script.label, 5) if theirs.missing_tools() else
                  Target(ours.label, theirs.label, 30))
        return Row("fp.data as an SVG", [ours, small, whole, script, theirs], [target],
                   is_in_release=False)

    def json(self) -> Row:
        recording = self.files.recording("fp")
        jobs = [self.pconv(JSON, recording), self.pconv(JSON + ONE_THREAD, recording)]
        jobs.append(Job(CONVERT, [*CONVERT.split(), self.pipe, "-f", "-i", recording], slow=True))
        targets = [Target(JSON, CONVERT, 10), Target(JSON + ONE_THREAD, CONVERT, 1),
                   near_release(NOISE, JSON), near_release(1.6, JSON, "memory")]
        return Row("fp.data as JSON", jobs, targets)

    def firefox(self) -> Row:
        recording = self.files.recording("fp")
        jobs = [self.pconv(FIREFOX, recording), self.pconv(FIREFOX + ONE_THREAD, recording),
                self.samply(recording)]
        targets = [Target(FIREFOX, SAMPLY, 2), Target(FIREFOX + ONE_THREAD, SAMPLY, 1)]
        return Row("fp.data as a timeline", jobs, targets, is_in_release=False)

    def check(self) -> Row:
        recording = self.files.recording("fp")
        jobs = [self.pconv("check", recording), self.floor(recording)]
        targets = [within(2, "check", "floor"), near_release(NOISE, "check")]
        return Row("fp.data validated", jobs, targets)

    def long(self) -> Row:
        recording = self.files.recording("long")
        once = self.pconv(FOLDED, self.files.recording("fp"), ", fp.data")
        jobs = [self.pconv(FOLDED, recording), self.pconv(FOLDED + ONE_THREAD, recording), once,
                self.floor(recording), self.report(recording)]
        jobs[-1].slow = True
        targets = [within(11, FOLDED, once.label), within(1.5, FOLDED, once.label, "memory"),
                   beats_release(3, FOLDED), near_release(1.6, FOLDED, "memory"),
                   Target(FOLDED, FOLDED + ONE_THREAD, 1.5)]
        return Row("long.data: fp.data ten times over", jobs, targets)

    def tiny(self) -> Row:
        recording = self.files.recording("tiny")
        jobs = [self.pconv(INLINED, recording), self.pconv(FOLDED, recording)]
        jobs += [Job("perf script", ["perf", "script", "-i", recording]), self.report(recording)]
        targets = [Target(INLINED, "perf script", 5), beats_release(1.4, FOLDED)]
        return Row("tiny.data: 100 user-space samples", jobs, targets)

    # Scaling

    def many_processes(self, count: int) -> Path:
        program = self.files.program("maze")
        name = f"processes-{count}.data"
        return self.files.file(name, lambda path: synthetic.processes(path, count, program))

    def many_mappings(self, count: int) -> Path:
        program = self.files.program("maze")
        name = f"mappings-{count}.data"
        return self.files.file(name, lambda path: synthetic.mappings(path, count, program))

    def long_jit_map(self, count: int) -> Path:
        pid = self.cleanup.enter_context(synthetic.jit_map_in_place(count))
        name = f"jit-map-{count}.data"
        return self.files.file(name, lambda path: synthetic.jit_samples(path, count, pid))

    def long_jitdump(self, count: int) -> Path:
        pid = synthetic.JIT_PID - count
        dump = self.files.file(f"jit-{pid}.dump", lambda path: synthetic.jitdump(path, count, pid))
        name = f"jitdump-{count}.data"
        return self.files.file(name, lambda path: synthetic.jit_samples(path, count, pid, dump))

    def many_binaries(self, count: int) -> Path:
        folder = self.files.file(f"binaries-{count}", lambda path: synthetic.libraries(path, count))
        name = f"binaries-{count}.data"
        return self.files.file(name, lambda path: synthetic.binaries(path, count, folder))

    def long_function(self, name: str, count: int, make: Callable[[Path, int], None]) -> Path:
        library = self.files.file(f"{name}-{count}.so", lambda path: make(path, count))
        return self.files.file(f"{name}-{count}.data", lambda path: synthetic.function_samples(
            path, count, library, copy_stack=make == synthetic.cfi_function))

    def many_cfi_rows(self, count: int) -> Path:
        return self.long_function("cfi-rows", count, synthetic.cfi_function)

    def many_inlines(self, count: int) -> Path:
        return self.long_function("inlines", count, synthetic.inlining_function)

    def many_events(self, count: int) -> Path:
        program = self.files.program("maze")
        name = f"events-{count}.data"
        return self.files.file(name, lambda path: synthetic.events(path, count, program))

    def scaling(self, things: str, count: int, make: Callable[[int], Path],
                command: str = FOLDED) -> Row:
        """Quadratic work would take a hundred times as long as for a tenth; caches add a little."""
        count = self.files.scaled(count)
        recording = make(count)
        tenth = self.pconv(command, make(count // 10), ", a tenth")
        jobs = [self.pconv(command, recording), tenth]
        # perf reads no jitdump without first writing a file for each entry.
        if command == FOLDED and make != self.long_jitdump:
            jobs.append(self.report(recording))
            jobs[-1].slow = True
        return Row(f"{count:,} {things}", jobs, [within(20, command, tenth.label)])

    def binaries(self) -> Row:
        """More than the 65,530 mappings that Linux allows a process by default."""
        return self.scaling("distinct binaries", 70_000, self.many_binaries)

    def jit(self, things: str, make: Callable[[int], Path]) -> Row:
        row = self.scaling(things, 1_000_000, make)
        row.targets.append(beats_release(6, FOLDED))
        return row

    # Recording

    def record_true(self) -> Row:
        lean = "perf record --no-buildid --no-bpf-event"
        jobs = [Job("record", [self.build / "pconv", "record", "--", "true"])]
        for perf in "perf record", lean:
            jobs.append(Job(perf, [*perf.split(), *TO_FILE, "--", "true"]))
        return Row("recording `true`", jobs, [Target("record", "perf record", 10)])

    def record_auto(self) -> Row:
        row = self.overhead("auto", DWARF, "demo-nofp", 999)
        row.targets.append(beats_release(2, row.jobs[0].label, "cpu"))
        return row

    def overhead(self, mode: str, perf_mode: list[str], program: str, rate: int) -> Row:
        workload = [self.files.program(program), self.files.scaled(300)]
        common = ["record", "-e", "cpu-clock", "-F", rate]
        perf = ["perf", *common, "--no-buildid-cache", "--no-bpf-event", *PERF_ACCESS, *perf_mode]
        ours, theirs = f"record --call-graph {mode}", f"perf record --call-graph {perf_mode[1]}"
        pconv = [self.build / "pconv", *common, "--call-graph", mode]
        jobs = [
            Job(ours, [*pconv, NO_NAMES, "--"], workload=workload),
            Job(f"{ours}, with names", [*pconv, "--"], workload=workload),
            Job(theirs, [*perf, *TO_FILE, "--"], workload=workload),
            Job("no recorder", ["env"], workload=workload),
        ]
        # Two runs of one workload differ by a percent or two.
        targets = [within(1.02, ours, theirs), Target(ours, theirs, 1, "cpu")]
        title = f"at {rate} Hz, the workload's wall time, the recorder's CPU time, the file's size"
        return Row(title, jobs, targets)
