"""`pconv record --wall`. A busy machine blurs the parts, so bench/wall checks them closely."""

import json
import os
import platform
import re
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import (PCONV, ROOT, compile_program, folded, is_sanitized, json_lines, need_tool,
                     pconv, run)
from recorder import controlled, open_folder, record, running, wait_until, weight_under
from wall import PARTS, built, given_five_tries, may_read_others, measure, need_stacks, user

USERS = ["root", "ordinary"]
SWITCHES = "bench/workloads/switches.c"
SECOND = 10**9


def lives(recording: Path) -> dict[int, int]:
    """From each thread's fork, or the command's exec, to its exit."""
    starts, lengths = {}, {}
    listing = pconv("to-json", "--records", recording).stdout
    for each in map(json.loads, re.findall(rb'^{"type":"(?:FORK|COMM|EXIT)".*', listing, re.M)):
        at = each.get("sample_id", each).get("time")
        if each["type"] in ("FORK", "COMM") and at:
            starts.setdefault(each["tid"], at)
        elif each["type"] == "EXIT":
            lengths[each["tid"]] = at - starts[each["tid"]]
    return lengths


def thread_totals(recording: Path) -> Counter[int]:
    totals: Counter[int] = Counter()
    for stack, weight in folded("--tid", recording).items():
        totals[int(stack.split(";")[0].rpartition("/")[2])] += weight
    return totals


def about(lengths: object) -> object:
    """A clock's sample stands for a whole period, so a thread's total can be a few over."""
    return pytest.approx(lengths, abs=6e6, rel=0.005)


def check_totals(recording: Path) -> None:
    assert thread_totals(recording) == about(lives(recording))


@pytest.mark.parametrize("name", USERS)
@pytest.mark.parametrize("is_attached", [False, True], ids=["command", "attached"])
@pytest.mark.parametrize("frame_pointers", [False, True], ids=["plain", "fp"])
@given_five_tries
def test_the_parts_of_a_program_that_times_itself(name: str, is_attached: bool,
                                                  frame_pointers: bool) -> None:
    if is_attached and name != "root" and not may_read_others():
        pytest.skip("Yama keeps a user from reading a process that it did not start")
    own, recorded, stacks = measure(user(name), is_attached, frame_pointers, rounds=12)
    assert recorded["life"] == pytest.approx(own["life"], rel=0.03, abs=0.03 * SECOND)
    assert all(recorded[part] < own[part] + 0.03 * own["life"] for part in PARTS)
    # Without root, the time that a busy machine keeps it from a CPU has no stack.
    kept_waiting = weight_under(stacks, "[no stack];[preempted]")
    need_stacks(all(recorded[part] > max(0.7 * own[part] - kept_waiting, 0) for part in PARTS))
    waiting = {stack: n for stack, n in stacks.items()
               if ";wait_for_pipe;" in stack and not stack.endswith("[preempted]")}
    assert weight_under(waiting, "[blocked]") > 0.9 * sum(waiting.values())
    assert name != "root" or any("sys_read" in stack for stack in waiting)


@pytest.mark.parametrize("name", USERS)
@given_five_tries
def test_blocking_calls_end_as_without_it(name: str) -> None:
    who, program = user(name), built("tests/programs/blocking_calls.c")
    expected = b"epoll_wait 0 0\nrecv -1 11\nsigtimedwait -1 11\nwrite 1048576 0\n"
    assert run(program).stdout == run(*who.record(program)).stdout == expected
    stacks = folded("-e", "offcpu-time", who.output)
    for call in "epoll_wait", "recv", "write":
        waited = sum(n for stack, n in stacks.items() if re.search(f";main;.*{call}", stack))
        need_stacks(waited > 0.1 * SECOND)


