"""Waits in each of their encodings, and the event wall, from recordings built byte by byte."""

import json
from pathlib import Path
from typing import Any

import pytest

from harness import folded, json_lines, pconv
from perfdata import (CALLCHAIN, CMDLINE, CPU, DEFAULT, FLAG_SAMPLE_ID_ALL, KERNEL, MODE_KERNEL,
                      OSRELEASE, RAW, USER, Event, Recording, c_string)

MS = 10**6
START = 1000 * MS
FALSE_TIME = 2**64 - 2**32
FIELDS = DEFAULT | CPU | CALLCHAIN
WORK, LOCK, READ = [USER, 0x1010], [USER, 0x5010, 0x1020], [USER, 0x5020, 0x9010]
IN_WORK, IN_LOCK, IN_READ = "app;[app]", "app;[app];[libc.so.6]", "app;[libio.so];[libc.so.6]"


class Threads(Recording):
    """Times are in milliseconds from START."""

    def begin(self, clock: bool = True) -> None:
        self.event("cpu-clock" if clock else "cycles", FIELDS, type=int(clock))

    def describe(self, *tids: int) -> None:
        for tid in 7, *tids:
            self.comm(7, "app", tid, time=1)
        for start, name in (0x1000, "app"), (0x5000, "libc.so.6"), (0x9000, "libio.so"):
            self.mmap(7, start, 0x1000, f"/missing/{name}", time=1)

    def switch(self, at: float, how: str, tid: int = 7, cpu_wide: bool = False) -> None:
        misc = {"in": 0, "blocked": 1 << 13, "preempted": 3 << 13}[how]
        self.kernel_record(14 + cpu_wide, bytes(8 * cpu_wide), misc, pid=7 if tid else 0, tid=tid,
                           time=START + int(at * MS))

    def stack(self, at: float, event: Event, chain: list[int], period: int = 1, tid: int = 7,
              **more: Any) -> None:
        self.sample(chain[1] if chain else 0, period, chain, event=event, pid=7, tid=tid,
                    time=START + int(at * MS), **more)

    def tick(self, at: float, tid: int = 7) -> None:
        self.stack(at, self.events[0], WORK, MS, tid)


def with_switches(name: str = "sched:sched_switch", big_endian: bool = False,
                  cpu_wide: bool = False, clock: bool = True) -> Threads:
    """3 ms of samples, 40 in a lock, 5 preempted, 20 in a read, 2 in no sample: 70 in all."""
    data = Threads(big_endian)
    data.begin(clock)
    kind = {"type": 2, "config": 300} if ":" in name else {"type": 1, "config": 3}
    switches = data.event(name, FIELDS, **kind)
    data.describe()
    data.switch(0, "in", cpu_wide=cpu_wide)
    for start, end, how, chain in [(2, 42, "blocked", LOCK), (44, 49, "preempted", WORK),
                                   (50, 70, "blocked", READ)]:
        data.tick(start - 1)
        data.stack(start - 0.001, switches, chain)
        data.switch(start, how, cpu_wide=cpu_wide)
        if cpu_wide:
            data.switch(start, "in", 0, True)
            data.switch(end, "preempted", 0, True)
        data.switch(end, "in", cpu_wide=cpu_wide)
    data.exit(7, time=START + 70 * MS)
    data.switch(70.1, "blocked", cpu_wide=cpu_wide)  # a thread's last switch follows its exit
    data.comm(9, "later", time=START + 90 * MS)
    return data


WAITS = {f"{IN_LOCK};[blocked]": 40 * MS, f"{IN_WORK};[preempted]": 5 * MS,
         f"{IN_READ};[blocked]": 20 * MS}
WALL = WAITS | {IN_WORK: 3 * MS, "app;[no stack]": 2 * MS}


@pytest.mark.parametrize("options", [
    {}, {"name": "context-switches"}, {"big_endian": True}, {"cpu_wide": True}], ids=str)
@pytest.mark.parametrize("pipe", [False, True])
def test_waits_are_derived_from_switches(tmp_path: Path, options: dict[str, Any],
                                         pipe: bool) -> None:
    path = with_switches(**options).write(tmp_path / "a.data", pipe=pipe)
    for jobs in 1, 3:
        assert folded("-j", jobs, "-e", "offcpu-time", path) == WAITS
        assert folded("-j", jobs, "-e", "wall", path) == WALL


