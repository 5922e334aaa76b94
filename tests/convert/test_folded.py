"""The lines of to-folded."""

import random
from collections import Counter
from pathlib import Path

import pytest

import perfdata as pd
from harness import folded, pconv
from jit_names import NamedRecording


def test_lines_are_sorted_bytewise_by_stack(tmp_path: Path) -> None:
    names = ["a", "a2", "a::b", "a<b>", "a b", "b", "é", "A", "a:"]
    dice = random.Random(7)
    data, expected = NamedRecording(), Counter[str]()
    for tid, comm in enumerate(["w", "w2", "wz"], 20):
        data.comm(7, comm, tid=tid)
        for _ in range(400):
            stack, period = dice.choices(names, k=dice.randint(1, 4)), dice.randint(1, 9)
            data.stack(*stack, tid=tid, period=period)
            expected[";".join([comm, *stack])] += period
    assert list(folded(*data.save(tmp_path)).items()) == sorted(
        expected.items(), key=lambda line: line[0].encode()
    )


@pytest.mark.parametrize(
    "comm, name, line",
    [
        ("t", "Foo::operator->", "t;Foo::operator->"),
        ("pool 1 x", "a;b", "pool_1_x;a:b"),
        ("a;b", "worker 3", "a:b;worker_3"),
        ("é", b"bad\xff\x1b", "é;bad\ufffd\ufffd"),
        (b"a\nb\xc3", "f", "a\ufffdb\ufffd;f"),
        ("", "f", "[unnamed];f"),
        ("java", "Ljava/lang/String;::hash", "java;java/lang/String:::hash"),
        ("node", "Load/all", "node;Load/all"),
    ],
)
def test_odd_names_give_one_well_formed_line(
    tmp_path: Path, comm: str | bytes, name: str | bytes, line: str
) -> None:
    data = NamedRecording(comm)
    data.stack(name, period=3)
    data.stack(name, period=4)
    assert folded(*data.save(tmp_path)) == {line: 7}


@pytest.mark.parametrize(
    "flags, line",
    [
        ("", "app;main;[lib.so];bpf_prog 5"),
        ("--weight samples", "app;main;[lib.so];bpf_prog 1"),
        ("--pid", "app-7;main;[lib.so];bpf_prog 5"),
        ("--pid --tid", "app-7/8;main;[lib.so];bpf_prog 5"),
        ("--kernel", "app;main;[lib.so];bpf_prog_[k] 5"),
        ("--jit", "app;main_[j];[lib.so];bpf_prog 5"),
        ("--all", "app;main_[j];[lib.so];bpf_prog_[k] 5"),
        ("--addrs", "app;main;[lib.so <2a>];bpf_prog 5"),
        ("--label host=a;b --label run=2", "host=a:b;run=2;app;main;[lib.so];bpf_prog 5"),
    ],
)
def test_flags(tmp_path: Path, flags: str, line: str) -> None:
    data = NamedRecording()
    data.fork(7, 7, tid=8)
    data.mmap2(7, 0x1000, 0x1000, "/lib.so")
    data.ksymbol(0xFFFFFFFFC0000000, 0x100, "bpf_prog")
    chain = [pd.KERNEL, 0xFFFFFFFFC0000010, pd.USER, 0x102A, data.address("main")]
    data.sample(pid=7, tid=8, period=5, misc=pd.MODE_KERNEL, callchain=chain)
    assert pconv("to-folded", *flags.split(), *data.save(tmp_path)).stdout.decode() == line + "\n"


def two_runs(folder: Path) -> tuple[Path, Path]:
    data = NamedRecording()
    side_band = list(data.records)
    data.stack("main", "gone", period=10)
    data.stack("main", "kept", period=30)
    data.save(folder, "before.data")
    data.records = side_band
    data.stack("main", "kept", period=50)
    data.stack("main", "new", period=31)
    data.save(folder, "after.data")
    return folder / "before.data", folder / "after.data"


def test_base_gives_two_columns(tmp_path: Path) -> None:
    before, after = two_runs(tmp_path)
    command = ["to-folded", "--symfs", tmp_path, "--base", before, after]
    assert pconv(*command).stdout == (
        b"app;main;gone 10 0\napp;main;kept 30 50\napp;main;new 0 31\n"
    )
    assert pconv(*command, "--normalize").stdout == (
        b"app;main;gone 20 0\napp;main;kept 60 50\napp;main;new 0 31\n"
    )


@pytest.mark.parametrize("jobs", [1, 3])
def test_several_recordings_are_merged(tmp_path: Path, jobs: int) -> None:
    before, after = two_runs(tmp_path)
    assert folded("-j", jobs, "--symfs", tmp_path, before, after, "-i", after) == {
        "app;main;gone": 10,
        "app;main;kept": 130,
        "app;main;new": 62,
    }
    done = pconv("to-folded", "-j", jobs, before, tmp_path / "absent.data", after, status=1)
    assert b"absent.data" in done.stderr and not done.stdout


def test_no_samples_is_an_empty_profile_with_a_reason(tmp_path: Path) -> None:
    done = pconv("to-folded", *NamedRecording().save(tmp_path))
    assert done.stdout == b"" and b"no samples: the program may have been too short" in done.stderr


def test_one_warning_gives_each_module_its_share(tmp_path: Path) -> None:
    data = NamedRecording()
    data.mmap2(7, 0x1000, 0x1000, "/first.so")
    data.mmap2(7, 0x2000, 0x1000, "/second.so")
    for chain in [0x1010, 0x2010, 0x1020], [0x1010], [0x2010], [data.address("main")]:
        data.sample(pid=7, callchain=[pd.USER, *chain])
    message = pconv("to-folded", *data.save(tmp_path)).stderr.decode()
    assert message.count("symbols are missing") == 1
    assert "50.0% /first.so" in message and "25.0% /second.so" in message
    assert not pconv("to-folded", "-q", *data.save(tmp_path)).stderr


@pytest.mark.parametrize(
    "other, same",
    [("cycles:pppH", True), ("cycles:P", True), ("cycles:u", False), ("cycles-t", False)],
)
def test_events_of_two_recordings_agree_up_to_precision(
    tmp_path: Path, other: str, same: bool
) -> None:
    for name, period in ("cycles", 1), (other, 2):
        data = pd.Recording()
        data.event(name)
        data.sample(period=period)
        data.write(tmp_path / name)
    merged = pconv("to-folded", "cycles", other, cwd=tmp_path)
    assert merged.stdout == (b":1;[unknown] 3\n" if same else b":1;[unknown] 1\n")
    assert (f"warning: {other} is left out".encode() in merged.stderr) != same
    compared = pconv("to-folded", "--base", "cycles", other, cwd=tmp_path)
    assert (b"same unit" in compared.stderr) != same
    for command in "to-folded", "to-json":
        pconv(command, "-e", other, "cycles", other, cwd=tmp_path)
        pconv(command, "-e", "absent", "cycles", other, cwd=tmp_path, status=2)
