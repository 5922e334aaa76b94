"""-p on a process whose children do the work, and --children."""

import contextlib
import functools
import os
import signal
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import PCONV, ROOT, compile_program, json_lines, need_recording, pconv, run
from recorder import Process, open_folder, running, unprivileged_pconv

FAULTS = 200  # of a worker, for each request
EACH_FAULT = ["-e", "page-faults:u", "-c", 1, "-g", "--no-names"]
# It runs once the events are on, and ends the recording when it is told to.
TIMER = ["--", "sh", "-c", "echo on; read line"]


class Server(NamedTuple):
    master: Process
    workers: list[int]

    def read_line(self) -> bytes:
        assert self.master.stdout
        return self.master.stdout.readline()


@functools.cache
def program() -> Path:
    need_recording()
    return compile_program(Path(open_folder().name) / "prefork",
                           ROOT / "tests" / "programs" / "prefork.c", "-O1", "-Wl,--build-id")


@contextlib.contextmanager
def serving(*command: object) -> Iterator[Server]:
    with running(*command) as master:
        server = Server(master, [])
        server.workers.extend(int(server.read_line()) for _ in range(3))
        yield server


def observe(server: Server, *command: object, late_workers: int = 0) -> str:
    """Has each worker serve one request under the command, and gives its messages."""
    with running(*command, *TIMER) as observer:
        assert observer.stdout and observer.stdout.readline() == b"on\n"
        server.workers.extend(int(server.read_line()) for _ in range(late_workers))
        for worker in server.workers:
            os.kill(worker, signal.SIGUSR1)
            assert server.read_line() == b"done\n"
        messages = observer.communicate(b"\n", timeout=60)[1].decode()
        assert observer.returncode == 0, messages
        return messages


def served(recording: Path) -> Counter[int]:
    return Counter(sample["pid"] for sample in json_lines("to-json", "--lines", recording)
                   if sample["callchain"][0].get("symbol") == "serve")


def test_master_gets_advice_that_helps(tmp_path: Path) -> None:
    data = tmp_path / "perf.data"
    with serving(program()) as server:
        command = [PCONV, "record", "-o", data, *EACH_FAULT, "-p", server.master.pid]
        messages = observe(server, *command)
        assert "3 child processes" in messages and "add --children" in messages
        later = pconv("to-folded", data).stderr.decode()
        assert "--children" in later and "-F" not in later

        assert "child" not in observe(server, *command, "--children")
        assert served(data) == dict.fromkeys(server.workers, FAULTS)
        assert "child" not in observe(server, *command, "-i")


def test_a_commands_own_flag_is_not_taken_for_pids(tmp_path: Path) -> None:
    need_recording()
    pconv("record", "-o", tmp_path / "a.data", "-e", "cpu-clock", "-c", 10**10, "true", "-p", 1)
    messages = pconv("to-folded", tmp_path / "a.data").stderr
    assert b"no samples" in messages and b"children" not in messages


@pytest.mark.parametrize("separator", ["\n", " ", " , ", None])
def test_pids_as_pgrep_prints_them(tmp_path: Path, separator: str | None) -> None:
    with serving(program()) as server:
        pids = [str(pid) for pid in (server.master.pid, *server.workers)]
        words = [f" {separator.join(pids)}\n"] if separator else pids
        messages = observe(server, PCONV, "record", "-p", *words, "-o", tmp_path / "a", *EACH_FAULT)
        assert "child" not in messages
        assert served(tmp_path / "a") == dict.fromkeys(server.workers, FAULTS)


def test_processes_that_start_meanwhile_are_sampled_once(tmp_path: Path) -> None:
    """A worker is also named, and so is reached in two ways."""
    with serving(program(), "forking") as server:
        observe(server, PCONV, "record", "-o", tmp_path / "a", *EACH_FAULT, "-m", "4M",
                "--children", "-p", server.workers[0], server.master.pid, late_workers=12)
        assert served(tmp_path / "a") == dict.fromkeys(server.workers, FAULTS)


def test_stat_counts_the_children_once() -> None:
    with serving(program()) as server:
        command = [PCONV, "stat", "-x,", "-e", "page-faults:u", "-p", server.master.pid]
        assert "add --children" in observe(server, *command)
        messages = observe(server, *command, server.workers[0], "--children")
        assert 3 * FAULTS <= int(messages.split(",")[0]) < 3.5 * FAULTS


@pytest.mark.parametrize("command", ["record", "stat"])
def test_forbidden_child_is_left_out(command: str) -> None:
    *as_user, binary = unprivileged_pconv()
    output = program().with_name(f"guarded-{command}")
    if run(*as_user, binary, "stat", "-e", "page-faults:u", "true", status=None).returncode:
        pytest.skip("this machine lets no unprivileged user open events")
    flags = [command, *(EACH_FAULT if command == "record" else ["-e", "page-faults:u"]),
             "--children"]
    with serving(*as_user, program(), "guarded") as server:
        messages = observe(server, *as_user, binary, *flags, "-o", output, "-p", server.master.pid)
        assert messages.count("warning") == 1 and "left out, for lack of permission" in messages
        if command == "record":
            [absent] = set(server.workers) - set(served(output))
            assert f"process {absent} is" in messages
        if not os.geteuid():
            assert "left out" not in observe(server, binary, *flags, "-o", f"{output}-root",
                                             "-p", server.master.pid)


def test_pconv_does_not_take_itself_for_a_child(tmp_path: Path) -> None:
    need_recording()
    script = '"$0" record -o "$1" $2 -e page-faults:u -c 1 -p $$ -- true; true'
    for flag in "", "--children":
        assert b"child" not in run("sh", "-c", script, PCONV, tmp_path / "a", flag).stderr
        assert all(sample["comm"] == "sh"
                   for sample in json_lines("to-json", "--lines", tmp_path / "a"))


@pytest.mark.parametrize("arguments, complaint", [
    (["--children", "true"], "--children needs -p"),
    (["-p", "\n"], "not the id of a process"),
    (["-p", f"{os.getpid()} x"], "'x' is not the id of a process"),
], ids=["without pids", "empty", "no number"])
def test_wrong_usage(tmp_path: Path, arguments: list[str], complaint: str) -> None:
    assert complaint in pconv("record", *arguments, status=125, cwd=tmp_path).stderr.decode()


@pytest.mark.parametrize("command", [["stat"], ["record", "-g", "--no-names"]])
def test_a_group_opens_while_threads_keep_starting(tmp_path: Path, command: list[str]) -> None:
    need_recording()
    app = compile_program(tmp_path / "app", """#include <pthread.h>
        #include <sched.h>
        static void *pass(void *unused) { sched_yield(); return unused; }
        int main(void) {
            for (pthread_t thread; !pthread_create(&thread, 0, pass, 0);) pthread_join(thread, 0);
        }""", "-pthread")
    with running("taskset", "-c", min(os.sched_getaffinity(0)), app) as process:
        for _ in range(20):
            done = pconv(*command, "-e", "{cpu-clock,page-faults}:u", "-p", process.pid, "--",
                         "true", cwd=tmp_path)
            assert b"can't open" not in done.stderr