def test_derived_events_stay_out_unless_asked_for(tmp_path: Path) -> None:
    path = with_switches().write(tmp_path / "a.data")
    assert folded(path) == {IN_WORK: 3 * MS}
    assert {s["event"] for s in json_lines("to-json", "--lines", path)} == {
        "cpu-clock", "sched:sched_switch"}
    info = json.loads(pconv("info", "--json", path).stdout)
    assert [event["name"] for event in info["events"]] == ["cpu-clock", "sched:sched_switch"]
    assert info["derived_events"] == ["offcpu-time", "wall"]
    assert b"--event wall" in pconv("info", path).stdout


def test_json_has_each_wait_at_its_end(tmp_path: Path) -> None:
    path = with_switches().write(tmp_path / "a.data")
    samples = json_lines("to-json", "--lines", "-e", "offcpu-time", path)
    assert [(s["timestamp"] - START, s["period"], s["event"], s["callchain"][0]["symbol"])
            for s in samples] == [(42 * MS, 40 * MS, "offcpu-time", "[blocked]"),
                                  (49 * MS, 5 * MS, "offcpu-time", "[preempted]"),
                                  (70 * MS, 20 * MS, "offcpu-time", "[blocked]")]


def test_a_range_of_time_gets_its_part_of_a_wait(tmp_path: Path) -> None:
    path = with_switches().write(tmp_path / "a.data")
    assert folded("-e", "offcpu-time", "--time", "1.010,1.020", path) == {
        f"{IN_LOCK};[blocked]": 10 * MS}
    assert folded("-e", "offcpu-time", "--time", "1.040,1.055", path) == {
        f"{IN_LOCK};[blocked]": 2 * MS, f"{IN_WORK};[preempted]": 5 * MS,
        f"{IN_READ};[blocked]": 5 * MS}


def test_wall_is_refused_without_a_clock_or_waits(tmp_path: Path) -> None:
    path = with_switches(clock=False).write(tmp_path / "a.data")
    for command in "to-folded", "to-json", "to-pprof", "to-html", "info":
        errors = pconv(command, "-e", "wall", path, status=2).stderr
        assert b"cpu-clock or task-clock" in errors and b"--event offcpu-time" in errors
    assert folded("-e", "offcpu-time", path) == WAITS

    data = Threads()
    data.begin()
    data.tick(1)
    for event in "wall", "offcpu-time":
        errors = pconv("to-folded", "-e", event, data.write(path), status=2).stderr
        assert b"does not tell when threads waited" in errors and b"record --wall" in errors


def test_an_event_that_is_named_wall_keeps_its_name(tmp_path: Path) -> None:
    data = with_switches()
    data.events[0].name = "wall"
    assert folded("-e", "wall", data.write(tmp_path / "a.data")) == {IN_WORK: 3 * MS}


def test_switches_alone_give_lengths_and_open_waits_end_with_the_recording(tmp_path: Path) -> None:
    data = Threads()
    data.begin()
    data.describe(8)
    data.switch(0, "blocked")
    data.switch(10, "in")
    data.switch(11, "blocked", tid=8)
    data.tick(31)
    done = pconv("to-folded", "--tid", "-e", "offcpu-time", data.write(tmp_path / "a.data"))
    assert done.stdout.decode().splitlines() == [f"app-7/7;[no stack];[blocked] {10 * MS}",
                                                 f"app-7/8;[no stack];[blocked] {20 * MS}"]
    assert b"100.0% of the time has no stack" in done.stderr and b"record --wall" in done.stderr


@pytest.mark.parametrize("gap", ["lost record", "no switch back"])
def test_a_wait_whose_end_is_missing_is_not_one(tmp_path: Path, gap: str) -> None:
    data = Threads()
    data.begin()
    switches = data.event("context-switches", FIELDS, type=1, config=3)
    data.describe()
    data.stack(0, switches, LOCK)
    data.switch(0, "blocked")
    if gap == "lost record":
        data.lost(2, time=START + 20 * MS)
        data.switch(30, "in")
    data.switch(30, "blocked")
    data.switch(34, "in")
    path = data.write(tmp_path / "a.data")
    assert folded("-e", "wall", path) == {"app;[unknown state]": 30 * MS,
                                          "app;[no stack];[blocked]": 4 * MS}
    assert b"(88.2%) no record tells whether" in pconv("to-folded", "-e", "wall", path).stderr
    thread, = json.loads(pconv("info", "--json", "-e", "wall", path).stdout)["threads"]
    assert (thread["running_ns"], thread["unknown_ns"]) == (0, 30 * MS)
    assert b"0.0%    11.8%       0.0%    88.2%" in pconv("info", "-e", "wall", path).stdout