@pytest.mark.parametrize("name", USERS)
def test_threads_that_never_run_are_seen_and_long_waits_are_split(name: str) -> None:
    who = user(name)
    with running(*who.prefix, built("tests/programs/waits.c"), 1, "attached") as process:
        assert process.stdout and process.stdout.readline() == b"ready\n"
        wait_until(lambda: "helper" in run("ps", "-Lp", process.pid).stdout.decode())
        run(*who.record("-p", process.pid, "--duration", 2.3))
    stacks = folded(who.output)
    assert weight_under(stacks, "[blocked]") == pytest.approx(2 * 2.3 * SECOND, rel=0.1)
    assert sum(folded("--time", "+0.25,+0.75", who.output).values()) == pytest.approx(SECOND)
    if name == "root" or may_read_others():
        assert weight_under(stacks, "main;wait_for_line") == pytest.approx(2.3 * SECOND, rel=0.1)
        assert max(s["period"] for s in json_lines("to-json", "--lines", who.output)) < 1.5 * SECOND


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O0 -shared -fPIC",
                                   "-O2 -shared -fPIC -fstack-clash-protection"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@given_five_tries
def test_a_recovered_frame_pointer_gives_the_true_callers(tmp_path: Path, compiler: str,
                                                          flags: str) -> None:
    """--all-user makes root, too, read the blocked threads."""
    if platform.machine() != "x86_64":
        pytest.skip("frame pointers are recovered only on x86-64")
    code = compile_program(tmp_path / "code", ROOT / "tests" / "programs" / "blocked_frames.c",
                           "-fno-omit-frame-pointer", *flags.split(),
                           *["-c"] * ("-shared" not in flags), compiler=compiler)
    main = "void block_everywhere(void); int main(void) { block_everywhere(); return 0; }"
    record(tmp_path / "a.data", "--wall", "--all-user",
           compile_program(tmp_path / "app", main, code))
    stacks = folded("--no-inline", "-e", "offcpu-time", tmp_path / "a.data")
    callers = {re.sub(r"^app;_start;.*;main;block_everywhere;|;usleep;.*", "", stack)
               for stack in stacks if ";usleep;" in stack}
    # No prologue tells the size of these two frames, so they may be cut.
    callers = {re.sub(r"app;\[truncated\];(with_array|aligned)", r"\1", stack) for stack in callers}
    in_handler = {stack for stack in callers if stack.endswith("handler")}
    others = {"over_litter", "with_pages", "with_array", "aligned", "after_arguments",
              ";".join(["recursive"] * 4)}
    assert len(in_handler) <= 1 and all(re.match(r"\w*raise", stack) for stack in in_handler)
    assert callers - in_handler <= others
    need_stacks(in_handler and callers >= others)


@given_five_tries
def test_a_frame_pointer_that_can_not_be_proven_cuts_the_stack(tmp_path: Path) -> None:
    """The walk from the right one would not reach the bottom within the copy."""
    if platform.machine() != "x86_64":
        pytest.skip("frame pointers are recovered only on x86-64")
    program = compile_program(tmp_path / "app", """#include <unistd.h>
        static void down(int depth) { if (depth) down(depth - 1); else usleep(200000); }
        int main(void) { down(100); }""", "-O0")
    flags = ["--wall", "--call-graph", "auto,1024", program]
    record(tmp_path / "a.data", "--all-user", *flags)
    done = pconv("to-folded", "--no-inline", "-e", "offcpu-time", tmp_path / "a.data")
    need_stacks(b";usleep;" in done.stdout)
    assert b"app;[truncated];down;usleep;" in done.stdout and b"too few registers" in done.stderr
    if not os.geteuid():
        record(tmp_path / "a.data", *flags[:1], program)
        assert weight_under(folded(tmp_path / "a.data"), "main" + ";down" * 101) > 0.19 * SECOND


