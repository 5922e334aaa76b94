"""What needs root, offline CPUs, a PMU or another byte order, in QEMU guests.

Each guest boots once and runs its script from tests/guest; these tests read what it left.
"""

import gzip
import json
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

import pytest

import guest
from guest import Results
from harness import (CORPUS, ROOT, compile_program, folded, json_lines, need_feature, need_tool,
                     pconv, run)

pytestmark = [pytest.mark.slow, pytest.mark.other_build]

CONVERTERS = {
    "folded": "to-folded --symfs corpus/symfs",
    "json": "to-json --symfs corpus/symfs",
    "records": "to-json --records",
    "pprof": "to-pprof --symfs corpus/symfs",
    "html": "to-html --symfs corpus/symfs",
    "info": "info --json --symfs corpus/symfs",
    "check": "check",
}
CORPUS_FILES = [*sorted(CORPUS.glob("recordings/*")), *sorted(CORPUS.glob("synthetic/*.data"))]
CONVERSIONS = {
    f"{path.name}.{kind}": f"{command} {path.relative_to(CORPUS.parent)}"
    for path in CORPUS_FILES
    for kind, command in CONVERTERS.items()
}


def cpus_of(results: Results, step: str, comm: str) -> set[int]:
    """Where a process did its work, as named frames show."""
    return {
        sample["cpu"]
        for sample in results.samples(step)
        if sample["comm"] == comm and leaf(sample) in ("inner", "hot")
    }


def leaf(sample: Any) -> str:
    return str(sample["callchain"][0].get("symbol"))


def prepare(machine: guest.Machine, folder: Path) -> Path:
    root, compiler = folder / "root", machine.compiler
    guest.make_root(machine, root)
    # Newer s390x code keeps a leaf's stack pointer in a register that samples don't hold.
    flags = ["-O0", "-march=z900"] if machine is guest.S390X else ["-O0"]
    flags += ["-D_GNU_SOURCE"]
    work = compile_program(folder / "work", guest.SCRIPTS / "work.c", *flags, compiler=compiler)
    flags += ["-shared", "-fPIC"]
    hot = compile_program(folder / "libhot.so", guest.SCRIPTS / "hot.c", *flags, compiler=compiler)
    waits = compile_program(folder / "waits", ROOT / "tests" / "programs" / "waits.c",
                            "-O2", "-pthread", compiler=compiler)
    for program in work, hot, waits:
        guest.install_program(machine, program, root, "opt/demo")
    return root


def run_guest(machine: guest.Machine, root: Path) -> Results:
    return guest.boot(machine, root, machine.debian)


@pytest.fixture(scope="module")
def amd64(tmp_path_factory: pytest.TempPathFactory) -> Results:
    return run_guest(guest.AMD64, prepare(guest.AMD64, tmp_path_factory.mktemp("amd64")))


@pytest.fixture(scope="module")
def arm64(tmp_path_factory: pytest.TempPathFactory) -> Results:
    return run_guest(guest.ARM64, prepare(guest.ARM64, tmp_path_factory.mktemp("arm64")))


@pytest.fixture(scope="module")
def s390x(tmp_path_factory: pytest.TempPathFactory) -> Results:
    root = prepare(guest.S390X, tmp_path_factory.mktemp("s390x"))
    shutil.copytree(CORPUS, root / "corpus")
    lines = [f"{name} {command}\n" for name, command in CONVERSIONS.items()]
    (root / "conversions").write_text("".join(lines) + "own to-folded out/native.data\n")
    return run_guest(guest.S390X, root)


def share(stacks: dict[str, int], part: str, of: str = "") -> float:
    whole = {stack: weight for stack, weight in stacks.items() if of in stack}
    assert sum(whole.values()) >= 10, stacks
    return sum(weight for stack, weight in whole.items() if part in stack) / sum(whole.values())


def check_wall(results: Results, step: str, has_stacks: bool = True) -> None:
    """Emulation makes a program's start slow, so only its timed parts are compared."""
    own = {line.split()[0]: int(line.split()[1]) for line in results.output(step).splitlines()}
    stacks = folded("--symfs", results.root, "--comms", "waits", results.recording(step))
    assert 1 <= sum(stacks.values()) / own["life"] < 1.6
    for part in "wait_for_lock", "wait_for_pipe", "wait_for_clock":
        recorded = sum(n for stack, n in stacks.items() if f";main;{part};" in stack)
        assert (0.6 < recorded / own[part] < 1.1) if has_stacks else recorded < own[part] / 4


@pytest.mark.parametrize("step", ["wall", "wall-user", "wall-all", "wall-cgroup", "wall-yama"])
def test_amd64_records_waits(amd64: Results, step: str) -> None:
    check_wall(amd64, step)