def test_an_input_without_switches_adds_nothing_to_wall(tmp_path: Path) -> None:
    plain = Threads()
    plain.begin()
    plain.describe()
    plain.tick(1)
    plain.exit(7, time=START + 900 * MS)
    inputs = [plain.write(tmp_path / "plain.data"), with_switches().write(tmp_path / "a.data")]
    assert folded("-e", "wall", *inputs) == folded("-e", "wall", *inputs[::-1]) == WALL
    assert b"plain.data is left out" in pconv("to-folded", "-e", "wall", *inputs).stderr
    assert b"does not tell" in pconv("to-json", "-e", "wall", *inputs, status=2).stderr


def test_counting_waits_gets_a_warning(tmp_path: Path) -> None:
    path = with_switches().write(tmp_path / "a.data")
    for event, is_warned in ("wall", True), ("cpu-clock", False):
        errors = pconv("to-folded", "--weight", "samples", "-e", event, path).stderr
        assert (b"counts a wait as one" in errors) == is_warned


def test_a_stack_is_of_one_wait_and_an_id_may_be_used_again(tmp_path: Path) -> None:
    data = Threads()
    data.begin()
    switches = data.event("context-switches", FIELDS, type=1, config=3)
    data.describe(8)
    data.stack(0, switches, LOCK, tid=8)
    for at, how in (0, "blocked"), (5, "in"), (5, "blocked"), (7, "in"):
        data.switch(at, how, 8)
    data.exit(7, tid=8, time=START + 7 * MS)
    data.fork(7, 7, tid=8, time=START + 50 * MS)
    for at, how in (50, "in"), (50, "preempted"), (51, "in"):
        data.switch(at, how, 8)
    assert folded("-e", "wall", data.write(tmp_path / "a.data")) == {
        f"{IN_LOCK};[blocked]": 5 * MS, "app;[no stack];[blocked]": 2 * MS,
        "app;[no stack];[preempted]": MS}


def test_an_old_kernel_does_not_tell_why(tmp_path: Path) -> None:
    data = with_switches()
    data.features[OSRELEASE] = data.pack("I", 8) + c_string("4.14.1")
    done = pconv("to-folded", "-e", "offcpu-time", data.write(tmp_path / "a.data"))
    assert f"{IN_LOCK} {40 * MS}\n".encode() in done.stdout and b"[blocked]" not in done.stdout
    assert b"does not tell why" in done.stderr


def test_some_cpus_get_a_warning(tmp_path: Path) -> None:
    data = with_switches()
    words = ["perf", "record", "-aC0"]
    data.features[CMDLINE] = data.pack("I", 3) + b"".join(
        data.pack("I", 8) + c_string(word) for word in words)
    assert b"only some CPUs" in pconv("to-folded", "-e", "wall",
                                      data.write(tmp_path / "a.data")).stderr


def test_simpleperf_without_switch_records(tmp_path: Path) -> None:
    data = Threads()
    data.begin()
    switches = data.event("sched:sched_switch", FIELDS, type=2, config=300)
    data.features[129] = b"trace_offcpu\0true\0"
    data.describe()
    data.stack(0, switches, LOCK)
    data.stack(10, switches, READ)
    data.tick(14)
    assert folded("-e", "offcpu-time", data.write(tmp_path / "a.data")) == {
        IN_LOCK: 10 * MS, IN_READ: 4 * MS}


def perfs_own(in_raw_data: bool, big_endian: bool = False) -> Threads:
    """Its sums come last, so the mappings of a short recording still wait to be sorted."""
    data = Threads(big_endian)
    data.begin()
    waits = data.event("offcpu-time", DEFAULT | CPU | (RAW if in_raw_data else CALLCHAIN), type=1,
                       config=10, flags=FLAG_SAMPLE_ID_ALL)
    data.describe(8)
    data.tick(0)
    data.tick(900)
    for index, (chain, length) in enumerate([(LOCK, 700 * MS), (READ, 90 * MS), ([USER], MS)]):
        raw = data.pack("ii", 7, 8) + data.words([length, len(chain), *chain, 0])
        more = {"raw": raw} if in_raw_data else {"pid": 7, "tid": 8, "period": length}
        data.sample(0, callchain=chain, event=waits, time=FALSE_TIME + index, **more)
    return data


