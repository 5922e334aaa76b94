"""-u, on user ids that nothing but these tests' own children has."""

import contextlib
import json
import os
import signal
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import PCONV, folded, need_recording, need_tool, pconv, run
from recorder import converse, open_folder, running, target, unprivileged_pconv
from test_children import EACH_FAULT, FAULTS, Server, observe, program, served, serving

# Far above the ids of accounts, and another for each run of the tests.
USER = 1_900_000_000 + 2 * os.getpid()
OTHER = USER + 1


def as_user(user: int) -> list[object]:
    need_tool("setpriv")
    command: list[object] = ["setpriv", "--reuid", user, "--regid", user, "--clear-groups"]
    if run(*command, "true", status=None).returncode:
        pytest.skip("it takes root to become another user")
    return command


def pconv_of(user: int) -> list[object]:
    command = [*as_user(user), unprivileged_pconv()[-1]]
    if run(*command, "stat", "-e", "page-faults:u", "true", status=None).returncode:
        pytest.skip("this machine lets no unprivileged user open events")
    return command


@contextlib.contextmanager
def server_of(user: int, *arguments: str) -> Iterator[Server]:
    with serving(*as_user(user), program(), *arguments) as server:
        yield server


def test_samples_all_of_a_user_and_nobody_else(tmp_path: Path) -> None:
    """Twelve of the workers start while pconv attaches, or after that."""
    data = tmp_path / "perf.data"
    with server_of(OTHER) as bystander, server_of(USER, "forking") as server:
        with running(PCONV, "record", "-o", data, *EACH_FAULT, "-m", "4M", "-u", USER,
                     "--", "sh", "-c", "echo on; read line") as recorder:
            assert recorder.stdout and recorder.stdout.readline() == b"on\n"
            server.workers.extend(int(server.read_line()) for _ in range(12))
            for each in bystander, server:
                for worker in each.workers:
                    os.kill(worker, signal.SIGUSR1)
                    assert each.read_line() == b"done\n"
            messages = recorder.communicate(b"\n", timeout=60)[1]
        assert recorder.returncode == 0 and b"warning" not in messages, messages
        assert served(data) == dict.fromkeys(server.workers, FAULTS)


def test_a_user_leaves_out_pconv_its_command_and_what_is_forbidden() -> None:
    data = Path(open_folder().name) / "own-user.data"
    with server_of(USER, "guarded") as server:
        messages = observe(server, *pconv_of(USER), "record", "-o", data, *EACH_FAULT,
                           "--uid", USER)
        [absent] = set(server.workers) - set(served(data))
    assert f"the process {absent} is left out, for lack of permission" in messages
    assert {stack.split(";")[0] for stack in folded(data)} == {"prefork"}


def test_stat_counts_a_user() -> None:
    with server_of(USER) as server:
        messages = observe(server, PCONV, "stat", "-j", "-e", "page-faults:u", "-u", USER)
    assert 3 * FAULTS <= json.loads(messages)["count"] < 3.5 * FAULTS


def test_wall_has_the_users_waits_and_ends_with_the_processes(tmp_path: Path) -> None:
    data = tmp_path / "perf.data"
    with running(*as_user(USER), target(), "obey") as process:
        converse(process)
        with running(PCONV, "record", "-o", data, "--wall", "-u", USER,
                     "--control", "fd:0,1") as recorder:
            assert recorder.stdin and recorder.stdout and process.stdin
            for _ in range(3):
                recorder.stdin.write(b"ping\n")
                assert recorder.stdout.read(5) == b"ack\n\0"
                converse(process, "a")
            process.stdin.close()
            assert recorder.wait(60) == 0
    stacks = folded(data)
    assert {stack.split(";")[0] for stack in stacks} == {"target"}
    assert any(";main;" in stack and stack.endswith("[blocked]") for stack in stacks)


def test_a_name_finds_the_same_as_its_number(tmp_path: Path) -> None:
    """In a pid namespace with its own /proc, root has only these processes."""
    unshare = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    need_recording()
    need_tool("unshare")
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("pid namespaces are not allowed here")
    script = 'sleep 60 & for user in root 0; do "$0" stat -j -o - $1 -u $user true; done'
    done = run(*unshare, "sh", "-ec", script, PCONV, "--per-thread -e page-faults:u")
    assert sorted(json.loads(line)["tid"] for line in done.stdout.splitlines()) == [1, 1, 2, 2]


@pytest.mark.parametrize("command", ["record", "stat"])
def test_a_user_who_is_all_forbidden(command: str) -> None:
    with server_of(OTHER):
        done = run(*pconv_of(USER), command, "-u", OTHER, "true", status=125,
                   cwd=open_folder().name)
    assert b"4 processes, such as" in done.stderr and b"run as root" in done.stderr


@pytest.mark.parametrize("arguments, complaint", [
    ("-u no-such-user", "there is no user 'no-such-user'"),
    ("-u 4294967295", "there is no user"),
    ("-u 1999999999", "no process of the user 1999999999"),
    ("-u 1999999998 -u 1999999999", "takes one USER"),
    ("-u 1999999999 -p 1999999999", "can't be combined"),
    ("-u 1999999999 -G none", "can't be combined"),
])
def test_wrong_usage(tmp_path: Path, arguments: str, complaint: str) -> None:
    done = pconv("record", *arguments.split(), "--", "touch", "ran", status=125, cwd=tmp_path)
    assert complaint in done.stderr.decode() and not os.listdir(tmp_path)
