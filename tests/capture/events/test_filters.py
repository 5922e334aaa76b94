"""--filter, on a program whose system calls are known."""

import json
from collections import Counter
from pathlib import Path

import pytest
from harness import PCONV, compile_program, json_lines, need_recording, need_tool, pconv, run
from recorder import ROOMY, controlled, converse, running

SEEK, DUP = "syscalls:sys_enter_lseek", "syscalls:sys_enter_dup"
SOURCE = r"""
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

/* None of these descriptors is open. */
static void *call(void *unused)
{
    for (int offset = 0; offset < 10; offset++)
        for (int fd = 700; fd < 703; fd++)
            lseek(fd, offset, SEEK_SET);
    for (int i = 0; i < 7; i++)
        dup(700 + i % 2);
    return unused;
}

/* With an argument, it waits for a line first. Then it calls, and so does a new thread. */
int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc > 1 && dprintf(1, "done\n"))
        getchar();
    call(0);
    pthread_create(&thread, 0, call, 0);
    pthread_join(thread, 0);
    return argc > 1 && dprintf(1, "done\n") && getchar();
}
"""
EACH_ITS_OWN = ["-e", SEEK, "--filter", "fd == 701", "-e", DUP, "--filter=fildes==700"]


@pytest.fixture(scope="module")
def caller(tmp_path_factory: pytest.TempPathFactory) -> Path:
    need_recording()
    folder = tmp_path_factory.mktemp("filters")
    probe = pconv("record", "-e", f"{SEEK},{DUP}", "true", status=None, cwd=folder)
    if probe.returncode:
        pytest.skip(f"tracepoints can't be recorded here: {probe.stderr.decode()}")
    return compile_program(folder / "caller", SOURCE, "-pthread")


def sampled(data: Path) -> Counter[str]:
    return Counter(sample["event"] for sample in json_lines("to-json", "--lines", data))


@pytest.mark.parametrize("flags, counts", [
    (EACH_ITS_OWN, [20, 8]),
    (["-e", SEEK, "--filter", "fd == 700 || fd == 701", "--filter", "offset < 3"], [12]),
    (["-e", SEEK, "--filter", "fd == 700", "-e", SEEK, "--filter", "fd > 700"], [20, 40]),
    (["-e", DUP, "-e", f"{SEEK},{DUP}", "--filter", "common_pid == 0", "-e", DUP], [14, 0, 0, 14]),
    (["-e", f"{{{DUP},{DUP}}}", "--filter", "fildes == 701"], [6, 6]),
    (["-e", "syscalls:sys_enter_l?eek", "--filter", 'fd == 702 && comm ~ "call*"'], [20]),
], ids=["each", "twice", "one event", "list", "group", "glob"])
def test_stat_counts_what_matches_as_perf_does(caller: Path, flags: list[str],
                                               counts: list[int]) -> None:
    assert [line["count"] for line in json_lines("stat", "-jo-", *flags, caller)] == counts
    need_tool("perf")
    lines = run("perf", "stat", "-x,", *flags, caller).stderr.decode().splitlines()
    assert [int(line.split(",")[0]) for line in lines if ",syscalls:" in line] == counts


def test_record_samples_what_matches(tmp_path: Path, caller: Path) -> None:
    data = tmp_path / "perf.data"
    pconv("record", "-o", data, *ROOMY, *EACH_ITS_OWN, caller)
    assert sampled(data) == {SEEK: 20, DUP: 8}
    need_tool("perf")
    assert run("perf", "script", "-G", "-i", data).stdout.count(b"fd: 0x000002bd,") == 20


def test_it_holds_for_a_running_process_and_its_later_threads(tmp_path: Path, caller: Path) -> None:
    data = tmp_path / "perf.data"
    with running(caller, "wait") as process:
        converse(process)
        with controlled(data, "-g", *EACH_ITS_OWN, "-p", process.pid) as recorder:
            recorder.send("enable")
            converse(process, "go")
            recorder.stop()
    assert sampled(data) == {SEEK: 20, DUP: 8}


def test_an_empty_recording_points_to_its_filter(tmp_path: Path, caller: Path) -> None:
    pconv("record", "-o", tmp_path / "a", "-e", SEEK, "--filter", "fd == 999", caller)
    messages = pconv("to-folded", tmp_path / "a").stderr
    assert b"matched --filter" in messages and b"-F" not in messages


def test_events_that_pconv_adds_get_no_filter(tmp_path: Path, caller: Path) -> None:
    flags = ["-e", SEEK, "--filter", "fd == 701"]
    pconv("record", "-o", tmp_path / "a", "--wall", "-g", *flags, caller)
    assert sum(sample["event"] == SEEK for sample in json_lines(
        "to-json", "--lines", "-e", SEEK, tmp_path / "a")) == 20
    first = run(PCONV, "stat", "-jo-", "-d", *flags, caller).stdout.splitlines()[0]
    assert json.loads(first)["count"] == 20


@pytest.mark.parametrize("command", ["record", "stat"])
@pytest.mark.parametrize("flags, complaint", [
    (["-e", SEEK, "--filter", "fdd == 1"],
     f"'fdd == 1' for {SEEK}, whose fields are common_pid, __syscall_nr, fd, offset, whence\n"),
    (["-e", f"{{{SEEK},{DUP}}}:W", "--filter", "fd == 1"], "common_pid, __syscall_nr, fildes\n"),
    (["-e", "sched:sched_process_exec", "--filter", "pid = 1"], "filename, pid, old_pid\n"),
    (["-e", SEEK, "--filter", "fd == 1 and offset == 2"], "join comparisons with &&"),
    (["-e", f"{SEEK},cs", "--filter", "fd == 1"], "only on tracepoints, and cs is none"),
    (["--filter", "fd == 1", "-e", SEEK], "must follow the -e"),
    (["-e", SEEK, "--filter", " "], "the filter is empty"),
], ids=["field", "member", "operator", "and", "no tracepoint", "order", "empty"])
def test_refusals(tmp_path: Path, caller: Path, command: str, flags: list[str],
                  complaint: str) -> None:
    done = pconv(command, *flags, "touch", "ran", status=125, cwd=tmp_path)
    assert complaint in done.stderr.decode() and not list(tmp_path.iterdir())
