"""What `pconv record` does with an event that it can't have as it was asked for."""

import json
from pathlib import Path

import pytest

from harness import need_recording, need_tool, pconv, run
from recorder import open_folder, target, totals, unprivileged_pconv


def setting(name: str) -> int:
    return int(Path("/proc/sys/kernel", name).read_text())


def test_a_rate_above_the_kernels_limit_is_lowered(tmp_path: Path) -> None:
    need_recording()
    need_tool("perf")
    highest = setting("perf_event_max_sample_rate")
    done = pconv("record", "-o", tmp_path / "a.data", "-ge", "cpu-clock", "-F", 2000000000, "true")
    if setting("perf_event_max_sample_rate") != highest:
        pytest.skip("the kernel has just lowered its limit")
    assert f"note: sampling at {highest} Hz, not 2000000000" in done.stderr.decode()
    stored = run("perf", "evlist", "-F", "-i", tmp_path / "a.data").stdout.decode()
    assert stored.split()[-1] == f"sample_freq={highest}"


def test_without_a_pmu_cycles_is_sampled_as_a_clock_but_never_counted_so(tmp_path: Path) -> None:
    need_recording()
    counted = json.loads(pconv("stat", "--json", "-o", "-", "-e", "cycles:u", "true").stdout)
    if any(Path("/sys/bus/event_source/devices").glob("*/events/*cycles")):
        pytest.skip("this machine has a cycle counter")
    assert (counted["event"], counted["state"]) == ("cycles:u", "not supported")
    done = pconv("record", "-o", tmp_path / "a.data", "-e", "cycles:u", target(), "spin", 30)
    assert b"note: there is no cycle counter" in done.stderr
    samples = json.loads(pconv("to-json", tmp_path / "a.data").stdout)["samples"]
    assert {sample["event"] for sample in samples} == {"cpu-clock:u"}


@pytest.mark.parametrize("events", ["cycles,cpu-clock", "cycles:u,cycles:P"])
def test_no_fall_back_doubles_the_clock(tmp_path: Path, events: str) -> None:
    need_recording()
    if any(Path("/sys/bus/event_source/devices").glob("*/events/*cycles")):
        pytest.skip("this machine has a cycle counter")
    done = pconv("record", "-o", tmp_path / "a.data", "-e", events, "true", status=125)
    assert b"cycles" in done.stderr and not (tmp_path / "a.data").exists()


@pytest.mark.parametrize("event", ["context-switches:u", "context-switches"])
def test_an_event_that_cannot_fire_says_so(event: str) -> None:
    need_recording()
    if setting("perf_event_paranoid") != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2")
    data = Path(open_folder().name) / "silent.data"
    done = run(*unprivileged_pconv(), "record", "-o", data, "-e", event, "-c", 1, "sleep", "0.01")
    assert done.stderr.count(b"warning: context-switches:u can't fire") == 1
    assert totals(done.stderr).samples == 0


def test_a_count_that_cannot_rise_says_so() -> None:
    need_recording()
    assert b"note: cs:u can't fire" in pconv("stat", "-e", "cs:u", "true").stderr