def test_paused_time_does_not_count(tmp_path: Path) -> None:
    least = most = 0.0
    with controlled(tmp_path / "a.data", "--wall", "sleep", 60) as recorder:
        for _ in range(2):
            time.sleep(0.2)
            asked = time.monotonic()
            recorder.send("enable")
            enabled = time.monotonic()
            time.sleep(0.2)
            least += time.monotonic() - enabled
            recorder.send("disable")
            most += time.monotonic() - asked
        time.sleep(0.2)
        recorder.stop()
    stacks = folded(tmp_path / "a.data")
    assert least * SECOND <= sum(stacks.values()) <= most * SECOND
    assert sum(n for stack, n in stacks.items() if "nanosleep" in stack) > 0.9 * least * SECOND


@pytest.mark.parametrize("name", USERS)
def test_a_storm_costs_stacks_but_not_time(name: str) -> None:
    who = user(name)
    command = who.record(built(SWITCHES), "ping-pong", 60000)
    start = time.monotonic()
    done = run(*command)
    most = (time.monotonic() - start) * SECOND
    assert re.search(rb"warning: .* of blocked time .* has no stack", done.stderr)
    totals, lengths = thread_totals(who.output), lives(who.output)
    assert len(totals) == 2 and {tid: totals[tid] for tid in lengths} == about(lengths)
    # A slow recorder can lose a thread's exit. It then counts until it finds the thread gone.
    for tid in totals.keys() - lengths.keys():
        assert b"were lost" in done.stderr
        assert 0.95 * float(done.stdout) * SECOND < totals[tid] < most


def test_the_advice_for_a_storm_gives_each_wait_its_stack() -> None:
    if is_sanitized():
        pytest.skip("a sanitized recorder can't keep up with a sample at each switch")
    who, workload = user("root"), [built(SWITCHES), "ping-pong", 30000]
    errors = run(*who.record(*workload)).stderr.decode()
    match = re.search(r"record as root with (.*) in place of --wall, .* with (.*)", errors)
    if not match:
        pytest.skip("this machine is too slow for a storm")
    record(who.output, *match[1].split(), *workload)
    stacks = folded(*match[2].split(), who.output)
    blocked = {stack: n for stack, n in stacks.items() if stack.endswith("[blocked]")}
    assert weight_under(blocked, "[no stack]") < 0.1 * sum(blocked.values())


def test_time_with_lost_records_is_neither_lost_nor_a_wait(tmp_path: Path) -> None:
    """The recorder stands still while the threads switch more often than its rings can hold."""
    program = built(SWITCHES)
    with running("sh", "-c", f'read _; exec "{program}" ping-pong 1000000000') as process:
        assert process.stdin
        with controlled(tmp_path / "a.data", "--wall", "-p", process.pid) as recorder:
            start = time.monotonic()
            recorder.send("enable")
            process.stdin.write(b"\n")
            time.sleep(0.1)
            recorder.process.send_signal(signal.SIGSTOP)
            status = Path(f"/proc/{process.pid}/status")
            wait_until(lambda: sum(map(int, re.findall(r"ctxt_switches:\s*(\d+)",
                                                       status.read_text()))) > 150000)
            process.send_signal(signal.SIGSTOP)
            recorder.process.send_signal(signal.SIGCONT)
            recorder.catch_up()
            time.sleep(0.4)
            recorder.send("disable")
            length = (time.monotonic() - start) * SECOND
            assert b"were lost" in recorder.stop()
    stacks = folded("--tids", process.pid, tmp_path / "a.data")
    assert sum(stacks.values()) == pytest.approx(length, rel=0.05)
    # It is found blocked again afterwards, although the switch that stopped it was lost.
    assert max(n for stack, n in stacks.items()
               if "[no stack]" not in stack and "[blocked]" in stack) > 0.25 * SECOND
    assert weight_under(stacks, "[unknown state]")


