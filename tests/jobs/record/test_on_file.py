"""--on-file: the command gets each finished file, and can't harm the recording."""

import signal
from pathlib import Path

import pytest

from harness import PCONV, need_recording, pconv
from recorder import controlled, converse, running, target, wait_until, weight_under
from rotation import FAULTS, TOUCH, check_whole, each_alone, finished


@pytest.mark.parametrize("name", ["a b;$(touch hacked)'\"*.data", "-n"])
@pytest.mark.parametrize("mode", ["", "--switch-output=30ms", "--keep=1"])
def test_each_file_in_order_as_an_argument(tmp_path: Path, name: str, mode: str) -> None:
    need_recording()
    hook = f'{PCONV} check -q "$1" >&2 && cat && printf "%s\\n" "$1" >>log'
    pconv("record", f"--output={name}", *mode.split(), "--on-file", hook, "sleep", 0.2,
          cwd=tmp_path, input=b"not for the hook")
    files = finished(tmp_path / name) if mode else [tmp_path / name]
    assert [tmp_path / line for line in (tmp_path / "log").read_text().splitlines()] == files
    assert len(list(tmp_path.iterdir())) == len(files) + 1


def test_a_failure_is_reported_and_changes_no_status(tmp_path: Path) -> None:
    need_recording()
    for hook, message in ("exit 3", "with status 3"), ("kill $$", "Terminated"):
        errors = pconv("record", "--on-file", hook, "true", cwd=tmp_path).stderr.decode()
        assert "--on-file" in errors and "perf.data" in errors and message in errors
        assert "is not given the file's path" in errors


def test_a_slow_command_stalls_nothing_and_keeps_its_files(tmp_path: Path) -> None:
    data, gate = tmp_path / "a.data", tmp_path / "gate"
    hook = f'until [ -e {gate} ]; do sleep 0.05; done; cp "$1" {tmp_path}/seen'
    (tmp_path / "seen").mkdir()
    options = ["--switch-output", "--switch-max-files", 2, "--on-file", hook]
    with running(target(), "obey") as child:
        converse(child)
        with controlled(data, *FAULTS, *options, "-p", child.pid) as recorder:
            recorder.send("enable")
            for _ in range(6):
                converse(child, "a")
                recorder.send("snapshot")
            assert recorder.process.stderr
            while b"command is slow" not in (line := recorder.process.stderr.readline()):
                assert line
            assert len(finished(data)) == 6
            gate.touch()
            recorder.stop()
    seen = finished(tmp_path / "seen" / "a.data")
    assert len(seen) == 7 and weight_under(each_alone(seen), TOUCH) == 600
    assert [file.name for file in finished(data)] == [file.name for file in seen[-2:]]


@pytest.mark.parametrize("is_patient", [False, pytest.param(
    True, marks=[pytest.mark.slow, pytest.mark.no_tsan])])
def test_a_command_that_hangs_is_ended(tmp_path: Path, is_patient: bool) -> None:
    data, pid = tmp_path / "a.data", tmp_path / "pid"
    hook = f"(trap '' TERM; exec sleep 600) & echo $! >{pid}; wait"
    with controlled(data, "--switch-output", "--on-file", hook, "sleep", 600) as recorder:
        recorder.send("snapshot")
        recorder.send("snapshot")
        recorder.send("stop")
        assert recorder.process.stderr
        while b"waiting up to 30 s" not in (line := recorder.process.stderr.readline()):
            assert line
        if not is_patient:
            recorder.process.send_signal(signal.SIGINT)
        errors = recorder.process.stderr.read().decode()
        assert recorder.process.wait(60) == 0
    files = finished(data)
    assert len(check_whole(files)) == 3
    assert f"ended the --on-file command for {files[0]}" in errors
    assert f"has not run for 2 files, starting with {files[1]}" in errors
    program = Path(f"/proc/{int(pid.read_text())}/exe")
    wait_until(lambda: not program.exists())
