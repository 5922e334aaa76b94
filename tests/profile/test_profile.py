"""Time order, processes, mappings and weights, on recordings built for the purpose."""

import random
from pathlib import Path
from typing import Any

import pytest

import perfdata as pd
from harness import folded, json_lines, pconv
from jit_names import NamedRecording


def started(**event: Any) -> pd.Recording:
    data = pd.Recording()
    data.event(**event)
    data.comm(7, "app")
    data.mmap2(7, 0x1000, 0x4000, "/missing/one")
    return data


def places(data: pd.Recording, tmp_path: Path, *flags: str) -> dict[str, int]:
    return folded("--addrs", *flags, data.write(tmp_path / "perf.data"))


@pytest.mark.parametrize("kind", ["mmap", "mmap2"])
def test_a_new_mapping_cuts_an_old_one_from_its_time_on(tmp_path: Path, kind: str) -> None:
    data = started()
    data.sample(pid=7, ip=0x2010)
    getattr(data, kind)(7, 0x2000, 0x1000, "/missing/two", offset=0x8000)
    for ip in 0x1010, 0x2010, 0x3010, 0x5000:
        data.sample(pid=7, ip=ip, period=2)
    assert places(data, tmp_path) == {
        "app;[one <1010>]": 1,
        "app;[one <10>]": 2,
        "app;[two <8010>]": 2,
        "app;[one <2010>]": 2,
        "app;[unknown <5000>]": 2,
    }


def test_fork_copies_threads_share_and_exec_starts_afresh(tmp_path: Path) -> None:
    data = started()
    data.fork(8, 7)
    data.fork(7, 7, tid=9)
    data.mmap2(7, 0x9000, 0x1000, "/missing/late")
    for pid, tid in (8, 8), (7, 9):
        data.sample(pid=pid, tid=tid, ip=0x1001)
        data.sample(pid=pid, tid=tid, ip=0x9001)
    data.comm(8, "next", exec=True)
    data.sample(pid=8, ip=0x1001)
    data.exit(7, tid=9)
    data.sample(pid=7, tid=9, ip=0x1001)
    assert places(data, tmp_path, "--tid") == {
        "app-8/8;[one <1>]": 1,
        "app-8/8;[unknown <9001>]": 1,
        "app-7/9;[one <1>]": 2,
        "app-7/9;[late <1>]": 1,
        "next-8/8;[unknown <1001>]": 1,
    }


def test_the_caller_of_exec_is_known_until_exec_returns(tmp_path: Path) -> None:
    data = started(sample_type=pd.DEFAULT | pd.CALLCHAIN)
    data.comm(7, "next", exec=True)
    data.sample(pid=7, misc=pd.MODE_KERNEL, callchain=[pd.KERNEL, 2**63, pd.USER, 0x1001])
    assert folded(data.write(tmp_path / "perf.data")) == {"next;[one];[unknown]": 1}


def test_a_reused_pid_is_a_new_process(tmp_path: Path) -> None:
    data = started()
    data.comm(5, "shell")
    data.exit(7)
    data.fork(7, 5)
    data.sample(pid=7, ip=0x1001)
    assert places(data, tmp_path) == {"shell;[unknown <1001>]": 1}


@pytest.mark.parametrize("flagged", [True, False])
def test_a_made_up_fork_leaves_the_childs_own_mappings(tmp_path: Path, flagged: bool) -> None:
    data = pd.Recording()
    for pid, name in (1, "parent"), (2, "child"):
        data.comm(pid, name, time=0)
        data.mmap2(pid, 0x1000, 0x1000, f"/missing/{name}", time=0)
    data.fork(2, 1, synthesized=flagged, time=0)
    data.sample(pid=2, ip=0x1001)
    assert places(data, tmp_path) == {"child;[child <1>]": 1}


def test_mappings_outlive_the_main_thread(tmp_path: Path) -> None:
    data = started()
    data.fork(7, 7, tid=8)
    data.exit(7)
    for pid in range(100, 5100):
        data.fork(pid, 1)
        data.exit(pid)
    data.sample(pid=7, tid=8, ip=0x1001)
    assert places(data, tmp_path) == {"app;[one <1>]": 1}


def test_a_sample_has_the_name_and_mappings_of_its_time(tmp_path: Path) -> None:
    data = started()
    data.sample(pid=7, ip=0x9001, time=5000)
    data.finished_round()
    data.comm(7, "renamed", time=4000)
    data.mmap2(7, 0x9000, 0x1000, "/missing/late", time=4500)
    data.sample(pid=7, ip=0x9001, time=3000)
    data.sample(pid=99, ip=0x9001, time=3000)
    data.finished_round()
    assert places(data, tmp_path) == {
        "renamed;[late <1>]": 1,
        "app;[unknown <9001>]": 1,
        ":99;[unknown <9001>]": 1,
    }


