"""What must hold however the samples are shared out among threads."""

import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest

import perfdata as pd
from harness import folded, json_lines, parse_folded, pconv

CUT = int.from_bytes(b"truncate", "big")


def busy_machine() -> tuple[pd.Recording, Counter[str]]:
    """Processes that keep changing their names and mappings. Some records come a round late."""
    data, expected = pd.Recording(), Counter[str]()
    data.event(sample_type=pd.DEFAULT | pd.CALLCHAIN)
    chance = random.Random(1)
    names: dict[int, str] = {}
    held: list[bytes] = []
    for _ in range(60):
        start = len(data.records)
        for _ in range(700):
            pid = chance.randrange(10, 30)
            if pid not in names or chance.random() < 0.05:
                names[pid] = f"n{chance.randrange(40)}"
                data.comm(pid, names[pid])
                data.mmap2(pid, 0x1000, 0x1000, f"/missing/{names[pid]}")
            depth, period = chance.randrange(1, 7), chance.randrange(1, 99)
            data.sample(pid=pid, period=period, callchain=[pd.USER, *[0x1010] * depth])
            expected[names[pid] + f";[{names[pid]}]" * depth] += period
        written = data.records[start:]
        chance.shuffle(written)
        data.records[start:], held = [*written[:400], *held], written[400:]
        data.finished_round()
    data.records += held
    return data, expected


@pytest.mark.parametrize("layout", ["file", "pipe", "compressed"])
def test_threads_change_nothing(tmp_path: Path, layout: str) -> None:
    data, expected = busy_machine()
    if layout == "compressed":
        data.compress(chunk_size=30000)
    path = data.write(tmp_path / "perf.data", pipe=layout == "pipe")
    for command in (["to-folded"], ["to-json"], ["to-pprof"], ["to-html"], ["to-firefox"],
                    ["info", "--json"]):
        results = [pconv(*command, path, "--jobs", jobs) for jobs in (1, 2, 7)]
        assert len({(result.stdout, result.stderr) for result in results}) == 1, command
        assert "a round late" not in str(results[0].stderr)
        if command == ["to-folded"]:
            assert parse_folded(results[0].stdout) == expected


@pytest.mark.parametrize("command", ["to-folded", "to-json"])
@pytest.mark.parametrize("jobs", [1, 7])
def test_the_first_damage_in_the_file_is_the_one_told(tmp_path: Path, command: str,
                                                      jobs: int) -> None:
    data = pd.Recording()
    data.event(sample_type=pd.DEFAULT | pd.CALLCHAIN)
    marker = data.words([0x1122334455667788])
    for number in range(1, 9000):
        # The later damage is earlier in time, and so is found first.
        data.sample(time=20000 - number, callchain=[0x1000])
        if number in (3000, 8000):
            data.records[-1] = data.records[-1][:-16] + marker + data.records[-1][-8:]
    path = data.write(tmp_path / "perf.data")
    offset = path.read_bytes().index(data.records[2999])
    assert f"at byte {offset}:" in str(pconv(command, path, "--jobs", jobs, status=3).stderr)


def test_counters_are_weighed_before_their_user_frames_come(tmp_path: Path) -> None:
    data = pd.Recording()
    data.event(sample_type=pd.DEFAULT | pd.READ | pd.CALLCHAIN, read_format=pd.READ_ID)
    data.comm(7, "slow")
    data.comm(8, "quick")
    for pid, value in (7, 1000), (8, 1030):
        data.sample(pid=pid, read=[(value, 100)], misc=pd.MODE_KERNEL,
                    callchain=[pd.KERNEL, 2**63, pd.USER_DEFERRED, pid])
    data.comm(7, "renamed")
    for pid in 8, 7:
        data.deferred_callchain(pid, [0x1000], pid=pid)
    assert folded(data.write(tmp_path / "perf.data")) == {
        "slow;[unknown];[unknown]": 1000,
        "quick;[unknown];[unknown]": 30,
    }


def with_flawed_event(path: Path, *names: str) -> Path:
    data = pd.Recording()
    data.comm(7, "app", event=data.event("dummy"))
    for number, name in enumerate(names, 1):
        event = data.event(name, pd.DEFAULT | pd.CALLCHAIN)
        data.mmap2(7, number << 12, 0x1000, f"/missing/{name}")
        data.sample(pid=7, event=event, callchain=[pd.USER, number << 12] + [CUT] * (name == "cut"))
    return data.write(path)


