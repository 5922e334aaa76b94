"""What `pconv record` puts in a file: stacks, counts and descriptions that perf agrees with."""

import json
import os
import re
import resource
import shutil
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest

import perf_script
from harness import (
    ROOT, compile_program, folded, need_recording, need_tool, parse_folded,
    pconv, run,
)
from recorder import (
    ROOMY, open_folder, record, records, target, totals, unprivileged_pconv, weight_under,
)


def own_frames(stacks: dict[str, int]) -> Counter[str]:
    """From main on; perf and pconv choose differently among the C library's aliases."""
    kept: Counter[str] = Counter()
    for stack, weight in stacks.items():
        if match := re.search(r";main(;(spin|alpha|beta|gamma_|leaf|fault|touch))*$", stack):
            kept[match[0]] += weight
    return kept


@pytest.mark.parametrize("mode", ["fp", "auto"])
def test_known_shares(tmp_path: Path, mode: str) -> None:
    program = target(frame_pointers=mode == "fp")
    options = ["-e", "cpu-clock:u", "-c", 200000, "--call-graph", mode, *ROOMY]
    record(tmp_path / "a.data", *options, program, "spin", 600)
    stacks = folded(tmp_path / "a.data")
    for frames, share in ("alpha;leaf", 60), ("beta;leaf", 30), ("gamma_", 10):
        percent = 100 * weight_under(stacks, "main;spin;" + frames) / sum(stacks.values())
        assert percent == pytest.approx(share, abs=3)


@pytest.mark.parametrize(
    "options",
    [
        "", "-g", "--call-graph dwarf", "-z", "-g -z3", "-d -T -P -R -W --sample-cpu -N -B",
        "--switch-events", "-k boottime", "-F max -g", "-i", "-e cpu-clock,page-faults",
        "-e {cpu-clock,page-faults}", "-e cpu-clock/call-graph=fp/,task-clock",
    ],
)  # fmt: skip
def test_perf_shows_the_same_stacks(tmp_path: Path, options: str) -> None:
    need_tool("perf")
    data = tmp_path / "a.data"
    clock = [] if "cpu-clock" in options else ["-e", "cpu-clock"]
    written = record(data, *clock, *options.split(), target(), "spin", 30)
    pconv("check", data)
    samples = list(perf_script.read_samples(data))
    assert len(samples) == written.samples
    event = next(sample.event for sample in samples if "clock" in sample.event)
    theirs = own_frames(perf_script.fold(sample for sample in samples if sample.event == event))
    assert theirs and theirs == own_frames(folded("--event", event, data))


def test_perfs_other_commands_open_the_file(tmp_path: Path) -> None:
    need_tool("perf")
    data = tmp_path / "a.data"
    written = record(data, target(), "spin", 30)
    assert b"leaf" in run("perf", "report", "--stdio", "--no-inline", "-i", data).stdout
    if b"--to-json" in run("perf", "data", "convert", "-h", status=None).stderr:
        run("perf", "data", "convert", "--to-json", tmp_path / "a.json", "-i", data)
        assert len(json.loads((tmp_path / "a.json").read_bytes())["samples"]) == written.samples


@pytest.mark.parametrize("options", [[], ["-z"], ["-e", "cpu-clock,page-faults"]])
def test_a_stream_is_not_mixed_with_the_commands_output(tmp_path: Path, options: list[str]) -> None:
    script = f"echo hello; {target()} spin 30"
    done = pconv("record", "-o", "-", *options, "--", "sh", "-c", script)
    assert b"hello\n" in done.stderr
    assert weight_under(parse_folded(pconv("to-folded", "-", input=done.stdout).stdout), "alpha")
    need_tool("perf")
    assert b" alpha+" in run("perf", "script", "--no-inline", "-i", "-", input=done.stdout).stdout


def test_threads_and_children_are_followed_unless_told_not_to(tmp_path: Path) -> None:
    for flags, tasks in ("-F999", (2, 3)), ("--no-inherit", (1, 1)):
        record(tmp_path / "a.data", "-g", flags, target(), "threads", 30)
        samples = [each for each in records(tmp_path / "a.data") if each["type"] == "SAMPLE"]
        assert (len({s["pid"] for s in samples}), len({s["tid"] for s in samples})) == tasks