def test_amd64_sees_the_whole_machine_wait_but_only_a_cgroups_members(amd64: Results) -> None:
    stacks = folded("--symfs", amd64.root, amd64.recording("wall-all"))
    assert any(stack.startswith("init;") and "[blocked]" in stack for stack in stacks)
    assert not any(stack.startswith("swapper") and stack[-1] == "]" and "[blocked]" in stack
                   for stack in stacks)
    assert "init" not in {sample["comm"] for sample in amd64.samples("wall-cgroup")}


def test_amd64_says_when_yama_denies_stacks(amd64: Results) -> None:
    assert "kernel.yama.ptrace_scope is 1" in amd64.messages("wall-yama-attached")
    assert "sleep;[no stack];[blocked]" in amd64.stacks("wall-yama-attached")
    assert "kernel.yama.ptrace_scope is 2" in amd64.messages("wall-yama-2")
    check_wall(amd64, "wall-yama-2", has_stacks=False)


def test_amd64_derives_waits_from_the_scheduler_tracepoint(amd64: Results) -> None:
    stacks = folded("--symfs", amd64.root, "-e", "wall", amd64.recording("sched-switch"))
    assert max(stacks, key=lambda stack: stacks[stack] * stack.startswith("waits;")).count(
        ";main;wait_for_lock;") == 1


@pytest.mark.parametrize("step", ["wall", "wall-user"])
def test_arm64_records_waits(arm64: Results, step: str) -> None:
    check_wall(arm64, step)


def test_amd64_samples_every_online_cpu_around_a_gap(amd64: Results) -> None:
    assert cpus_of(amd64, "gap", "before") == {0, 2, 3}
    assert cpus_of(amd64, "gap-command", "work") == {0, 2, 3}
    assert [line["cpu"] for line in amd64.counts("gap-count")] == ["0", "2", "3"]
    assert "CPU 1 is offline" in amd64.messages("gap-refused", 125)


def test_amd64_pauses_and_resumes_every_cpu(amd64: Results) -> None:
    assert "paused" not in {sample["comm"] for sample in amd64.samples("gap")}
    assert cpus_of(amd64, "gap", "resumed") == {0, 2, 3}


def test_amd64_samples_cpus_that_arrive_or_return(amd64: Results) -> None:
    assert cpus_of(amd64, "hotplug", "returned") == {0, 1, 2, 3}
    assert cpus_of(amd64, "hotplug-command", "arrived") == {1}


def test_amd64_filters_on_a_cpu_that_arrives(amd64: Results) -> None:
    hits = [(sample["comm"], sample["cpu"]) for sample in amd64.samples("hotplug-filter")]
    assert hits == [("kept", 0), ("kept", 1)]


def test_amd64_counts_each_thread_of_the_machine(amd64: Results) -> None:
    names = [line["thread"].rsplit("-", 1)[0] for line in amd64.counts("all-threads")]
    assert set(names[:2]) == {"running", "bystander"} and "sleep" in names


def test_amd64_counts_admit_to_a_missed_cpu(amd64: Results) -> None:
    summed = amd64.counts("hotplug-count")
    assert [(line["state"], "offline" in line["caveat"]) for line in summed] == [
        ("unknown", True)
    ] * 2
    states = [line["state"] for line in amd64.counts("hotplug-count-each")]
    assert states == ["complete", "complete", "unknown", "complete"]
    assert "came online" in amd64.counts("arrival-count")[0]["caveat"]


@pytest.mark.parametrize("step", ["one-cpu", "one-cpu-command"])
def test_amd64_names_a_library_mapped_on_another_cpu(amd64: Results, step: str) -> None:
    samples = amd64.samples(step)
    assert {sample["cpu"] for sample in samples} == {2}
    hot = [sample for sample in samples if leaf(sample) == "hot"]
    assert {(sample["comm"], sample["callchain"][0]["dso"]) for sample in hot} == {
        ("work", "libhot.so")
    }


def test_amd64_system_wide_has_kernel_frames(amd64: Results) -> None:
    stacks = amd64.stacks("kernel", "--kallsyms", amd64.out / "kallsyms")
    assert share(stacks, ";vfs_read;", of="dd;") > 0.2
    assert any(stack.startswith("swapper") and "do_idle" in stack for stack in stacks)


