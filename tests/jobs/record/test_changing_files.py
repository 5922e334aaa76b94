"""Programs that are overwritten, truncated and deleted while they are recorded."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from harness import (PCONV, ROOT, compile_program, folded, is_sanitized, json_lines, need_recording,
                     need_tool, parse_folded, pconv, perf_record, run)
from recorder import ROOMY, record, records, running, wait_until, weight_under

SOURCE = ROOT / "tests" / "programs" / "numbered.c"
CLOCK = ["-e", "cpu-clock:u"]
ID_FLAGS = {"sha1": "-Wl,--build-id", "none": "-Wl,--build-id=none", "twins": "-Wl,--build-id"}


def build(folder: Path, number: int, ids: str = "none") -> Path:
    """Twins differ only in their names, which GNU ld leaves out of the build id."""
    frame = 200 if ids == "twins" else 200 + 16 * number
    return compile_program(folder / f"v{number}", SOURCE, "-O2", "-fomit-frame-pointer",
                           f"-DN={number}", f"-DFRAME={frame}", ID_FLAGS[ids])


def whole(stacks: dict[str, int], number: int) -> int:
    return weight_under(stacks, f"main;outer_{number};leaf_{number}")


def record_script(folder: Path, script: str, *options: object) -> Path:
    record(folder / "a.data", *CLOCK, *ROOMY, *options, "sh", "-ec", script, cwd=folder)
    return folder / "a.data"


@pytest.mark.parametrize("change", ["cp v2 app", "cp -p v2 app", "mv v2 app", ": >app", "rm app"])
@pytest.mark.parametrize("ids", ["none", "sha1"])
def test_a_program_that_changes_afterwards_keeps_its_names(tmp_path: Path, ids: str,
                                                           change: str) -> None:
    build(tmp_path, 1, ids).rename(tmp_path / "app")
    build(tmp_path, 2, ids)
    stacks = folded(record_script(tmp_path, f"./app 200; {change}"))
    assert whole(stacks, 1) > 0.8 * sum(stacks.values())
    assert not any("leaf_2" in stack or "outer_2" in stack for stack in stacks)


@pytest.mark.parametrize("ids", ["none", "sha1", "twins"])
def test_programs_at_one_path_are_told_apart(tmp_path: Path, ids: str) -> None:
    for number in 1, 2:
        build(tmp_path, number, ids)
    script = "for n in 1 2 1; do cp v$n app; ./app 150; done"
    stacks = folded(record_script(tmp_path, script))
    total = sum(stacks.values())
    assert whole(stacks, 1) > 0.5 * total and whole(stacks, 2) > 0.25 * total


@pytest.mark.parametrize("copy", ["cp", "cp -p"])
def test_without_stored_names_the_new_file_gives_none(tmp_path: Path, copy: str) -> None:
    build(tmp_path, 1).rename(tmp_path / "app")
    build(tmp_path, 2)
    done = pconv("to-folded", record_script(tmp_path, f"./app 100; {copy} v2 app", "--no-names"))
    assert b"leaf_2" not in done.stdout and b"rebuilt or replaced" in done.stderr


def test_a_recorder_that_comes_too_late_takes_nothing_from_the_new_file(tmp_path: Path) -> None:
    build(tmp_path, 1).rename(tmp_path / "app")
    build(tmp_path, 2)
    script = "kill -STOP $PPID; ./app 50; cp v2 app; kill -CONT $PPID"
    done = pconv("to-folded", record_script(tmp_path, script))
    assert b"[truncated];[app] " in done.stdout and b"leaf_2" not in done.stdout
    assert b"rebuilt or replaced" in done.stderr


def test_a_program_that_was_just_built_is_trusted(tmp_path: Path) -> None:
    build(tmp_path, 1)
    data = record_script(tmp_path, "cp v1 app; ./app 200", "--no-names")
    done = pconv("to-folded", data)
    assert whole(parse_folded(done.stdout), 1) and b"/app" not in done.stderr
    mapping = next(each for each in records(data) if each.get("filename") == f"{tmp_path}/app")
    assert mapping["ino"] == (tmp_path / "app").stat().st_ino
    assert mapping["ino_generation"] >> 62 == 2


@pytest.mark.parametrize("options", ["-z", "-B", "-N", "-z -k CLOCK_MONOTONIC"])
@pytest.mark.parametrize("copy", ["cp", "cp -p", "mv"])
def test_perfs_recording_gives_no_new_names_without_a_warning(tmp_path: Path, options: str,
                                                              copy: str) -> None:
    build(tmp_path, 1, "sha1").rename(tmp_path / "app")
    build(tmp_path, 2, "sha1")
    data = perf_record(tmp_path / "a.data", *CLOCK, "--no-bpf-event", *options.split(), "--", "sh",
                       "-ec", f"./app 50; {copy} v2 app; sleep 0.05", cwd=tmp_path)
    for recording in data, shutil.copy(data, tmp_path / "copy.data"):
        done = pconv("to-folded", recording)
        assert re.search(rb"changed after the recording began|rebuilt or replaced", done.stderr)
        if copy == "mv" or (copy == "cp" and "-k" in options):  # then there is no doubt
            assert b"leaf_2" not in done.stdout


def test_perfs_recording_of_a_program_that_stays_has_no_warning(tmp_path: Path) -> None:
    program = build(tmp_path, 1, "sha1")
    data = perf_record(tmp_path / "a.data", *CLOCK, "--no-bpf-event", "-z", "--", program, 50)
    done = pconv("to-folded", data)
    assert b"leaf_1" in done.stdout and b"/v1" not in done.stderr


LOOP = """
for n in $(seq 200); do
    frame=$((200 + $2 * n))
    gcc -O2 -g0 -fomit-frame-pointer -DN=$n -DFRAME=$frame "$1" "$3" -o built
    cp built app
    ln -s app "run_$n"
    "./run_$n" 20
    cp /bin/sh app
    rm built "run_$n"
    [ $((n % 2)) = 1 ] || rm app
    echo "$(ls /proc/$PPID/fd | wc -l) $(awk '/^VmRSS/ { print $2 }' /proc/$PPID/status)" >>usage
