"""--switch-output: no sample is lost or doubled, and each file stands alone."""

import os
import re
import shutil
import signal
import subprocess
from datetime import datetime, timezone
from pathlib import Path

import pytest

import perf_script
import runtimes
from harness import (
    PCONV, ROOT, compile_program, folded, json_lines, need_recording, need_tool, pconv, run,
)
from recorder import (
    Controlled, controlled, converse, record, records, running, target, totals, wait_until,
    weight_under,
)
from rotation import FAULTS, TOUCH, check_whole, each_alone, finished, info, record_on_small_disk


@pytest.mark.parametrize("ring", ["8M", "16K"])
def test_fifty_files_add_up_and_keep_their_names(tmp_path: Path, ring: str) -> None:
    """The smaller ring overflows while the recorder is stopped. The kernel counts the faults."""
    program, data = Path(shutil.copy(target(), tmp_path / "gone")), tmp_path / "a.data"
    with running(program, "obey") as child:
        converse(child)
        converse(child, "a")

        def faults_so_far() -> int:
            fields = Path(f"/proc/{child.pid}/stat").read_text().rpartition(")")[2].split()
            return int(fields[7]) + int(fields[9])

        with controlled(data, *FAULTS, "-m", ring, "--switch-output", "-p", child.pid) as recorder:
            before = faults_so_far()
            recorder.send("enable")
            for number in range(50):
                if number:
                    recorder.send("snapshot")
                if ring == "16K":
                    recorder.process.send_signal(signal.SIGSTOP)
                for phase in "abab":
                    converse(child, phase)
                recorder.process.send_signal(signal.SIGCONT)
            written = totals(recorder.stop())
            happened = faults_so_far() - before
    program.unlink()
    files = finished(data)
    assert len(files) == 50 == len(list(tmp_path.iterdir()))
    samples = sum(verdict["samples"] for verdict in check_whole(files))
    lost = sum(info(file)["lost_samples"] for file in files)
    assert samples + lost == happened >= 50 * 400
    assert (samples, lost) == written and (lost > 0) == (ring == "16K")
    for file in files:
        stacks = folded(file)
        assert all(stack.startswith("gone;") for stack in stacks)
        touched = weight_under(stacks, TOUCH)
        assert touched == 400 if ring == "8M" else touched > 20


@pytest.mark.parametrize("options", ["", "-z", "--call-graph auto,2048", "--no-names"])
def test_by_size_while_processes_come_and_go(tmp_path: Path, options: str) -> None:
    data = tmp_path / "a.data"
    script = f"for i in $(seq 30); do {target()} faults 400; sleep 0.02; done"
    size = "1K" if options == "-z" else "64K"
    written = record(data, *FAULTS, *options.split(), "-m", "64M", f"--switch-output={size}",
                     "sh", "-c", script)
    files = finished(data)
    assert len(files) > (1 if options == "-z" else 10) and not written.lost
    assert sum(verdict["samples"] for verdict in check_whole(files)) == written.samples
    stacks = each_alone(files)
    assert weight_under(stacks, TOUCH) == 30 * 400
    assert {stack.split(";")[0] for stack in stacks} == {"sh", "seq", "target", "sleep"}
    assert all(stack.startswith("target;") for stack in stacks if TOUCH in stack)


@pytest.mark.parametrize("mode", ["--switch-output=300ms", pytest.param(
    "--keep=3s", marks=pytest.mark.no_tsan)])
@pytest.mark.slow
def test_names_stay_right_while_ended_processes_are_forgotten(tmp_path: Path, mode: str) -> None:
    """It runs for long enough that later modules take the places of earlier ones."""
    churn = compile_program(tmp_path / "churn", ROOT / "bench/workloads/churn.c", "-O2")
    data = tmp_path / "a.data"
    record(data, "-e", "cpu-clock:u", "-c", 500000, "-g", mode, churn, 500, 11)
    churn.unlink()
    generated = copied = 0
    for stack in folded(*finished(data)):
        thread, *_, leaf = stack.split(";")
        if leaf.startswith("generated_"):
            assert leaf == thread.replace("job-", "generated_")
            generated += 1
        copied += leaf == "count_up" and thread.endswith("0")
    assert generated > 2 and copied > 2