def test_a_leader_samples_for_its_group(tmp_path: Path) -> None:
    data = tmp_path / "a.data"
    record(data, "-g", "-e", "{page-faults,minor-faults}:Su", "-c", 1, target(), "faults", 500)
    assert sum(folded("--event", "minor-faults", data).values()) >= 500


@pytest.mark.parametrize("program", ["xz", "perl"])
def test_programs_without_frame_pointers_get_whole_stacks_unprivileged(program: str) -> None:
    need_recording()
    need_tool(program)
    data = Path(open_folder().name) / f"{program}.data"
    script = 'my %h; for my $i (1..500000) { $h{$i % 999} = "a$i" =~ s/(\\d)/<$1>/r }'
    command = ["xz", "-T1", "-6"] if program == "xz" else ["perl", "-e", script]
    recorder = [*unprivileged_pconv(), "record", "-o", data]
    done = run(*recorder, *command, input=os.urandom(400000).hex().encode(), status=None)
    if done.returncode == 125 and b"perf_event" in done.stderr:
        pytest.skip("the kernel forbids recording without privileges")
    written = totals(done.stderr)
    # By period: a cycle counter starts with a burst of short ones, before there is a stack.
    stacks = folded("--no-inline", data)
    total = sum(stacks.values())
    assert weight_under(stacks, "[truncated]") / total <= 0.01 + 1 / written.samples
    assert sum(n for stack, n in stacks.items() if stack.count(";") > 3) / total > 0.95
    # perf's DWARF samples take over 8 KB each. The rest of a file grows with the machine.
    run(*recorder, "true")
    sampled, bare = (path.stat().st_size for path in (data.with_suffix(".data.old"), data))
    assert sampled - bare < written.samples * 8192 / 20
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) == 2:
        assert b"user mode only" in done.stderr


def test_deep_stacks_are_whole_or_marked(tmp_path: Path) -> None:
    data = tmp_path / "a.data"

    def outcomes(program: Path, frames: int, size: int) -> set[tuple[bool, bool]]:
        options = ["-e", "cpu-clock:u", "--call-graph", "auto,32768"]
        record(data, *options, program, "deep", frames, size)
        stacks = [stack for stack in folded(data) if stack.endswith(";leaf")]
        return {(s.count(";descend") == frames, ";[truncated];" in s) for s in stacks}

    assert outcomes(target(frame_pointers=False), 300, 16) == {(True, False)}
    assert outcomes(target(), 50, 4000) == {(True, False)}, "frame pointers go on past the copy"
    assert outcomes(target(), 300, 4000) == {(False, True)}


def test_a_program_that_the_user_may_not_read_is_explained() -> None:
    need_recording()
    folder = Path(open_folder().name)
    secret, data = Path(shutil.copy(target(), folder / "secret")), folder / "secret.data"
    secret.chmod(0o111)
    command = ["record", "-o", data, "-e", "page-faults:u", "-c", 1, secret, "faults", 100]
    done = run(*unprivileged_pconv(), *command, status=None)
    if done.returncode == 125 and b"perf_event" in done.stderr:
        pytest.skip("the kernel forbids recording without privileges")
    if Path("/proc/sys/fs/suid_dumpable").read_text() == "1\n":
        pytest.skip("fs.suid_dumpable is 1, so the kernel protects no program")
    assert b"may not read it\n  in those cases, record as root" in pconv("to-folded", data).stderr
    if not os.geteuid():
        assert totals(pconv(*command).stderr).samples >= 100


@pytest.mark.parametrize("ring", ["4K", "1G"])
def test_rings_and_stacks_fit_a_low_limit_on_locked_memory(ring: str) -> None:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536))

    data = Path(open_folder().name) / f"{ring}.data"
    overflow = f"kill -STOP $PPID; {target()} faults 12000; kill -CONT $PPID"
    options = ["-o", data, "-m", ring, "-e", "page-faults", "-c", 1]
    command = [*unprivileged_pconv(), "record", *options, "sh", "-c", overflow]
    done = run(*command, preexec_fn=limit, status=None)
    if done.returncode == 125 and b"perf_event" in done.stderr:
        pytest.skip(f"the kernel refuses this user: {done.stderr!r}")
    assert totals(done.stderr).samples
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) >= 0:
        assert (b"locked memory" in done.stderr) == (ring == "1G")
        assert (b"larger rings (-m" if ring == "4K" else b"larger rings (raise") in done.stderr


