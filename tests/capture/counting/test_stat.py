"""`pconv stat` against programs with known counts, and against `perf stat`."""

import csv
import json
import os
import re
import resource
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from harness import PCONV, compile_program, json_lines, need_recording, need_tool, pconv, run

PAGES = 5000
SOURCE = r"""
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

volatile int watched;

static void *touch(void *unused)
{
    size_t page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(0, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, PAGES * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < PAGES; i++)
        pages[i * page] = 1;
    return unused;
}

static void *touch_on_request(void *unused)
{
    puts("ready");
    fflush(stdout);
    getchar();
    return touch(unused);
}

/* With an argument, a second thread waits for a byte and then touches the pages. */
int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc > 1)
        return pthread_create(&thread, 0, touch_on_request, 0) || pthread_join(thread, 0);
    touch(0);
    for (int i = 0; i < 123; i++)
        watched = i;
    return 0;
}
"""


@pytest.fixture(autouse=True)
def allowed() -> None:
    need_recording()


@pytest.fixture(scope="module")
def toucher(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("stat") / "toucher"
    return compile_program(path, SOURCE, f"-DPAGES={PAGES}", "-pthread", "-no-pie")


def stat(*arguments: object, **options: Any) -> list[Any]:
    return json_lines("stat", "--json", "-o", "-", *arguments, **options)


def about(pages: int) -> Any:
    """Starting a program takes faults too."""
    return pytest.approx(pages + 250, abs=250)


@contextmanager
def running(*command: object) -> Iterator["subprocess.Popen[bytes]"]:
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def next_line(process: "subprocess.Popen[bytes]") -> bytes:
    assert process.stdout
    return process.stdout.readline()


def test_default_output_is_count_and_event_on_standard_error(toucher: Path) -> None:
    done = pconv("stat", toucher)
    text = done.stderr.decode()
    row = r"^ +([\d.]+|<[a-z ]+>) (?:msec)? +([a-z-]+)(?::u)?(?: +[#(].*)?$"
    counts = {event: count for count, event in re.findall(row, text, re.M)}
    assert list(counts) == [
        *("task-clock", "context-switches", "cpu-migrations", "page-faults"),
        *("cycles", "instructions", "branches", "branch-misses"),
    ]
    assert int(counts["page-faults"]) == about(PAGES)
    assert "seconds time elapsed" in text and "seconds user" in text and not done.stdout


@pytest.mark.parametrize("flags", [[], ["-r", "2"]])
def test_csv_agrees_with_perf(toucher: Path, flags: list[str]) -> None:
    need_tool("perf")
    arguments = ["stat", "-x", ";", *flags, "-e", "page-faults,task-clock,cs:u,cycles", toucher]
    ours, theirs = (
        list(csv.reader(run(tool, *arguments).stderr.decode().splitlines(), delimiter=";"))[:3]
        for tool in (PCONV, "perf")
    )
    assert [(len(row), *row[1:3]) for row in ours] == [(len(row), *row[1:3]) for row in theirs]
    assert int(ours[0][0]) == pytest.approx(int(theirs[0][0]), abs=20)
    assert re.fullmatch(r"\d+\.\d\d", ours[1][0])


def test_json_has_the_keys_of_perf_and_a_state(toucher: Path) -> None:
    done = pconv("stat", "--json", "-e", "{faults,task-clock},duration_time,user_time", toucher)
    faults, clock, duration, user = map(json.loads, done.stderr.splitlines())
    assert {"counter-value", "unit", "event", "event-runtime", "pcnt-running"} <= set(faults)
    assert faults["count"] == faults["raw"] == int(faults["counter-value"]) == about(PAGES)
    assert faults["event-runtime"] == clock["event-runtime"]
    assert float(clock["counter-value"]) == pytest.approx(clock["count"] / 1e6)
    assert clock["count"] <= duration["count"]
    assert {line["state"] for line in (faults, clock, duration, user)} == {"complete"}


def test_an_unsupported_event_is_not_a_zero() -> None:
    missing, clock = stat("-e", "software/config=999/,task-clock", "true")
    assert (missing["state"], missing["count"]) == ("not supported", None)
    assert clock["count"] > 0


def test_children_count_unless_told_not_to(toucher: Path) -> None:
    command = ["sh", "-c", f"{toucher}; {toucher}; :"]
    assert stat("-e", "faults", *command)[0]["count"] == about(2 * PAGES)
    assert stat("-i", "-e", "faults", *command)[0]["count"] == about(0)


def test_repeat_gives_the_mean(toucher: Path, tmp_path: Path) -> None:
    only_once = f"test -e ran || {toucher}; : >ran"
    (line,) = stat("-r", 4, "-e", "faults", "sh", "-c", only_once, cwd=tmp_path)
    assert line["count"] == about(PAGES // 4)
    assert line["variance"] == pytest.approx(100 * (PAGES / 4) / line["count"], rel=0.1)


def test_intervals_add_up(toucher: Path) -> None:
    lines = stat("-I", 20, "-e", "faults", "sh", "-c", f"{toucher}; sleep 0.2; {toucher}")
    times = [line["interval"] for line in lines]
    assert len(times) > 1 and times == sorted(times)
    assert sum(line["count"] or 0 for line in lines) == about(2 * PAGES + 100)


def test_per_cpu_and_chosen_cpus(toucher: Path) -> None:
    need_tool("taskset")
    cpu, *others = sorted(os.sched_getaffinity(0))
    command = ["-e", "faults", "taskset", "-c", cpu, toucher]
    counts = {int(line["cpu"]): line["count"] or 0 for line in stat("-A", *command)}
    assert counts[cpu] == about(PAGES) and sum(counts.values()) == about(PAGES)
    assert stat("-C", cpu, *command)[0]["count"] == about(PAGES)
    for other in others[:1]:
        assert (stat("-C", other, *command)[0]["count"] or 0) == about(0)


def test_breakpoint_counts_writes(toucher: Path) -> None:
    address = re.findall(r"(\w+) B watched", run("nm", toucher).stdout.decode())[0]
    (line,) = stat("-e", f"mem:0x{address}/4:w:u", toucher)
    if line["state"] == "not supported":
        pytest.skip("this machine has no hardware breakpoints")
    assert line["count"] == 123


@pytest.mark.parametrize("flag, pages", [("-p", PAGES), ("-t", 0)])
def test_attaches_until_the_target_ends(toucher: Path, flag: str, pages: int) -> None:
    with running(toucher, "wait") as target:
        assert next_line(target) == b"ready\n"
        arguments = ["-j", "-o", "-", "-I", 20, "-e", "faults", flag, target.pid]
        with running(PCONV, "stat", *arguments) as counter:
            lines = [next_line(counter)]
            target.communicate(b"x")
            lines += iter(lambda: next_line(counter), b"")
            assert counter.wait() == 0
    assert sum(json.loads(line)["count"] or 0 for line in lines) == about(pages)


def test_duration_and_delay(toucher: Path) -> None:
    (line,) = stat("--duration", "50ms", "-e", "duration_time", "sleep", 100, timeout=60)
    assert line["count"] >= 49e6
    assert stat("-D", 100000, "-e", "faults", toucher)[0]["state"] == "not counted"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_command_and_counts_are_printed(toucher: Path, number: int) -> None:
    arguments = ["-j", "-o", "-", "-r", 5, "-e", "faults", toucher, "wait"]
    with running("env", "--default-signal", PCONV, "stat", *arguments) as counter:
        assert next_line(counter) == b"ready\n"
        counter.send_signal(number)
        assert json.loads(next_line(counter))["count"] > 0
        assert counter.wait() == 128 + number


def test_a_command_that_has_to_be_killed_is_no_success() -> None:
    script = "trap 'echo ignored' INT; echo ready; while :; do sleep 0.02; done"
    with running("env", "--default-signal", PCONV, "stat", "sh", "-c", script) as counter:
        for line in b"ready\n", b"ignored\n":
            assert next_line(counter) == line
            counter.send_signal(signal.SIGINT)
        assert counter.wait(60) in (128 + signal.SIGTERM, 128 + signal.SIGKILL)


def test_statuses(tmp_path: Path) -> None:
    pconv("stat", "sh", "-c", "exit 7", status=7)
    pconv("stat", "sh", "-c", "kill -KILL $$", status=137)
    assert b"can't run" in pconv("stat", tmp_path / "absent", status=127).stderr
    pconv("stat", tmp_path, status=126)
    pconv("stat", "-o", tmp_path / "absent" / "counts", "true", status=125)


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        ("-e page-fautls", "did you mean 'page-faults'"),
        ("-p 0x1", "not the id of a process"),
        ("-p 2147483647", "no process 2147483647"),
        ("-p 2147483647 -a", "can't be combined"),
        ("-C 3-1", "not a list of CPUs"),
        ("-C 1000000", "offline or absent"),
        ("-r 2 -I 100", "can't be combined"),
        ("--duration soon", "takes a time"),
    ],
)
def test_a_refusal_runs_nothing_and_writes_nothing(
    tmp_path: Path, arguments: str, complaint: str
) -> None:
    done = pconv("stat", "-o", "out", *arguments.split(), "touch", "ran", status=125, cwd=tmp_path)
    assert complaint in done.stderr.decode()
    assert not list(tmp_path.iterdir())