def test_perf_opens_each_file_and_agrees(tmp_path: Path) -> None:
    need_tool("perf")
    data = tmp_path / "a.data"
    record(data, "-e", "cpu-clock", "-g", "--switch-output=100ms", target(), "threads", 250)
    files = finished(data)
    assert len(files) > 1
    for file in files[:2] + files[-1:]:
        theirs = perf_script.fold(perf_script.read_samples(file))
        ours = folded(file)
        for frames in "alpha;leaf", "beta;leaf", "gamma_":
            assert weight_under(theirs, frames) == weight_under(ours, frames)
        assert {stack.split(";")[0] for stack in theirs} <= {"target"}
        assert not run("perf", "script", "--no-inline", "-i", file).stderr
    assert weight_under(folded(files[1]), "spin")


def test_a_file_describes_only_the_processes_that_it_needs(tmp_path: Path) -> None:
    data = tmp_path / "a.data"
    with running(target(), "obey") as busy, running(target(), "obey") as idle:
        converse(busy)
        converse(idle)
        with controlled(data, *FAULTS, "--switch-output", "-p", f"{busy.pid},{idle.pid}") as rec:
            rec.send("enable")
            rec.catch_up()
            rec.send("snapshot")
            converse(busy, "a")
            rec.send("snapshot")
            converse(idle, "b")
            rec.stop()
    _, second, third = finished(data)
    for file, process, phase in (second, busy, "phase_a"), (third, idle, "phase_b"):
        assert {item["pid"] for item in records(file) if item["type"] == "MMAP2"} == {process.pid}
        assert weight_under(folded(file), f"{phase};{TOUCH}") == 100


def test_sigusr2_and_the_names_of_files(tmp_path: Path) -> None:
    data = tmp_path / "a.data"
    data.write_text("an earlier recording")
    began = datetime.now(timezone.utc).strftime("%Y%m%d%H%M%S")
    command = [PCONV, "record", "-o", data, *FAULTS, "--switch-output=signal", target(), "obey"]
    with running(*command, env={**os.environ, "TZ": "XXX-11"}) as recorder:
        converse(recorder)
        converse(recorder, "a")
        recorder.send_signal(signal.SIGUSR2)
        wait_until(lambda: finished(data))
        assert b"another recorder" in pconv(*command[1:], status=125).stderr
        converse(recorder, "b")
        errors = recorder.communicate(timeout=60)[1]
    first, second = finished(data)
    assert recorder.returncode == 0 and f"wrote {first}".encode() in errors
    assert began <= first.suffix[1:15] <= datetime.now(timezone.utc).strftime("%Y%m%d%H%M%S")
    for file, weights in (first, [100, 0]), (second, [0, 100]):
        assert [weight_under(folded(file), f"phase_{x};{TOUCH}") for x in "ab"] == weights
    [kept] = set(tmp_path.iterdir()) - {first, second}
    assert kept.suffix == ".old" and kept.read_text() == "an earlier recording"
    assert first.stat().st_mode & 0o777 == 0o600