def test_amd64_modules_have_their_build_ids_also_in_perf(amd64: Results) -> None:
    need_tool("readelf", "perf")
    notes = run("readelf", "-n", amd64.root / "modules" / "virtio_blk.ko").stdout.decode()
    build_id = notes.split("Build ID: ")[1].split()[0]
    found = [each for each in json_lines("to-json", "--records", amd64.recording("kernel"))
             if each.get("filename") == "[virtio_blk]"]
    assert [(each["type"], each.get("build_id")) for each in found] == [
        ("BUILD_ID", build_id), ("MMAP", None)
    ]
    listed = run("perf", "buildid-list", "-i", amd64.recording("kernel")).stdout.decode()
    assert f"{build_id} [virtio_blk]" in listed


def test_amd64_system_wide_in_a_pid_namespace_with_the_outer_proc(amd64: Results) -> None:
    samples = [sample for sample in amd64.samples("outer-proc") if sample["pid"] == 2]
    assert {sample["comm"] for sample in samples} == {"running"}
    assert "inner" in {leaf(sample) for sample in samples}


@pytest.mark.parametrize("step", ["attach", "cgroup"])
def test_amd64_samples_only_the_running_target(amd64: Results, step: str) -> None:
    stacks = amd64.stacks(step)
    assert share(stacks, "running;") > 0.9
    assert not any(stack.startswith(("bystander;", "work;")) for stack in stacks)
    assert share(stacks, ";main;outer;inner") > 0.5


def finished_files(results: Results, step: str) -> list[Path]:
    files = sorted(results.out.glob(f"{results.recording(step).name}.*"))
    for path in files:
        pconv("check", path)
    return files


def stored_stacks(path: Path, *options: object) -> dict[str, int]:
    """There are no binaries under this --symfs."""
    return folded("--symfs", path.parent, "--weight", "samples", *options, path)


@pytest.mark.parametrize("step", ["rotate-all", "rotate-cgroup"])
def test_amd64_rotated_files_name_a_process_from_an_earlier_one(amd64: Results, step: str) -> None:
    _first, second, third = finished_files(amd64, step)
    for path in second, third:
        stacks = stored_stacks(path, "--event", "cpu-clock")
        assert share(stacks, ";main;outer;inner", of="early;") > 0.5
        assert all(stack.startswith("early;") for stack in stacks) == (step == "rotate-cgroup")


def test_amd64_ends_when_its_cgroup_is_removed(amd64: Results) -> None:
    assert "cgroup rotating, which has been removed" in amd64.messages("cgroup-removed", 0)


def test_amd64_flight_recorder_has_the_whole_machines_last_seconds(amd64: Results) -> None:
    (path,) = finished_files(amd64, "keep")
    stacks = stored_stacks(path)
    assert not any(stack.startswith("forgotten;") for stack in stacks)
    assert share(stacks, "early;_start;", of="early;") > 0.9
    assert any(stack.startswith("recent;") and ";main;outer;inner" in stack for stack in stacks)


def test_amd64_counts_each_cgroup(amd64: Results) -> None:
    box, empty = amd64.counts("cgroup-count")
    assert (box["cgroup"], empty["cgroup"]) == ("box", "empty")
    assert box["count"] > 0 and not empty["count"]
    assert "lacks the perf_event controller" in amd64.messages("cgroup-refused", 125)


def test_amd64_tracepoint(amd64: Results) -> None:
    events = Counter(sample["event"] for sample in amd64.samples("tracepoint"))
    assert events == {"sched:sched_process_exec": 6}  # the shell, and five commands
    counts = {line["event"]: line["count"] for line in amd64.counts("tracepoint-count")}
    assert (counts["sched:sched_process_exec"], counts["sched:sched_process_fork"]) == (6, 5)
    assert "sched:sched_switch " in amd64.output("tracepoint-list")
    assert "did you mean 'sched:sched_switch'" in amd64.messages("tracepoint-typo", 125)


def test_amd64_tells_which_tracepoints_cannot_fire_in_user_mode(amd64: Results) -> None:
    events = {sample["event"] for sample in amd64.samples("tracepoint-user")}
    assert events == {"syscalls:sys_enter_execve:u"}
    messages = amd64.messages("tracepoint-user")
    assert "sched:sched_process_exec:u can't fire" in messages and "syscalls:" not in messages


def test_amd64_tracepoint_opens_in_perf(amd64: Results) -> None:
    need_tool("perf")
    text = run("perf", "script", "-G", "-i", amd64.recording("tracepoint")).stdout.decode()
    assert text.count("sched:sched_process_exec: filename=/bin/busybox ") == 5


