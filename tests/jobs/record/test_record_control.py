"""How `pconv record` starts, pauses and ends, and what each end leaves behind."""

import json
import os
import resource
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest

from harness import PCONV, folded, need_recording, parse_folded, pconv
from recorder import (
    controlled, converse, record, records, running, target, totals, wait_until, weight_under,
)


def faults() -> list[str]:
    """Every page fault, with a copy of the stack so short that a burst fits the rings."""
    return ["-e", "page-faults:u", "-c", "1", "--call-graph", "auto,1024"]


def test_pause_and_resume(tmp_path: Path) -> None:
    with controlled(tmp_path / "a.data", *faults(), target(), "obey") as recorder:
        converse(recorder.process)
        for command, phase in [("ping", "b"), ("enable", "a"), ("disable", "b"), ("enable", "a")]:
            recorder.send(command)
            converse(recorder.process, phase)
        recorder.stop()
    stacks = folded(tmp_path / "a.data")
    assert weight_under(stacks, "phase_a;fault;touch") == 200
    assert weight_under(stacks, "phase_b") == 0


def test_every_command_of_perf_is_answered(tmp_path: Path) -> None:
    with controlled(tmp_path / "a.data", *faults(), target(), "obey") as recorder:
        for command in "evlist", "evlist -v", "snapshot", "enable absent":
            recorder.send(command)
        errors = recorder.stop()
    assert errors.count(b"recording page-faults:u") == 2
    assert b"needs --keep" in errors and b"no event is called 'absent'" in errors


def test_control_through_fifos(tmp_path: Path) -> None:
    commands, acks = tmp_path / "commands", tmp_path / "acks"
    os.mkfifo(commands)
    os.mkfifo(acks)
    script = f"""{target()} faults 100; echo nonsense >{commands}; echo enable >{commands}
        read ack <{acks}; {target()} faults 300"""
    options = ["-D", -1, "--control", f"fifo:{commands},{acks}"]
    done = pconv("record", "-o", tmp_path / "a.data", *faults(), *options, "sh", "-c", script)
    assert b"unknown control command 'nonsense'" in done.stderr
    assert weight_under(folded(tmp_path / "a.data"), "touch") == 300


@pytest.mark.parametrize("ring", [[], ["-m", "1"]])
def test_samples_and_lost_samples_make_the_count(tmp_path: Path, ring: list[str]) -> None:
    """The recorder is held twice: the kernel reports the first loss, but never the last."""
    data = tmp_path / "a.data"
    with running(target(), "obey") as program:
        converse(program)
        converse(program, "a")
        options = [*faults(), "--call-graph", "none", *ring, "-p", program.pid]
        with controlled(data, *options) as recorder:
            recorder.send("enable")
            for _ in range(2):
                recorder.process.send_signal(signal.SIGSTOP)
                os.waitpid(recorder.process.pid, os.WUNTRACED)
                for _ in range(100):
                    converse(program, "a")
                recorder.process.send_signal(signal.SIGCONT)
                recorder.send("ping")
                recorder.send("ping")
            errors = recorder.stop()
    written = totals(errors)
    assert written.samples + written.lost == 20000
    assert bool(ring) == bool(written.lost) == (b"try larger rings" in errors)
    assert sum(folded(data).values()) == written.samples
    assert json.loads(pconv("info", "--json", data).stdout)["lost_samples"] == written.lost


@pytest.mark.parametrize("flags", ["-p", "--call-graph fp -t"])
def test_a_running_process_is_named_and_followed_to_its_end(tmp_path: Path, flags: str) -> None:
    data = tmp_path / "a.data"
    with running(target(), "obey") as program:
        converse(program)
        with controlled(data, *faults(), *flags.split(), program.pid) as recorder:
            recorder.send("enable")
            converse(program, "a")
            program.kill()
            assert recorder.process.wait(60) == 0
    assert all(stack.startswith("target;") for stack in folded(data))
    assert weight_under(folded(data), "phase_a;fault;touch") == 100
    assert any(each.get("filename") == str(target()) and each["build_id"] for each in records(data))