def test_only_pconvs_own_finished_files_are_deleted(tmp_path: Path) -> None:
    data = tmp_path / "a.data"
    record(data, "--timestamp-filename", "true")
    [earlier] = finished(data)
    whole = earlier.read_bytes()
    others = {
        "a.data.2001010100000000": b"notes",
        "a.data.2001010100000001": whole[:-1],
        "a.data.2001010100000002": (ROOT / "corpus/recordings/perf-fp.data").read_bytes(),
        "a.data.2001010100000003.gz": whole,
        "a.data.200101010000000": whole,
        "a.data.old": whole,
        "b.data.2001010100000000": whole,
    }
    for name, contents in others.items():
        (tmp_path / name).write_bytes(contents)
    (tmp_path / "a.data.2001010100000004").symlink_to("a.data.old")
    os.mkfifo(tmp_path / "a.data.2001010100000005")
    (tmp_path / "a.data.2001010100000006").write_bytes(whole)
    foreign = set(tmp_path.iterdir()) - {earlier, tmp_path / "a.data.2001010100000006"}

    with controlled(data, "--switch-output", "--switch-max-files", 3, "sleep", 600) as recorder:
        recorder.send("snapshot")
        assert earlier.exists() and (tmp_path / "a.data.2001010100000006").exists()
        recorder.send("snapshot")
        assert earlier.exists() and not (tmp_path / "a.data.2001010100000006").exists()
        recorder.stop()
    own = set(tmp_path.iterdir()) - foreign
    assert len(own) == 3 and earlier not in own and all(os.path.lexists(path) for path in foreign)
    check_whole(own)


def test_max_size_ends_the_recording(tmp_path: Path) -> None:
    data = tmp_path / "a.data"
    script = f"while :; do {target()} faults 100; sleep 0.01; done"
    need_recording()
    errors = pconv("record", "-o", data, *FAULTS, "--max-size", "100K", "sh", "-c", script).stderr
    assert b"reached --max-size" in errors and data.stat().st_size >= 100 << 10
    assert check_whole([data])[0]["samples"] == totals(errors).samples


@pytest.mark.parametrize("seconds", [0.11, 0.23, 0.41])
def test_sigkill_leaves_finished_files_whole(tmp_path: Path, seconds: float) -> None:
    data = tmp_path / "a.data"
    options = ["-e", "cpu-clock:u", "-g", "--switch-output=10ms"]
    with running(PCONV, "record", "-o", data, *options, target(), "spin", 60000) as recorder:
        wait_until(lambda: finished(data))
        with pytest.raises(subprocess.TimeoutExpired):
            recorder.wait(seconds)
    check_whole(finished(data))
    for file in set(tmp_path.iterdir()) - set(finished(data)):
        if file.stat().st_size:
            pconv("to-folded", "--salvage", file)


def test_the_file_being_written_can_be_salvaged(tmp_path: Path) -> None:
    data = tmp_path / "a.data"
    with running(target(), "obey") as child:
        converse(child)
        with controlled(data, *FAULTS, "--switch-output", "-p", child.pid) as recorder:
            recorder.send("enable")
            recorder.send("snapshot")
            converse(child, "b")
            wait_until(lambda: weight_under(folded("--salvage", data), TOUCH) == 100)
    pconv("check", data, status=4)
    assert weight_under(folded("--salvage", data), f"phase_b;{TOUCH}") == 100


@pytest.mark.parametrize("may_delete", [True, False])
def test_a_full_disk(tmp_path: Path, may_delete: bool) -> None:
    limit = "--switch-max-files 1000" if may_delete else ""
    work = f"for i in $(seq 40); do {target()} faults 300; sleep 0.02; done"
    (tmp_path / "work").write_text(work)
    done = record_on_small_disk(tmp_path, 800, *FAULTS, "--switch-output=32K", *limit.split(),
                                "sh", "work")
    files = finished(tmp_path / "a.data")
    check_whole(files)
    if may_delete:
        assert done.returncode == 0 and b"the disk is full" in done.stderr, done.stderr
        assert 1 < len(files) < int(re.findall(rb"(\d+) files", done.stderr)[-1])
        assert not info(files[-1])["lost_samples"]
    else:
        assert done.returncode == 125 and b"No space left" in done.stderr
        assert weight_under(folded(files[0]) | folded(files[1]), TOUCH)