@pytest.mark.parametrize("level", [3, 2, 1, 0])
@pytest.mark.parametrize("step, needed", [("own", 2), ("kernel", 1), ("all", 0)])
def test_amd64_paranoid_levels(amd64: Results, step: str, needed: int, level: int) -> None:
    messages = amd64.messages(f"{step}-{level}", 0 if level <= needed else 125)
    if level > needed:
        assert f"kernel.perf_event_paranoid is {level}" in messages
        assert f"sysctl kernel.perf_event_paranoid={needed}" in messages
        assert ("CAP_SYS_ADMIN" if level == 3 else "CAP_PERFMON") in messages
    elif step == "own":
        events = {sample["event"] for sample in amd64.samples(f"own-{level}")}
        assert events == {"cpu-clock:u" if level == 2 else "cpu-clock"}
        assert ("user mode only" in messages) == (level == 2)


def test_amd64_other_refusals(amd64: Results) -> None:
    assert "CAP_PERFMON" in amd64.messages("foreign", 125)
    assert "can't read the tracepoints" in amd64.messages("tracefs", 125)
    assert "no hardware PMU" in amd64.messages("no-pmu", 125)


def test_amd64_samples_a_clock_for_cycles(amd64: Results) -> None:
    assert {sample["event"] for sample in amd64.samples("cycles")} == {"cpu-clock"}
    assert "no cycle counter" in amd64.messages("cycles")


def test_arm64_samples_cycles_with_whole_stacks(arm64: Results) -> None:
    assert {sample["event"] for sample in arm64.samples("cycles")} == {"cycles"}
    stacks = arm64.stacks("cycles")
    assert share(stacks, "work;_start;", of=";inner") == 1
    assert share(stacks, ";main;outer;inner", of=";inner") == 1


def test_arm64_samples_cycles_with_frame_pointers(arm64: Results) -> None:
    assert {sample["event"] for sample in arm64.samples("cycles-fp")} == {"cycles:u"}
    assert share(arm64.stacks("cycles-fp"), ";main;", of=";inner") > 0.9


def test_arm64_scales_multiplexed_counters(arm64: Results) -> None:
    cycles, clock, misses = arm64.counts("alone")
    assert [cycles["state"], misses["state"]] == ["complete", "not supported"]
    cycles_per_ns = cycles["count"] / clock["count"]

    *crowd, clock = arm64.counts("crowded")
    assert [line["state"] for line in crowd] == ["multiplexed"] * 10
    assert sum(line["pcnt-running"] for line in crowd) == pytest.approx(700, rel=0.1)
    for line in crowd:
        assert line["count"] == line["raw"] * line["event-enabled"] // line["event-runtime"]
        assert line["count"] / clock["count"] == pytest.approx(cycles_per_ns, rel=0.25)


def test_arm64_groups_that_do_not_fit(arm64: Results) -> None:
    assert "make the group smaller" in arm64.messages("too-big", 125)
    assert [line["state"] for line in arm64.counts("weak")] == ["multiplexed"] * 10


def test_arm64_events_from_sysfs(arm64: Results) -> None:
    named, raw = arm64.counts("named")
    assert named["count"] == pytest.approx(raw["count"], rel=0.1) and raw["count"] > 0
    listing = json.loads(arm64.output("list"))
    hardware = {event["name"] for event in listing["events"] if event["kind"] == "hardware"}
    assert "cycles" in hardware and "cache-misses" not in hardware
    assert [pmu["cpus"] for pmu in listing["pmus"] if pmu["kind"] == "core"] == ["0-1"]


@pytest.mark.parametrize("recording", [path.name for path in CORPUS_FILES])
def test_s390x_converts_as_this_host_does(s390x: Results, recording: str) -> None:
    need_feature("libdw", "libiberty")
    for kind in CONVERTERS:
        name = f"{recording}.{kind}"
        here = pconv(*CONVERSIONS[name].split(), cwd=s390x.root)
        s390x.messages(name)
        there = (s390x.out / f"{name}.out").read_bytes()
        if kind == "pprof":  # zlib compresses in its own way on s390x
            assert gzip.decompress(there) == gzip.decompress(here.stdout), name
        else:
            assert there == here.stdout, name


def test_s390x_records_and_counts(s390x: Results) -> None:
    for step in "native", "native-zstd":
        pconv("check", s390x.recording(step))
        assert any(stack.endswith(";inner") for stack in s390x.stacks(step))
    assert s390x.recording("native").read_bytes()[:8] == b"2ELIFREP"
    here = folded("--symfs", s390x.root, s390x.recording("native"))
    there = s390x.output("own").splitlines()
    in_work = [f"{stack} {weight}" for stack, weight in here.items() if stack.endswith(";inner")]
    assert in_work == [line for line in there if ";inner " in line]
    assert [line["state"] for line in s390x.counts("count")] == ["complete"] * 2