@pytest.mark.parametrize("in_raw_data", [False, True])
@pytest.mark.parametrize("big_endian", [False, True])
def test_both_layouts_of_perf(tmp_path: Path, in_raw_data: bool, big_endian: bool) -> None:
    path = perfs_own(in_raw_data, big_endian).write(tmp_path / "a.data")
    waits = {f"{IN_LOCK};[blocked]": 700 * MS, f"{IN_READ};[blocked]": 90 * MS,
             "app;[no stack];[blocked]": MS}
    assert folded("-e", "offcpu-time", path) == waits
    assert folded("-e", "wall", path) == waits | {IN_WORK: 2 * MS}
    assert json.loads(pconv("info", "--json", path).stdout)["duration_ns"] == 900 * MS
    [lock, *_] = [s for s in json_lines("to-json", "--lines", path) if s["event"] == "offcpu-time"]
    assert (lock["tid"], lock["timestamp"], lock["callchain"][0]["dso"]) == (8, -1, "libc.so.6")


def test_perfs_sums_have_no_place_in_a_range(tmp_path: Path) -> None:
    done = pconv("to-folded", "-e", "wall", "--time", "+0,+1",
                 perfs_own(False).write(tmp_path / "a.data"))
    assert done.stdout == f"{IN_WORK} {2 * MS}\n".encode()
    assert b"3 waits have no time" in done.stderr


def test_perfs_swapped_ids_and_short_raw_data(tmp_path: Path) -> None:
    data = perfs_own(True)
    raw = data.pack("ii", 8, 7) + data.words([600 * MS, len(WORK), *WORK, 0])
    data.sample(0, raw=raw, event=data.events[1], time=START + 950 * MS, misc=MODE_KERNEL)
    stacks = folded("--tid", "-e", "offcpu-time", data.write(tmp_path / "a.data"))
    assert stacks["app-7/8;[app];[blocked]"] == 600 * MS

    data.sample(0, raw=raw[:20], event=data.events[1], time=START + 960 * MS)
    path = data.write(tmp_path / "a.data")
    errors = pconv("to-folded", "-e", "offcpu-time", path, status=5).stderr.decode()
    assert f"at byte {data.spans[-1].start}" in errors and "too short" in errors
    assert folded("-e", "cpu-clock", path) == {IN_WORK: 2 * MS}


def test_info_ranks_waits_by_the_code_that_asked(tmp_path: Path) -> None:
    data = with_switches()
    data.describe(8)
    data.stack(-500, data.events[1], [KERNEL, 0xFFFF000000001000, *READ], tid=8, misc=MODE_KERNEL)
    data.switch(-500, "blocked", 8)
    info = json.loads(pconv("info", "--json", "-e", "wall", data.write(tmp_path / "a.data")).stdout)
    assert [(row["name"], row["self"] // MS, row["waiting"] // MS)
            for row in info["hottest_functions"]] == [
        ("[libio.so]", 610, 610), ("[app]", 48, 45), ("[no stack]", 2, 0)]
    assert info["threads"] == [
        {"pid": 7, "tid": 7, "comm": "app", "running_ns": 5 * MS, "blocked_ns": 60 * MS,
         "preempted_ns": 5 * MS, "blocked_most_in": "[app]"},
        {"pid": 7, "tid": 8, "comm": "app", "running_ns": 0, "blocked_ns": 590 * MS,
         "preempted_ns": 0, "blocked_most_in": "[libio.so]"}]


@pytest.mark.parametrize("step, threads, is_idle", [(1, 1, False), (5, 1, True), (5, 5, True)])
def test_info_names_wall_for_an_idle_recording(tmp_path: Path, step: int, threads: int,
                                               is_idle: bool) -> None:
    data = Threads()
    data.begin()
    for at in range(0, 500, step):
        for tid in range(threads):
            data.tick(at, 7 + tid)
    text = pconv("info", data.write(tmp_path / "a.data")).stdout
    assert (b"mostly idle" in text and b"record --wall" in text) == is_idle


def test_a_build_of_many_short_processes_is_not_idle(tmp_path: Path) -> None:
    data = Threads()
    data.begin()
    for at in range(500):
        data.sample(period=MS, pid=10 + at // 20, time=START + at * MS)
    assert b"idle" not in pconv("info", data.write(tmp_path / "a.data")).stdout