def test_the_command_gets_its_original_limits_and_signals() -> None:
    def restrict() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (20, 200))
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    show = ["grep", "-hE", "^Sig(Blk|Ign)|open files", "/proc/self/status", "/proc/self/limits"]
    counted = pconv("stat", "-r", 2, "-e", ",".join(["cs"] * 40), *show, preexec_fn=restrict)
    assert counted.stdout == 2 * run(*show, preexec_fn=restrict).stdout
    assert pconv("stat", "ls", "/proc/self/fd").stdout == run("ls", "/proc/self/fd").stdout
    done = pconv("stat", "-e", ",".join(["cs"] * 300), "true", preexec_fn=restrict, status=125)
    assert b"ulimit -n" in done.stderr


def test_append_keeps_what_the_file_holds(tmp_path: Path, toucher: Path) -> None:
    counts = tmp_path / "counts"
    command = ["stat", "-x,", "-e", "page-faults", "-o", counts]
    pconv(*command, "--append", toucher)
    pconv(*command, "--append", "true")
    pconv(*command, "--append", tmp_path / "absent", status=127)
    assert [int(line.split(",")[0]) for line in counts.read_text().splitlines()] == [
        about(PAGES), about(0)
    ]
    pconv(*command, toucher)
    assert len(counts.read_text().splitlines()) == 1
    done = pconv(*command[:-1], tmp_path, "--append", "true", status=125)
    assert b"Is a directory" in done.stderr