@pytest.mark.parametrize("name", USERS)
def test_the_first_waits_of_a_pool_are_not_running_time(name: str) -> None:
    who = user(name)
    with running(*who.prefix, built(SWITCHES), "server", 100, 20, 10**6) as process:
        wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) > 100)
        run(*who.record("-p", process.pid, "--duration", 0.05))
    threads = json.loads(pconv("info", "--json", who.output).stdout)["threads"]
    times = [(each["running_ns"], each["blocked_ns"]) for each in threads]
    assert sum(ran for ran, _ in times) < 0.03 * sum(blocked for _, blocked in times)


def test_the_added_clock_keeps_its_own_rate_and_name(tmp_path: Path) -> None:
    data = tmp_path / "a.data"
    with running("sh", "-c", "while :; do :; done") as process:
        options = ["--wall", "-e", "page-faults", "-c", 1, "-p", process.pid]
        with controlled(data, *options) as recorder:
            recorder.send("enable cpu-clock")
            recorder.send("enable")
            time.sleep(0.2)
            assert b"all events start and stop together" in recorder.stop()
    lines = json_lines("to-json", "--lines", "-e", "cpu-clock", data)
    assert {each["period"] for each in lines if "period" in each} == {SECOND // 999}


def test_where_stacks_are_denied_the_lengths_stay() -> None:
    who = user("ordinary")
    program = compile_program(Path(open_folder().name) / "private", """
        #include <sys/prctl.h>
        #include <unistd.h>
        int main(void) {
            for (int i = 0; i < 5; i++)
                usleep(5000);
            return prctl(PR_SET_DUMPABLE, 0) || usleep(300000);
        }""")
    errors = run(*who.record(program)).stderr
    if b"user mode only" not in errors:
        pytest.skip("this machine lets any user sample the kernel")
    assert b"may not read the threads" in errors and b"record as root" in errors
    assert folded(who.output)["private;[no stack];[blocked]"] >= 0.3 * SECOND
    if not os.geteuid():
        root = user("root")
        run(*root.record(*who.prefix, program))
        assert weight_under(folded(root.output), "main;usleep") >= 0.3 * SECOND


@pytest.mark.parametrize("options", ["-g", "--call-graph dwarf", "--call-graph none", "-z", "-i",
                                     "--all-user", "-k boottime", "-e task-clock,page-faults",
                                     "-e page-faults", "-c 500000", "--no-names", "-o -"])
@given_five_tries
def test_other_flags(tmp_path: Path, options: str) -> None:
    data = tmp_path / "a.data"
    done = pconv("record", "--off-cpu", "-o", data, *options.split(),
                 built("tests/programs/waits.c"), 3)
    if options == "-o -":
        data.write_bytes(done.stdout)
    pconv("check", data)
    stacks = folded("--comms", "waits", data)
    assert weight_under(stacks, "[blocked]") > 0.2 * SECOND
    if options not in ("-i", "-o -"):
        check_totals(data)
    if options not in ("-g", "--call-graph none"):
        need_stacks(weight_under(stacks, "main;wait_for_lock") > 0.1 * SECOND)


def test_processes_that_come_and_go_and_a_thread_that_execs(tmp_path: Path) -> None:
    record(tmp_path / "a.data", "--wall", "sh", "-c", "for i in 1 2 3; do sleep 0.05 | cat; done")
    check_totals(tmp_path / "a.data")
    program = compile_program(tmp_path / "app", """#include <pthread.h>
        #include <unistd.h>
        static void *go(void *unused) { execlp("sleep", "sleep", "0.3", NULL); return unused; }
        int main(void) { pthread_t t; return pthread_create(&t, 0, go, 0) || pause(); }""")
    start = time.monotonic()
    record(tmp_path / "b.data", "--wall", program)
    total = sum(folded(tmp_path / "b.data").values())
    assert 0.3 * SECOND < total < 1.5 * (time.monotonic() - start) * SECOND


def test_what_is_refused(tmp_path: Path) -> None:
    for flags, reason in ("-C 0", b"another CPU"), ("-e {cpu-clock,page-faults}:S", b"without :S"):
        done = pconv("record", "--wall", *flags.split(), "true", status=125, cwd=tmp_path)
        assert reason in done.stderr


def test_wall_is_the_default_and_its_parts_can_be_had(tmp_path: Path) -> None:
    data = tmp_path / "a.data"
    record(data, "--wall", built("tests/programs/waits.c"), 3)
    events = {e["name"].split(":")[0]: e["weight"]
              for e in json.loads(pconv("info", "--json", data).stdout)["events"]}
    assert events["wall"] == events["cpu-clock"] + events["offcpu-time"] + events["unsampled-time"]
    assert sum(folded(data).values()) == events["wall"]
    for name in "cpu-clock", "offcpu-time":
        assert sum(folded("-e", name, data).values()) == events[name]
    assert {sample["event"] for sample in json_lines("to-json", "--lines", data)} == {"wall"}


@pytest.mark.parametrize("name", USERS)
@given_five_tries
def test_perf_shows_the_same_waits(name: str) -> None:
    need_tool("perf")
    who = user(name)
    run(*who.record(built("tests/programs/waits.c"), 3))
    done = run("perf", "script", "-f", "-i", who.output, "--no-inline", "-F", "event,period,ip,sym")
    assert not done.stderr
    theirs = [(int(text.split()[0]), text) for text in done.stdout.decode().strip().split("\n\n")
              if text.split()[1] == "offcpu-time:"]
    ours = folded("-e", "offcpu-time", who.output)
    assert sum(n for n, text in theirs if "wait_for_lock" in text) == weight_under(
        ours, "wait_for_lock")
    need_stacks(weight_under(ours, "wait_for_lock") > 0.1 * SECOND)


def test_a_killed_recorder_leaves_its_waits(tmp_path: Path) -> None:
    data = tmp_path / "a.data"
    with running(PCONV, "record", "--wall", "-o", data, built("tests/programs/waits.c"),
                 1000) as recorder:
        wait_until(lambda: data.exists() and b"wait_for_lock" in pconv(
            "to-folded", "--salvage", data, status=None).stdout)
        recorder.kill()
    assert weight_under(folded("--salvage", data), "[blocked]") > 0


@pytest.mark.slow
@pytest.mark.parametrize("name", USERS)
def test_the_manuals_database_waits_for_row_locks(name: str) -> None:
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin/pgbench"))
    if not folders:
        pytest.skip("PostgreSQL is not installed")
    if name != "root" and not may_read_others():
        pytest.skip("Yama keeps a user from reading a process that it did not start")
    tools, owner, who = folders[-1].parent, user("ordinary"), user(name)
    home = owner.output.parent
    run(*owner.prefix, tools / "initdb", "-N", "-U", "bench", "-D", home / "data", cwd=home)
    client = ["-h", home, "-U", "bench", "postgres"]
    with running(*owner.prefix, tools / "postgres", "-D", home / "data", "-k", home, "-h", "",
                 cwd=home) as server:
        wait_until(lambda: not run(tools / "pgbench", "-i", *client, status=None).returncode)
        # A few holders are slow, as a recorder that falls behind has no stacks for short waits.
        slow = home / "slow.sql"
        slow.write_text("BEGIN;\nUPDATE pgbench_branches SET bbalance = 0;\n\\sleep 50 ms\nEND;\n")
        with running(tools / "pgbench", "-n", "-c", 8, "-T", 60, "-P", 1, "-b", "tpcb-like@9",
                     "-f", slow, *client) as load:
            assert load.stderr and load.stderr.readline().startswith(b"progress")
            run(*who.record("-p", server.pid, "--children", "--duration", 2))
            load.kill()
        server.send_signal(signal.SIGINT)
        server.wait(60)
    clients = {stack: n for stack, n in folded(who.output).items() if ";PostgresMain;" in stack}
    assert weight_under(clients, "LockAcquireExtended") > 0.3 * sum(clients.values()) > SECOND
