"""--keep: the file has the last moments, with their names, and nothing earlier."""

import json
import shutil
import signal
import time
from pathlib import Path

import pytest

import perf_script
from harness import (
    PCONV, ROOT, compile_program, folded, json_lines, need_recording, need_tool, pconv,
)
from recorder import (
    controlled, converse, record, running, target, totals, wait_until, weight_under,
)
from rotation import FAULTS, TOUCH, check_whole, finished, info, record_on_small_disk

CRASHER = ROOT / "tests" / "programs" / "crasher.c"
LONG = [pytest.mark.slow, pytest.mark.no_tsan]


@pytest.mark.parametrize("keep, life", [(0.7, 2), pytest.param(2, 10, marks=LONG)])
def test_the_last_moments_before_a_crash(tmp_path: Path, keep: float, life: int) -> None:
    need_recording()
    program, data = compile_program(tmp_path / "crasher", CRASHER), tmp_path / "a.data"
    done = pconv("record", "-o", data, *FAULTS, "--keep", f"{keep}s", program, 1000 * life,
                 status=128 + signal.SIGSEGV)
    program.unlink()
    [file] = finished(data)
    assert check_whole([file])[0]["samples"] == totals(done.stderr).samples
    ticks = [int(line) for line in done.stdout.split()]
    samples = json_lines("to-json", "--lines", file)
    kept = [s["timestamp"] for s in samples if s["callchain"][0].get("symbol") == "tick"]
    assert samples[-1]["callchain"][0]["symbol"] == "crash"
    assert all(before < sample for before, sample in zip(ticks[-len(kept):], kept))
    assert all(sample < after for after, sample in zip(ticks[1 - len(kept):], kept))
    assert samples[-1]["timestamp"] - samples[0]["timestamp"] <= keep * 1e9
    # The window ends when the recorder sees the end, which the file's clock data tell.
    end = json.loads(pconv("to-json", file).stdout)["headers"]["clock-time"]
    assert ticks[-len(kept) - 1] < end - keep * 1e9
    assert weight_under(folded(file), "main;tick") == len(kept)


def test_nothing_is_written_until_it_is_asked_for_and_nothing_twice(tmp_path: Path) -> None:
    data = tmp_path / "a.data"
    with running(target(), "obey") as child:
        converse(child)
        with controlled(data, *FAULTS, "--overwrite", "-p", child.pid) as recorder:
            recorder.send("enable")
            converse(child, "a")
            recorder.catch_up()
            assert not list(tmp_path.iterdir())
            recorder.send("snapshot")
            assert len(finished(data)) == 1
            converse(child, "b")
            recorder.process.send_signal(signal.SIGUSR2)
            wait_until(lambda: len(finished(data)) == 2)
            recorder.stop()
    weights = [[weight_under(folded(file), f"phase_{x};{TOUCH}") for x in "ab"]
               for file in finished(data)]
    assert weights == [[100, 0], [0, 100], [0, 0]]


@pytest.mark.slow
@pytest.mark.no_tsan
def test_processes_that_ended_in_the_window_keep_their_names(tmp_path: Path) -> None:
    """They and their files are gone for long enough that the recorder forgets them."""
    need_tool("perf")
    data = tmp_path / "a.data"
    shutil.copy(target(), tmp_path / "first")
    shutil.copy(target(), tmp_path / "second")
    script = """./first faults 300; echo done; read x; rm first; sleep 1.2
        ./second faults 200; echo done; read x; rm second; exec sleep 600"""
    command = [PCONV, "record", "-o", data, *FAULTS, "--keep", "1h", "--max-size", "400K"]
    with running(*command, "sh", "-c", script, cwd=tmp_path) as recorder:
        converse(recorder)
        time.sleep(0.5)
        converse(recorder, "go")
        time.sleep(0.5)
        assert recorder.stdin
        recorder.stdin.write(b"go\n")
        time.sleep(5)
        recorder.terminate()
        recorder.wait(60)
    [file] = finished(data)
    touches = {stack.split(";")[0]: n for stack, n in folded(file).items() if TOUCH in stack}
    assert touches == {"first": 300, "second": 200}
    assert {"first", "second"} < {sample.comm for sample in perf_script.read_samples(file)}


def test_the_cap_shortens_the_window_and_says_so(tmp_path: Path) -> None:
    need_recording()
    data = tmp_path / "a.data"
    script = f"for i in $(seq 20); do {target()} faults 1000; done"
    options = [*FAULTS, "-m", "16M", "--keep", "1h", "--max-size", "400K"]
    errors = pconv("record", "-o", data, *options, "sh", "-c", script).stderr
    [file] = finished(data)
    assert errors.count(b"--keep holds only the last") == 1
    assert 250 << 10 < file.stat().st_size < 450 << 10
    stacks = folded(file)
    assert weight_under(stacks, TOUCH) > sum(stacks.values()) * 0.8
    assert {stack.split(";")[0] for stack in stacks} <= {"sh", "target"}


def test_a_full_disk_gets_the_end_of_the_window(tmp_path: Path) -> None:
    script = f"{target()} faults 5000; sleep 1; ./last faults 7; kill -KILL $$"
    shutil.copy(target(), tmp_path / "last")
    done = record_on_small_disk(tmp_path, 100, *FAULTS, "--keep", "1h", "sh", "-c", script)
    assert done.returncode == 125 and b"has its last" in done.stderr
    assert b"ended by a signal" in done.stderr
    [file] = finished(tmp_path / "a.data")
    assert [n for stack, n in folded("--comms", "last", file).items() if TOUCH in stack] == [7]


def test_a_snapshot_that_fails_does_not_end_the_command(tmp_path: Path) -> None:
    (folder := tmp_path / "out").mkdir()
    with controlled(folder / "a.data", "--keep", "1h", "sleep", 600) as recorder:
        recorder.catch_up()
        folder.rmdir()
        recorder.send("snapshot")
        folder.mkdir()
        recorder.send("snapshot")
        assert len(finished(folder / "a.data")) == 1
        recorder.send("stop")
        assert b"recording goes on" in recorder.process.communicate(timeout=60)[1]
        assert recorder.process.returncode == 125


def test_samples_that_are_read_late_are_kept(tmp_path: Path) -> None:
    """Stretches end in the middle of one long pass."""
    data = tmp_path / "a.data"
    with running(target(), "obey") as child:
        converse(child)
        with controlled(data, *FAULTS, "--keep", "1h", "--max-size", "40K", "-p", child.pid) as rec:
            rec.send("enable")
            rec.send("snapshot")
            rec.process.send_signal(signal.SIGSTOP)
            for phase in "a" * 20 + "b":
                converse(child, phase)
            rec.process.send_signal(signal.SIGCONT)
            rec.stop()
    assert weight_under(folded(finished(data)[1]), TOUCH) > 200


def test_a_wait_is_cut_at_the_start_of_the_window(tmp_path: Path) -> None:
    data = tmp_path / "a.data"
    record(data, "--wall", "--keep", "1.2s", "sleep", 2)
    [file] = finished(data)
    total = sum(folded(file).values())
    assert 0.2e9 < total <= 1.2e9 + 2e6
    assert info(file)["duration_ns"] == pytest.approx(total, abs=5e6)