def test_side_band_without_times_goes_by_file_order(tmp_path: Path) -> None:
    data = started(flags=0)
    data.sample(pid=7, period=1)
    data.comm(7, "renamed")
    data.sample(pid=7, period=2)
    assert places(data, tmp_path) == {"app;[one <0>]": 1, "renamed;[one <0>]": 2}


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("temporary", ["", "missing"])
def test_a_large_file_without_rounds_is_sorted(tmp_path: Path, jobs: int, temporary: str) -> None:
    data = started(sample_type=pd.DEFAULT | pd.RAW)
    times = [2000 + index // 2 for index in range(600)]
    random.Random(1).shuffle(times)
    for index, time in enumerate(times):
        data.sample(pid=7, time=time, period=index, raw=bytes(30000))
    data.comm(7, "renamed", time=2100)
    path = data.write(tmp_path / "perf.data")
    samples = json_lines("to-json", "--lines", "-j", jobs, path,
                         env={"TMPDIR": str(tmp_path / temporary)})
    assert [(s["timestamp"], s["period"], s["comm"]) for s in samples] == sorted(
        (time, index, "app" if time <= 2100 else "renamed") for index, time in enumerate(times)
    )


def test_callers_are_looked_up_one_byte_back(tmp_path: Path) -> None:
    data = NamedRecording()
    data.address("before")
    boundary = data.address("after") - 8
    data.sample(pid=7, callchain=[pd.USER, boundary, boundary, pd.USER, boundary])
    assert folded(*data.save(tmp_path)) == {"app;after;before;after": 1}


@pytest.mark.parametrize("chain", [[], [pd.USER]])
def test_an_empty_chain_gives_the_sampled_address(tmp_path: Path, chain: list[int]) -> None:
    data = NamedRecording()
    data.sample(pid=7, ip=data.address("alone"), callchain=chain)
    assert folded(*data.save(tmp_path)) == {"app;alone": 1}


@pytest.mark.parametrize("flags, weight", [(0, 2000), (pd.FLAG_FREQ, 2)])
def test_without_a_period_field_the_attr_decides(tmp_path: Path, flags: int, weight: int) -> None:
    data = started(sample_type=pd.DEFAULT & ~pd.PERIOD, period=1000, flags=flags)
    data.sample(pid=7)
    data.sample(pid=7)
    done = pconv("to-folded", data.write(tmp_path / "perf.data"))
    assert done.stdout == b"app;[one] %d\n" % weight
    assert b"no callers" in done.stderr and b"-g" in done.stderr


def test_periods_add_up_in_64_bits_and_no_further(tmp_path: Path) -> None:
    data = started()
    data.sample(pid=7, period=2**63)
    data.sample(pid=7, period=2**63 - 1)
    assert folded(data.write(tmp_path / "perf.data")) == {"app;[one]": 2**64 - 1}
    data.sample(pid=7, period=1)
    assert b"64 bits" in pconv("to-folded", data.write(tmp_path / "perf.data"), status=5).stderr


@pytest.mark.parametrize("ids", [pd.READ_ID, 0])
def test_counter_values_weigh_their_increase(tmp_path: Path, ids: int) -> None:
    shape: dict[str, Any] = {
        "sample_type": pd.DEFAULT | pd.READ,
        "read_format": ids | pd.READ_GROUP,
        "flags": pd.FLAG_SAMPLE_ID_ALL | pd.FLAG_INHERIT,
    }
    data = started(name="leader", **shape)
    data.event("member", **shape)
    for tid, leader, member in (7, 10, 3), (8, 4, 0), (7, 25, 3), (8, 5, 9):
        data.sample(pid=7, tid=tid, period=999, read=[(leader, 100), (member, 101)])
    samples = json_lines("to-json", "--lines", data.write(tmp_path / "perf.data"))
    assert [(s["event"], s["tid"], s["period"]) for s in samples] == [
        ("leader", 7, 10), ("member", 7, 3), ("leader", 8, 4),
        ("leader", 7, 15), ("leader", 8, 1), ("member", 8, 9),
    ]


def test_deferred_user_frames_join_their_samples(tmp_path: Path) -> None:
    data = NamedRecording()
    for period, cookie in (1, 41), (2, 42), (4, 42):
        data.sample(pid=7, period=period, misc=pd.MODE_KERNEL,
                    callchain=[pd.KERNEL, 2**63, pd.USER_DEFERRED, cookie])
    data.deferred_callchain(42, [data.address("read"), data.address("main")], pid=7)
    data.sample(pid=7, period=8, misc=pd.MODE_KERNEL,
                callchain=[pd.KERNEL, 2**63, pd.USER_DEFERRED, 43])
    assert folded(*data.save(tmp_path)) == {
        "app;main;read;[unknown]": 6,
        "app;[truncated];[unknown]": 9,
    }


def test_the_first_event_with_samples_is_converted(tmp_path: Path) -> None:
    data = started(name="idle")
    cycles, faults = data.event("cycles:u"), data.event("faults:u")
    data.sample(pid=7, event=faults, period=2)
    data.sample(pid=7, event=cycles, period=5)
    path = data.write(tmp_path / "perf.data")
    done = pconv("to-folded", path)
    assert done.stdout == b"app;[one] 5\n"
    assert b"event cycles:u, and leaving out faults:u" in done.stderr
    for flags in ["--event", "faults:u"], ["-e", "faults"], ["--event-filter=faults:u"]:
        assert folded(*flags, path) == {"app;[one]": 2}
    assert b"no samples" in pconv("to-folded", "-e", "idle", path).stderr
    for command in "to-folded", "to-json":
        refused = pconv(command, "-e", "fault", path, status=2)
        assert b"idle, cycles:u, faults:u" in refused.stderr and not refused.stdout


def test_an_event_on_hybrid_pmus_is_one_event(tmp_path: Path) -> None:
    data = started(name="cpu_atom/cycles/P", config=10 << 32)
    data.sample(pid=7, period=1)
    data.sample(pid=7, period=2, event=data.event("cpu_core/cycles/P", config=4 << 32))
    path = data.write(tmp_path / "perf.data")
    assert folded(path) == folded("-e", "cycles", path) == {"app;[one]": 3}
    assert folded("-e", "cpu_core/cycles/P", path) == {"app;[one]": 2}


@pytest.mark.parametrize("command", ["to-folded", "to-json", "to-json --records"])
def test_loss_is_counted_once(tmp_path: Path, command: str) -> None:
    data = started()
    data.sample(pid=7)
    data.lost(30)
    data.lost_samples(2)
    data.lost_samples(500, misc=1 << 15)
    data.lost_samples(40, time=0)
    data.kernel_record(5, data.words([0, 100, 100]))
    done = pconv(*command.split(), data.write(tmp_path / "perf.data"))
    assert b"42 of 43 samples" in done.stderr and b"throttled sampling 1 time," in done.stderr


@pytest.mark.parametrize(
    "flags, weight",
    [
        ("--pids 7", 3), ("--pids 1,8-9", 4), ("--tids 8", 2), ("--comms my_pool,x", 2),
        ("--cpus 0,5", 5), ("--time 10.5,", 6), ("--time ,10.5", 3), ("--time +0.1,+0.9", 2),
        ("--pids 7 -C 5", 0),
    ],
)
def test_filters(tmp_path: Path, flags: str, weight: int) -> None:
    data = started(sample_type=pd.DEFAULT | pd.CPU)
    data.comm(7, "my pool", tid=8)
    data.sample(pid=7, cpu=0, period=1, time=10_000_000_000)
    data.sample(pid=7, tid=8, cpu=3, period=2, time=10_500_000_000)
    data.sample(pid=9, cpu=5, period=4, time=11_000_000_000)
    path = data.write(tmp_path / "perf.data")
    assert sum(folded(*flags.split(), path).values()) == weight
    samples = json_lines("to-json", "--lines", *flags.split(), path)
    assert sum(sample["period"] for sample in samples) == weight


def test_a_filter_on_a_field_that_was_not_recorded_is_refused(tmp_path: Path) -> None:
    data = started()
    data.sample(pid=7)
    done = pconv("to-folded", "-C", "0", data.write(tmp_path / "perf.data"), status=2)
    assert b"--sample-cpu" in done.stderr


def test_lost_side_band_is_not_lost_samples(tmp_path: Path) -> None:
    data = started()
    data.sample(pid=7)
    data.lost(3, misc=1 << 14)
    facts = json_lines("info", "--json", data.write(tmp_path / "perf.data"))[0]
    assert facts["lost_samples"] == 0
    assert "lost_side_band" in [problem["name"] for problem in facts["problems"]]