def test_each_file_has_its_part_of_a_long_wait(tmp_path: Path) -> None:
    if os.geteuid():
        pytest.skip("only root is sure to get the stack of each wait")
    source = "#include <unistd.h>\nvoid doze(void) { usleep(900000); }\nint main(void) { doze(); }"
    program, data = compile_program(tmp_path / "dozer", source), tmp_path / "a.data"
    record(data, "--wall", "--switch-output=150ms", program)
    program.unlink()
    files = finished(data)
    dozed = [weight_under(folded(file), "main;doze") for file in files]
    assert sum(dozed) >= 0.9e9 and sum(1 for part in dozed if part) > 1
    samples = [json_lines("to-json", "--lines", file) for file in files]
    spans = [(s["timestamp"] - s["period"], s["timestamp"]) for file in samples for s in file]
    life = max(end for _, end in spans) - min(start for start, _ in spans)
    assert sum(each_alone(files).values()) == pytest.approx(life, abs=3e6)
    for file, part in zip(files, dozed):
        assert (info(file)["duration_ns"] or 0) >= part - 3e6  # a tick stands for 1 ms


def command_of(recorder: Controlled) -> int:
    recorder.catch_up()
    own = recorder.process.pid
    return int(Path(f"/proc/{own}/task/{own}/children").read_text())


@pytest.mark.parametrize("runtime", ["Python", "Node.js"])
def test_later_files_name_generated_code(tmp_path: Path, runtime: str) -> None:
    program, data = runtimes.program(runtime), tmp_path / "a.data"
    options = ["-e", "cpu-clock:u", "-F", 199, "--runtimes", "--switch-output"]
    with controlled(data, *options, *program.command, 10**8) as recorder:
        with runtimes.removing_names(pid := command_of(recorder)):
            runtimes.wait_for_work(pid)
            recorder.send("snapshot")
            recorder.send("enable")
            runtimes.wait_for_work(pid)
            recorder.send("snapshot")
            recorder.stop()
    stacks = folded(finished(data)[1])
    named = sum(weight for stack, weight in stacks.items() if program.inner in stack)
    assert named > sum(stacks.values()) / 2


def test_later_files_doubt_the_map_of_an_earlier_process(tmp_path: Path) -> None:
    program, data = runtimes.program("Node.js"), tmp_path / "a.data"
    script = 'echo "1000 7fffffff0000 old" >/tmp/perf-$$.map; touch -d yesterday /tmp/perf-$$.map'
    options = ["-e", "cpu-clock:u", "-g", "--switch-output"]
    options += ["sh", "-c", script + '; exec "$@"', "sh"]
    with controlled(data, *options, *program.command, 10**8) as recorder:
        with runtimes.removing_names(pid := command_of(recorder)):
            runtimes.wait_for_work(pid)
            recorder.catch_up()
            recorder.send("snapshot")
            recorder.send("enable")
            runtimes.wait_for_work(pid)
            recorder.send("snapshot")
            assert b"another process" in pconv("to-folded", finished(data)[1]).stderr


@pytest.mark.parametrize(
    "options, message",
    [
        ("--switch-output=10", "takes a time"),
        ("--switch-output=1ms", "at least 10ms"),
        ("--switch-output 10s", "write --switch-output=10s"),
        ("--switch-output=1s --keep 5", "choose one"),
        ("--switch-max-files 3", "needs --switch-output"),
        ("--switch-output -o -", "one stream"),
        ("--switch-output -o .", "no regular file"),
        ("--keep 1 -o .", "no regular file"),
        ("--keep 1 -o absent/a.data", "No such file"),
        ("--max-size 100", "takes a size"),
        ("--switch-output -e {cpu-clock,page-faults}:S", "totals since the start"),
    ],
)
def test_refusals(tmp_path: Path, options: str, message: str) -> None:
    need_recording()
    done = pconv("record", *options.split(), "touch", "ran", status=125, cwd=tmp_path)
    assert message in done.stderr.decode() and not list(tmp_path.iterdir())