def test_delay_and_duration(tmp_path: Path) -> None:
    data = tmp_path / "a.data"
    for delay in "600000", "10m":
        assert record(data, "-D", delay, target(), "spin", 30).samples == 0
    assert record(data, "-D", 10, target(), "spin", 200).samples
    assert weight_under(folded(data), "alpha;leaf"), "what was mapped meanwhile is known"
    record(data, "--duration", "100ms", "sleep", 600)
    pconv("check", data)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("to_group", [False, True])
def test_a_signal_leaves_a_whole_file(tmp_path: Path, number: int, to_group: bool) -> None:
    def by_default() -> None:
        signal.signal(number, signal.SIG_DFL)

    command = [PCONV, "record", "-o", tmp_path / "a.data", *faults(), target(), "obey"]
    with running(*command, preexec_fn=by_default) as process:
        converse(process)
        converse(process, "a")
        (os.killpg if to_group else os.kill)(process.pid, number)
        assert process.wait(60) == 128 + number
        assert process.stdout and process.stdout.read() == b"", "the command has ended"
    assert weight_under(folded(tmp_path / "a.data"), "phase_a;fault;touch") == 100


@pytest.mark.parametrize("options", [[], ["-g"], ["-z"]])
def test_a_killed_recording_is_salvaged_with_names(tmp_path: Path, options: list[str]) -> None:
    """These few samples fill no ring or buffer, so only the passing of time can flush them."""
    data = tmp_path / "a.data"

    def salvaged() -> int:
        done = pconv("to-folded", "--salvage", "--event", "faults", data, status=None)
        return weight_under(parse_folded(done.stdout), "phase_a;fault;touch")

    event = "page-faults/name=faults,period=20/u"
    with running(PCONV, "record", "-o", data, "-e", event, *options, target(), "obey") as process:
        converse(process)
        converse(process, "a")
        wait_until(lambda: salvaged() >= 60)
        process.kill()
        process.wait()
    pconv("to-folded", data, status=4)
    assert salvaged() >= 60


@pytest.mark.parametrize("options", [[], ["--call-graph", "fp"]])
def test_a_full_disk_leaves_a_readable_file(tmp_path: Path, options: list[str]) -> None:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))

    data = tmp_path / "a.data"
    script = f"{target()} faults 5000; exec sleep 600"
    command = ["record", "-o", data, *faults(), *options, "sh", "-c", script]
    assert b"File too large" in pconv(*command, preexec_fn=limit, status=125).stderr
    assert weight_under(folded(data), "touch") > 100


def test_a_reader_that_is_late_loses_nothing(tmp_path: Path) -> None:
    """The samples are several times what the pipe and the rings hold."""
    options = ["-o", "-", "-e", "cpu-clock", "-F", 999, "--call-graph", "dwarf", "-m", "2M"]
    script = f"{target()} spin 1000; touch {tmp_path}/done"
    with running(PCONV, "record", *options, "sh", "-c", script) as recorder:
        wait_until((tmp_path / "done").exists)
        stream, errors = recorder.communicate(timeout=60)
    assert recorder.returncode == 0 and totals(errors).lost == 0 and len(stream) > 6 << 20
    pconv("check", "-", input=stream)


@pytest.mark.parametrize("end", ["duration", "signal", "reading"])
def test_a_stalled_reader_holds_up_no_end(tmp_path: Path, end: str) -> None:
    """The samples come to more than the recorder holds back."""
    options = ["-o", "-", "-e", "cpu-clock", "-F", 2000, "--call-graph", "dwarf,65528"]
    script = f"echo $$ >{tmp_path}/pid; exec {target()} spin 600000"
    limit = [] if end == "signal" else ["--duration", 2]
    with running(PCONV, "record", *options, *limit, "sh", "-c", script) as recorder:
        assert recorder.stderr
        if end == "signal":
            time.sleep(2)
            wait_until((tmp_path / "pid").exists)
            recorder.terminate()
        assert any(b"waiting for the reader" in line for line in recorder.stderr)
        assert not Path("/proc", (tmp_path / "pid").read_text().strip()).exists()
        if end == "reading":
            stream, errors = recorder.communicate(timeout=60)
            assert recorder.returncode == 0
            facts = json.loads(pconv("info", "--json", "-", input=stream).stdout)
            assert (facts["samples"], facts["lost_samples"]) == totals(errors)
            return
        if end == "duration":
            recorder.terminate()
        assert recorder.wait(60) == 125
        stream, errors = recorder.communicate()
    assert b"gave up on standard output" in errors
    pconv("check", "-", input=stream, status=4)
    pconv("to-folded", "--salvage", "-", input=stream)