def test_the_descriptor_limit_is_raised_but_not_for_the_command(tmp_path: Path) -> None:
    def limit() -> None:
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (24, hard))

    need_recording()
    events = ",".join(["page-faults"] * 30)
    command = ["sh", "-c", "ulimit -n; ls /proc/$$/fd"]
    done = pconv("record", "-o", tmp_path / "a.data", "-ge", events, *command, preexec_fn=limit)
    assert done.stdout.split() == [b"24", b"0", b"1", b"2"]


@pytest.mark.parametrize("options", [[], ["-z"], ["--call-graph", "none"]])
def test_a_rebuilt_program_is_told_by_its_build_id(tmp_path: Path, options: list[str]) -> None:
    program = Path(shutil.copy(target(), tmp_path))
    record(tmp_path / "a.data", "--no-names", *options, program, "spin", 20)
    need_tool("readelf")
    notes = run("readelf", "-n", program).stdout.decode()
    maps = {each["filename"]: each for each in records(tmp_path / "a.data") if "filename" in each}
    assert f"Build ID: {maps[str(program)]['build_id']}" in notes
    assert "[vdso]" not in maps or maps["[vdso]"]["build_id"]
    compile_program(program, "int main(void) { return 0; }", "-Wl,--build-id")
    assert not weight_under(folded(tmp_path / "a.data"), "leaf")


def test_the_file_knows_when_it_was_made(tmp_path: Path) -> None:
    record(tmp_path / "a.data", "true")
    headers = json.loads(pconv("to-json", tmp_path / "a.data").stdout)["headers"]
    made = datetime.strptime(headers["captured-on"], "%Y-%m-%dT%H:%M:%S%z").timestamp()
    assert made == pytest.approx(time.time(), abs=600)
    assert headers["clockid"] == time.CLOCK_MONOTONIC
    assert headers["cmdline"] == ["pconv", "record", "-o", str(tmp_path / "a.data"), "true"]


def test_a_fifo_at_a_mapped_path_causes_no_hang(tmp_path: Path) -> None:
    """The recorder is held until the program, which has no build id, has become a FIFO."""
    source = ROOT / "tests" / "programs" / "record_target.c"
    program = compile_program(tmp_path / "p", source, "-O2", "-pthread", "-Wl,--build-id=none")
    script = f"""kill -STOP $PPID; {program} spin 20; rm {program}; mkfifo {program}
        kill -CONT $PPID"""
    assert record(tmp_path / "a.data", "sh", "-c", script).samples
    assert weight_under(folded(tmp_path / "a.data"), "[p]")


TOUCHES_ITSELF = """
#include <stdio.h>
#include <time.h>
#include <utime.h>
#define SPIN(name) __attribute__((noipa)) void name(void) { \\
    for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;) \\
        for (volatile int i = 0; i < 100000; i++) continue; }
SPIN(before) SPIN(after)
__asm__(".rept 20000; .cfi_startproc; nop; .cfi_endproc; .endr"); /* rules too many to read whole */
int main(int count, char **words) {
    before();
    if (utime(words[0], NULL) || rename(words[0], "moved")) return count;
    after();
    return rename("moved", words[0]);
}
"""


@pytest.mark.parametrize("build_id", ["none", "sha1"])
def test_a_program_that_is_touched_and_moved_is_still_unwound(tmp_path: Path,
                                                              build_id: str) -> None:
    program = compile_program(tmp_path / "app", TOUCHES_ITSELF, "-O2", "-fomit-frame-pointer",
                              "-fno-toplevel-reorder", f"-Wl,--build-id={build_id}")
    record(tmp_path / "a.data", "-e", "cpu-clock:u", *ROOMY, program, cwd=tmp_path)
    stacks = folded("--symfs", "/", tmp_path / "a.data")
    assert weight_under(stacks, "main;after") > 0.4 * sum(stacks.values())