done
"""


@pytest.mark.slow
@pytest.mark.parametrize("ids", [
    *(pytest.param(ids, marks=pytest.mark.no_tsan) for ids in ("none", "sha1")), "twins"])
def test_a_loop_of_200_programs(tmp_path: Path, ids: str) -> None:
    """Each runs through a link of its own, so the thread's name tells which program it was."""
    need_tool("gcc")
    data = tmp_path / "a.data"
    totals = record(data, *CLOCK, *ROOMY, "sh", "-ec", LOOP, "sh", ID_FLAGS[ids],
                    0 if ids == "twins" else 16, SOURCE, cwd=tmp_path, timeout=900)
    named: Counter[int] = Counter()
    for stack, weight in folded("--weight", "samples", data).items():
        if match := re.fullmatch(r"run_(\d+);(.*)", stack):
            number, frames = match.groups()
            assert set(re.findall(r"(?:outer|leaf)_(\d+)", frames)) <= {number}, stack
            if "leaf_" in frames:
                assert re.search(r"(;main;outer_\d+|^\[truncated\](;outer_\d+)?);leaf_", frames)
                named[int(number)] += weight * frames.startswith("_start;")
    usage = [[int(word) for word in line.split()]
             for line in (tmp_path / "usage").read_text().splitlines()]
    descriptors, kilobytes = zip(*usage)
    print(f"{len(+named)} of 200 named, {totals}, at most {max(descriptors)} descriptors; "
          f"{max(kilobytes[:100])} KB by the middle, {max(kilobytes)} KB by the end")
    assert len(+named) >= 180
    assert max(descriptors[100:]) <= max(descriptors[:100]) + 16
    assert is_sanitized() or max(kilobytes) <= max(kilobytes[:100]) + 16 * 1024


def test_a_deleted_program_is_not_held_after_its_end(tmp_path: Path) -> None:
    """It is too large to be copied, so the recorder keeps it open while it runs."""
    need_recording()
    program = build(tmp_path, 1)
    os.truncate(program, 16 << 20)
    script = "./v1 200; echo ran; read -r _"
    with running(PCONV, "record", "-o", "a.data", *CLOCK, "sh", "-c", script,
                 cwd=tmp_path) as recorder:
        def holds() -> bool:
            return b"/v1" in run("ls", "-l", f"/proc/{recorder.pid}/fd", status=None).stdout

        assert recorder.stdout and recorder.stdout.readline() == b"ran\n"
        wait_until(holds)
        program.unlink()
        wait_until(lambda: not holds())
        recorder.communicate(b"\n", timeout=60)
    assert recorder.returncode == 0 and whole(folded(tmp_path / "a.data"), 1)