@pytest.mark.parametrize("reader", ["slow", "stalled with standard error"])
def test_a_signal_that_comes_twice_is_one_request(tmp_path: Path, reader: str) -> None:
    options = ["-o", "-", "-e", "cpu-clock", "-F", 100, "--call-graph", "dwarf"]
    script = f"{target()} spin 500; touch {tmp_path}/done; exec sleep 600"
    errors = subprocess.PIPE if reader == "slow" else subprocess.STDOUT
    with running(PCONV, "record", *options, "sh", "-c", script, stderr=errors) as recorder:
        assert recorder.stdout
        wait_until((tmp_path / "done").exists)
        for _ in range(2):
            recorder.terminate()
            time.sleep(0.01)
        if reader != "slow":
            assert recorder.wait(60) == 125
            return
        stream = b""
        for _ in range(40):
            time.sleep(0.1)
            stream += recorder.stdout.read(4096)
        stream += recorder.communicate(timeout=60)[0]
    assert recorder.returncode == 128 + signal.SIGTERM
    pconv("check", "-", input=stream)


def test_a_closed_pipe_ends_it_quietly() -> None:
    command = [PCONV, "record", "-q", "-o", "-", target(), "spin", 600000]
    with running(*command) as process:
        assert process.stdout and process.stderr and process.stdout.read(8)
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 125)


def test_the_status_is_the_commands(tmp_path: Path) -> None:
    record(tmp_path / "a.data", "sh", "-c", "exit 7", status=7)
    record(tmp_path / "a.data", "sh", "-c", "kill -PIPE $$", status=128 + signal.SIGPIPE)
    assert pconv("record", "-q", "-o", tmp_path / "a.data", "true").stderr == b""


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        ("./absent", 127, "can't run"), ("/", 126, "can't run"), ("", 125, "name a command"),
        ("-e nonsense true", 125, "nonsense"), ("-F 1 -c 1 true", 125, "choose one"),
        ("-m 0 true", 125, "size"),
        ("--call-graph dwarf,70000 true", 125, "65528"), ("--call-graph fast true", 125, "fp"),
        ("--call-graph dwarf,65528 -m 1 true", 125, "ring"), ("-k sundial true", 125, "clock"),
        ("--control fifo:absent true", 125, "mkfifo"), ("-o absent/a true", 125, "No such file"),
        ("-e duration_time true", 125, "not sampled"), ("-D ms true", 125, "takes a time"),
    ],
)  # fmt: skip
def test_a_failed_start_changes_no_file(
    tmp_path: Path, arguments: str, status: int, cause: str
) -> None:
    need_recording()
    if "-m 1" in arguments and resource.getpagesize() > 65528:
        pytest.skip("one page is large enough here")
    both = {"perf.data": b"last", "perf.data.old": b"first"}
    for earlier in [dict[str, bytes](), both]:
        for name, contents in earlier.items():
            (tmp_path / name).write_bytes(contents)
        done = pconv("record", *arguments.split(), cwd=tmp_path, status=status)
        assert cause in done.stderr.decode()
        assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == earlier


def test_an_earlier_file_is_kept_and_the_new_one_is_private(tmp_path: Path) -> None:
    need_recording()
    (tmp_path / "perf.data").write_text("earlier")
    pconv("record", "true", cwd=tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["perf.data", "perf.data.old"]
    assert (tmp_path / "perf.data.old").read_text() == "earlier"
    assert stat.S_IMODE((tmp_path / "perf.data").stat().st_mode) == 0o600


def test_a_fifo_is_written_to_and_stays(tmp_path: Path) -> None:
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    with running(PCONV, "to-folded", fifo, stdin=subprocess.DEVNULL) as reader:
        record(fifo, *faults(), target(), "faults", 50)
        assert weight_under(parse_folded(reader.communicate(timeout=60)[0]), "touch") == 50
    assert os.listdir(tmp_path) == ["fifo"] and fifo.is_fifo()