def test_warnings_are_about_the_event_that_is_converted(tmp_path: Path) -> None:
    first = with_flawed_event(tmp_path / "first.data", "whole", "cut")
    second = with_flawed_event(tmp_path / "second.data", "cut", "whole")
    other = with_flawed_event(tmp_path / "other.data", "cut")
    for arguments in [first], [first, second], [first, "--base", second], [first, other]:
        said = str(pconv("to-folded", *arguments).stderr)
        assert "100.0% /missing/whole" in said
        assert "/missing/cut" not in said and "[truncated]" not in said
    assert "1 of 1 samples (100.0%) have a cut" in str(pconv("to-folded", second).stderr)
    assert "1 of 2 samples (50.0%) have a cut" in str(pconv("to-pprof", first).stderr)


@pytest.mark.parametrize("rounds_late", [1, 2])
def test_late_side_band_is_applied_in_time_or_warned_of(tmp_path: Path, rounds_late: int) -> None:
    data = pd.Recording()
    data.sample(pid=7, time=20)
    for _ in range(rounds_late):
        data.finished_round()
    data.comm(7, "app", time=10)
    data.sample(pid=7, time=30)
    path = data.write(tmp_path / "perf.data")
    result = pconv("to-folded", path)
    problems = [problem["name"] for problem in json_lines("info", "--json", path)[0]["problems"]]
    if rounds_late == 1:
        assert parse_folded(result.stdout) == {"app;[unknown]": 2}
        assert "late_side_band" not in problems
    else:
        assert parse_folded(result.stdout) == {":7;[unknown]": 1, "app;[unknown]": 1}
        assert "warning: 1 record of mappings and tasks came more than" in str(result.stderr)
        assert "late_side_band" in problems


@pytest.mark.parametrize("pipe", [False, True])
def test_a_build_id_after_samples(tmp_path: Path, pipe: bool) -> None:
    data = pd.Recording()
    data.sample(pid=7)
    data.record(67, data.pack("i20sB3x", -1, bytes(range(20)), 20) + pd.c_string("/app", 64),
                pd.MODE_USER | 1 << 15)
    path = data.write(tmp_path / "perf.data", pipe=pipe)
    assert ("1 build id came after samples" in str(pconv("to-folded", path).stderr)) != pipe
    pconv("repair", "-o", tmp_path / "repaired.data", path)
    assert "came after samples" not in str(pconv("to-folded", tmp_path / "repaired.data").stderr)


@pytest.mark.parametrize("impossible", [2**64 - 1, 2**64 - 2, 2**63])
def test_a_time_that_no_clock_gives_is_no_time(tmp_path: Path, impossible: int) -> None:
    data = pd.Recording()
    for time, period in (10**9, 1), (2 * 10**9, 2), (impossible, 4):
        data.sample(time=time, period=period)
    path = data.write(tmp_path / "perf.data")
    found = re.search(rb'id="data">(.*?)</script>', pconv("to-html", path).stdout, re.S)
    assert found
    (recording,) = json.loads(found[1])["recordings"]
    assert recording["durationNs"] == 10**9
    assert 10**9 / 128 < recording["sliceNs"] <= 10**9 / 64
    assert sum(folded(path).values()) == 7
    assert sum(folded(path, "--time", "+0.5,").values()) == 2


def test_threads_change_nothing_without_callers(tmp_path: Path) -> None:
    data = pd.Recording()
    data.mmap2(7, 0x1000, 0x10000, "/missing/app")
    for number in range(300):
        data.sample(pid=7, ip=0x1000 + number * 37 % 300)
    path = data.write(tmp_path / "perf.data")
    assert len({pconv("to-pprof", path, "--jobs", jobs).stdout for jobs in [1, *[2, 7] * 5]}) == 1


@pytest.mark.parametrize("jobs", [1, 7])
def test_an_exec_ends_with_the_first_sample_in_user_mode(tmp_path: Path, jobs: int) -> None:
    data = pd.Recording()
    data.event(sample_type=pd.DEFAULT | pd.CALLCHAIN)
    data.mmap2(7, 0x1000, 0x1000, "/missing/old")
    data.comm(7, "app", exec=True)
    data.mmap2(7, 0x5000, 0x1000, "/missing/new")
    in_kernel = [pd.KERNEL, 2**63, pd.USER, 0x1010]
    data.sample(pid=7, period=1, misc=pd.MODE_KERNEL, callchain=in_kernel)
    data.sample(pid=7, period=2, callchain=[pd.USER, 0x5010])
    data.sample(pid=7, period=4, misc=pd.MODE_KERNEL, callchain=in_kernel)
    assert folded(data.write(tmp_path / "perf.data"), "--jobs", jobs) == {
        "app;[old];[unknown]": 1,
        "app;[new]": 2,
        "app;[unknown];[unknown]": 4,
    }
