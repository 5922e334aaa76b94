"""`stat --per-thread`, on a process whose threads cause known numbers of page faults."""

import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import PCONV, compile_program, need_recording, need_tool, pconv, run
from recorder import Process, converse, running

ODD_NAME = 'a,"b\n\033'
FAULTS = {"small": 1000, ODD_NAME: 2000, "large": 3000}
SOURCE = r"""
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_barrier_t turn;

static void *work(void *argument)
{
    static const char *const names[] = { "small", "a,\"b\n\033", "large" };
    long index = (long)argument, page = sysconf(_SC_PAGESIZE), size = 1000 * (index + 1) * page;
    prctl(PR_SET_NAME, names[index]);
    for (;;) {
        pthread_barrier_wait(&turn);
        pthread_barrier_wait(&turn);
        char *pages = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(pages, size, MADV_NOHUGEPAGE);
        for (long at = 0; at < size; at += page)
            pages[at] = 1;
        munmap(pages, size);
    }
}

/* Each line of input has the threads work once. */
int main(void)
{
    pthread_t thread;
    char line[8];
    pthread_barrier_init(&turn, 0, 4);
    for (long i = 0; i < 3; i++)
        pthread_create(&thread, 0, work, (void *)i);
    do
        pthread_barrier_wait(&turn);
    while (dprintf(1, "done\n") && fgets(line, sizeof line, stdin) &&
           (pthread_barrier_wait(&turn), 1));
}
"""
EVENTS = ["-e", "page-faults:u,task-clock:u"]


@pytest.fixture(scope="module")
def program(tmp_path_factory: pytest.TempPathFactory) -> Path:
    need_recording()
    return compile_program(tmp_path_factory.mktemp("threads") / "team", SOURCE, "-pthread")


@pytest.fixture
def team(program: Path) -> Iterator[Process]:
    with running(program) as process:
        converse(process)
        yield process


def threads_of(team: Process) -> dict[str, int]:
    return {(task / "comm").read_text()[:-1]: int(task.name)
            for task in Path(f"/proc/{team.pid}/task").iterdir()}


def count(team: Process, *flags: object, tool: object = PCONV) -> str:
    """What is printed for one turn of work."""
    with running(tool, "stat", "--per-thread", *flags, "-p", team.pid, "--",
                 "sh", "-c", "echo done; read line") as counter:
        converse(counter)
        converse(team, "go")
        printed = counter.communicate(b"\n", timeout=60)[1].decode()
        assert counter.returncode == 0, printed
        return printed


def near(faults: int) -> object:
    return pytest.approx(faults + 5, abs=5)


def test_json_has_each_thread_the_largest_first(team: Process) -> None:
    tids = threads_of(team)
    printed = count(team, "-j", *EVENTS, "-e", "duration_time")
    *lines, duration = map(json.loads, printed.splitlines())
    assert [(line["thread"], line["pid"], line["tid"], line["count"]) for line in lines[:3]] == [
        (f"{name}-{tids[name]}", team.pid, tids[name], near(FAULTS[name]))
        for name in reversed(FAULTS)
    ]
    assert [line["event"] for line in lines] == ["page-faults:u"] * 4 + ["task-clock:u"] * 4
    assert "thread" not in duration
    for line in lines[4:]:
        assert float(line["metric-value"]) == pytest.approx(line["count"] / duration["count"],
                                                            rel=0.5, abs=1e-5)


def test_csv_agrees_with_perf(team: Process) -> None:
    need_tool("perf")
    tids = threads_of(team)
    ours, theirs = (count(team, "-x;", *EVENTS, tool=tool).splitlines() for tool in (PCONV, "perf"))
    assert len(ours) == 8 and {len(row) for row in csv.reader(ours, delimiter=";")} == {8}
    for name in "small", "large":
        for lines in ours, theirs:
            label = f"{name}-{tids[name]};"
            row = next(line for line in lines if line.startswith(label)).split(";")
            assert (len(row), int(row[1]), row[3]) == (8, near(FAULTS[name]), "page-faults:u")


def test_text_keeps_a_name_on_its_line(team: Process) -> None:
    text = count(team, *EVENTS)
    rows = re.findall(r"^ +(\S+)-(\d+) +(\d+) +page-faults:u$", text, re.M)
    tids = threads_of(team)
    assert [(int(tid), int(faults)) for _, tid, faults in rows[:3]] == [
        (tids[name], near(FAULTS[name])) for name in reversed(FAULTS)
    ]
    assert "\033" not in text and "-i leaves those out" in text


def test_intervals_add_up_for_each_thread(team: Process) -> None:
    lines = [json.loads(line) for line in count(team, "-j", "-I", 2, "-e", "faults:u").splitlines()]
    for name, faults in FAULTS.items():
        own = [line["count"] or 0 for line in lines if line["thread"].startswith(name)]
        assert sum(own) == near(faults)


@pytest.mark.parametrize("flags, complaint", [
    ("", "-p, -t, -u or -a"), ("-C 0", "-p, -t, -u or -a"), ("-A -p 1999999999", "-A or -G"),
])
def test_wrong_usage(flags: str, complaint: str) -> None:
    done = pconv("stat", "--per-thread", *flags.split(), "--", "true", status=125)
    assert complaint in done.stderr.decode()


def test_all_threads_of_a_pid_namespace(program: Path) -> None:
    """With a /proc of its own, -a finds only the shell, a sleeper and the command."""
    unshare = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    need_tool("unshare")
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("pid namespaces are not allowed here")
    script = 'sleep 60 & sleep 0.2; "$0" stat -a --per-thread -j -o - -e faults:u "$1" 2>&1; :'
    done = run(*unshare, "sh", "-ec", script, PCONV, program)
    lines = [json.loads(line) for line in done.stdout.splitlines() if line.startswith(b"{")]
    assert any(line["thread"].startswith("team-") for line in lines)
    assert all(line["count"] for line in lines) and len(lines) <= 3