RUNS_ON = """
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
void entry(void);
static void run(void) { for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) entry(); }
int main(int count, char **words) {
    run();
    if (system(words[1])) return 1;
    usleep(20000);
    run();
    _exit(0); /* the library has lost its relocations */
}
"""
BARE_LIBRARY = """
__attribute__((noipa)) static void LEAF(void) { for (volatile int i = 0; i < 100000; i++); }
__attribute__((section(".entry"))) void entry(void) {
    volatile char frame[FRAME];
    frame[0] = 0;
    LEAF();
    frame[1] = 0;
}
"""


def record_running_on(folder: Path, ids: str, change: str, *options: str) -> Path:
    for number in 1, 2:
        compile_program(folder / f"lib{number}.so", BARE_LIBRARY, "-O1", "-fomit-frame-pointer",
                        "-shared", "-fPIC", "-nostdlib", "-fno-stack-protector", ID_FLAGS[ids],
                        f"-DLEAF=leaf_{number}", f"-DFRAME={256 * number}")
    shutil.copy(folder / "lib1.so", folder / "libapp.so")
    compile_program(folder / "app", RUNS_ON, "-Wl,--no-as-needed,-z,now,-rpath,$ORIGIN",
                    f"-L{folder}", "-lapp")
    record(folder / "a.data", *CLOCK, *ROOMY, *options, "./app", change, cwd=folder)
    return folder / "a.data"


@pytest.mark.parametrize("options", ["--call-graph dwarf", "-g --no-names"])
def test_a_library_that_is_put_back_does_not_name_the_other(tmp_path: Path, options: str) -> None:
    data = record_running_on(tmp_path, "sha1", "cp lib2.so libapp.so", *options.split())
    shutil.copy(tmp_path / "lib1.so", tmp_path / "libapp.so")
    done = pconv("to-folded", data)
    stacks = parse_folded(done.stdout)
    assert weight_under(stacks, "leaf_1") / sum(stacks.values()) == pytest.approx(0.5, abs=0.2)
    assert b"rebuilt or replaced" in done.stderr


def test_an_ended_process_is_not_taken_for_a_user_of_its_successor(tmp_path: Path) -> None:
    build(tmp_path, 1, "sha1").rename(tmp_path / "app")
    build(tmp_path, 2, "sha1")
    script = """./app 9000 & sleep 0.1; mv v2 app; ./app 0; sleep 0.15
        kill -STOP $PPID; chmod 755 app; sleep 0.03; kill $!; wait; kill -CONT $PPID"""
    stacks = folded(record_script(tmp_path, script))
    assert whole(stacks, 1) and weight_under(stacks, "leaf_2") < 0.02 * whole(stacks, 1)


@pytest.mark.parametrize("change, runs_new_code", [
    ("cp lib2.so libapp.so", True), ("cp -p lib2.so libapp.so", True), ("touch libapp.so", False),
    ("cp lib2.so libapp.so; mv libapp.so kept", True),
    ("cp lib1.so new; mv new libapp.so; ./app true; cp lib2.so libapp.so", False)])
@pytest.mark.parametrize("ids", ["none", "sha1"])
def test_a_process_runs_on_in_an_overwritten_library(tmp_path: Path, ids: str, change: str,
                                                     runs_new_code: bool) -> None:
    record_running_on(tmp_path, ids, change)
    samples = json_lines("to-json", "--lines", tmp_path / "a.data")
    stacks = [[frame.get("symbol") for frame in sample["callchain"]] for sample in samples
              if sample["pid"] == samples[0]["pid"] and "libapp" in sample["callchain"][0]["dso"]]
    assert all("main" in stack for stack in stacks)
    leaves = [stack[0] for stack in stacks if stack[0] != "entry"]
    assert leaves == sorted(leaves) and set(leaves) <= {"leaf_1", "leaf_2"}
    assert leaves.count("leaf_2") / len(leaves) == pytest.approx(0.5 * runs_new_code, abs=0.2)
    assert runs_new_code or "leaf_2" not in leaves
