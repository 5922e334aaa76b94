"""Names of generated code, from perf maps and jitdumps."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

import perfdata as pd
from harness import (PCONV, PERF_ROOMY, folded, json_lines, need_tool, parse_folded, pconv,
                     perf_record, run)
from jitdump import Dump

PID, CODE = 4194400, 0x7F0000000000  # no process can have that pid
UNNAMED = f"[perf-{PID}.map]"
MAP = f"{CODE:x} 100 JS:*first a.js:1:2\n{CODE + 0x100:x} 100 Ljava/lang/String;::hash\n"
USE_CLOCKID, MONOTONIC = 1 << 25, 1


def jit_recording(*samples: tuple[int, int], dump: object = None, **event: Any) -> pd.Recording:
    """`samples` are offsets into the code and times."""
    data = pd.Recording()
    data.event(**{"flags": pd.FLAG_SAMPLE_ID_ALL | USE_CLOCKID, "clockid": MONOTONIC, **event})
    data.comm(PID, "app")
    data.mmap2(PID, CODE, 1 << 32, "//anon")
    if dump:
        data.mmap2(PID, 0x1000, 0x1000, str(dump))
    for offset, when in samples:
        data.sample(pid=PID, ip=CODE + offset, time=when)
    return data


def convert(folder: Path, data: pd.Recording, text: str | None = None,
            dump: bytes | None = None) -> tuple[dict[str, int], str]:
    (folder / "tmp").mkdir(exist_ok=True)
    if text is not None:
        (folder / "tmp" / f"perf-{PID}.map").write_bytes(text.encode())
    if dump is not None:
        (folder / "jit-1.dump").write_bytes(dump)
    done = pconv("to-folded", "--symfs", folder, data.write(folder / "perf.data"))
    return {stack[4:]: n for stack, n in parse_folded(done.stdout).items()}, done.stderr.decode()


# Perf maps.

@pytest.mark.parametrize("text", [
    MAP,
    MAP.replace("\n", "\r\n"),
    "\ufeff" + MAP,
    "\n" + MAP.replace("\n", "  \n\n"),
    MAP.replace(" 100 ", "\t0x100\t").replace("7f", " 0x00007F"),
    "a title\n" + MAP,
    MAP + f"{CODE:x} 10",
    MAP + f"{CODE:x} 100 JS:*fir",
    f"{CODE:x} 200 replaced\n" + MAP,
])
def test_untidy_maps_read_like_clean_ones(tmp_path: Path, text: str) -> None:
    stacks, messages = convert(tmp_path, jit_recording((0xFF, 2000), (0x100, 2001)), text)
    assert stacks == {"JS:*first a.js:1:2": 1, "Ljava/lang/String:::hash": 1}
    assert "warning" not in messages


def test_a_later_entry_takes_only_what_it_covers(tmp_path: Path) -> None:
    data = jit_recording(*((offset, 2000) for offset in (0, 0x10, 0x20, 0x40)))
    stacks, _ = convert(tmp_path, data, f"{CODE:x} 40 old\n{CODE + 0x10:x} 10 new\n")
    assert stacks == {"old": 2, "new": 1, UNNAMED: 1}


@pytest.mark.parametrize("path, protection, flags, is_generated", [
    ("/memfd:code (deleted)", 5, 1, True),
    ("/memfd:code (deleted)", 7, 2, True),
    ("/dev/shm/code", 5, 1, True),
    ("/var/cache/code (deleted)", 5, 1, True),
    ("[heap]", 7, 2, True),
    ("/memfd:plugin (deleted)", 5, 2, False),
    ("/opt/libshared.so.1", 5, 1, False),
])
def test_kinds_of_mapping(tmp_path: Path, path: str, protection: int, flags: int,
                          is_generated: bool) -> None:
    data = jit_recording()
    data.mmap2(PID, CODE, 0x1000, path, 0x3000, protection=protection, flags=flags)
    data.sample(pid=PID, ip=CODE)
    name = "JS:*first a.js:1:2" if is_generated else f"[{Path(path).name}]"
    assert convert(tmp_path, data, MAP)[0] == {name: 1}


def test_a_name_without_its_newline_is_doubted(tmp_path: Path) -> None:
    stacks, messages = convert(tmp_path, jit_recording((0, 2000)), f"{CODE:x} 40 last")
    assert stacks == {"last": 1} and "may be cut short" in messages


def test_without_a_map_there_is_one_label_and_one_warning(tmp_path: Path) -> None:
    stacks, messages = convert(tmp_path, jit_recording((0, 2000), (0x500, 2001)))
    assert stacks == {UNNAMED: 2}
    assert messages.count("warning") == 1 and f"there is no /tmp/perf-{PID}.map" in messages


def test_a_fifo_in_place_of_the_map_is_not_opened(tmp_path: Path) -> None:
    (tmp_path / "tmp").mkdir()
    os.mkfifo(tmp_path / "tmp" / f"perf-{PID}.map")
    stacks, messages = convert(tmp_path, jit_recording((0, 2000)))
    assert stacks == {UNNAMED: 1} and "no regular file" in messages


def test_many_nested_entries(tmp_path: Path) -> None:
    count = 200_000
    text = "".join(f"{CODE + n:x} {2 * (count - n):x} f{n}\n" for n in range(count))
    picked = range(0, count, 97)
    stacks, _ = convert(tmp_path, jit_recording(*((2 * count - n - 1, 2000) for n in picked)), text)
    assert stacks == {f"f{n}": 1 for n in picked}


def test_a_child_runs_its_parents_code_until_it_execs(tmp_path: Path) -> None:
    data = jit_recording()
    data.fork(PID + 1, PID)
    data.sample(pid=PID + 1, ip=CODE)
    data.comm(PID + 1, "app", exec=True)
    data.mmap2(PID + 1, CODE, 0x1000, "//anon")
    data.sample(pid=PID + 1, ip=CODE)
    assert convert(tmp_path, data, MAP)[0] == {"JS:*first a.js:1:2": 1, f"[perf-{PID + 1}.map]": 1}


@contextmanager
def removing(path: Path) -> Iterator[Path]:
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


@pytest.mark.parametrize("age, is_stale", [(0, False), (600, True), (-86400, True)])
def test_the_map_of_another_process_is_doubted(tmp_path: Path, age: int, is_stale: bool) -> None:
    pid, now = PID + os.getpid(), time.time()
    data = jit_recording()
    data.features[pd.CLOCK_DATA] = data.pack("IIQQ", 1, MONOTONIC, int(now * 1e9), 1000)
    data.mmap2(pid, CODE, 0x1000, "//anon")
    data.sample(pid=pid, ip=CODE)
    with removing(Path(f"/tmp/perf-{pid}.map")) as path:
        path.write_text(MAP)
        os.utime(path, (now - age, now - age))
        done = pconv("to-folded", data.write(tmp_path / "perf.data"))
        pconv("pack", tmp_path / "perf.data", "-o", tmp_path / "pack")
    assert b"first" in done.stdout and (b"another process" in done.stderr) == is_stale
    packed = pconv("to-folded", tmp_path / "pack")
    assert (packed.stdout, packed.stderr) == (done.stdout, done.stderr)


# Jitdumps.

def changing_code(**header: Any) -> Dump:
    dump = Dump(**header)
    dump.load(2000, CODE, 0x100, "first")
    dump.entry(77, 2500, b"from a newer runtime")
    dump.load(3000, CODE, 0x80, "second")
    dump.move(4000, CODE, CODE + 0x1000, 0x80, index=1)
    return dump


CHANGING_SAMPLES = [(8, 1999), (8, 2000), (8, 2999), (8, 3000), (0x90, 3500), (0x1008, 3999),
                    (8, 4000), (0x1008, 4000)]
CHANGING_STACKS = {"first": 3, "second": 2, UNNAMED: 3}


@pytest.mark.parametrize("big_endian", [False, True])
def test_code_is_named_by_time(tmp_path: Path, big_endian: bool) -> None:
    data = jit_recording(*CHANGING_SAMPLES, dump="/jit-1.dump")
    dump = changing_code(big_endian=big_endian)
    assert convert(tmp_path, data, dump=dump.data)[0] == CHANGING_STACKS


def test_cycle_counts_are_converted(tmp_path: Path) -> None:
    data = jit_recording(dump="/jit-1.dump", flags=pd.FLAG_SAMPLE_ID_ALL)
    data.record(79, data.words([2, 8, 1000, 0, 0]) + b"\1" + bytes(7))  # 1000 + 2 * cycles
    for when in (6999, 7000):
        data.sample(pid=PID, ip=CODE, time=when)
    stacks, messages = convert(tmp_path, data, dump=changing_code(flags=1).data)
    assert stacks == {"first": 1, "second": 1} and "warning" not in messages


def test_another_clock_is_warned_of(tmp_path: Path) -> None:
    data = jit_recording((8, 1500), dump="/jit-1.dump", flags=pd.FLAG_SAMPLE_ID_ALL)
    stacks, messages = convert(tmp_path, data, dump=changing_code().data)
    assert stacks == {"first": 1} and "-k mono" in messages


def test_a_truncated_dump_gives_its_whole_entries(tmp_path: Path) -> None:
    data = jit_recording((8, 2000), (0x1008, 4000), dump="/jit-1.dump")
    stacks, messages = convert(tmp_path, data, dump=changing_code().data[:-5])
    assert stacks == {"first": 1, UNNAMED: 1} and "cut short" in messages


def test_a_missing_dump_is_named(tmp_path: Path) -> None:
    _, messages = convert(tmp_path, jit_recording((8, 2000), dump="/jit-1.dump"))
    assert "/jit-1.dump, which is missing" in messages


def test_one_address_that_is_reused_very_often(tmp_path: Path) -> None:
    dump = Dump()
    for n in range(30_000):
        dump.load(2000 + n, CODE, 16, f"f{n % 7}")
    data = jit_recording(*((8, 2000 + n) for n in range(0, 21_000, 3)), dump="/jit-1.dump")
    assert convert(tmp_path, data, dump=dump.data)[0] == {f"f{n}": 1000 for n in range(7)}


def test_source_lines(tmp_path: Path) -> None:
    dump = Dump()
    dump.lines(2000, CODE, [(CODE, 10, b"a.js"), (CODE + 0x20, 12, b"\xff")])
    dump.load(2000, CODE, 0x100, "first")
    (tmp_path / "jit-1.dump").write_bytes(dump.data)
    data = jit_recording((0x1F, 2000), (0x20, 2001), dump=tmp_path / "jit-1.dump")
    samples = json_lines("to-json", "--lines", data.write(tmp_path / "perf.data"))
    frames = [sample["callchain"][0] for sample in samples]
    assert [(frame["file"], frame["line"]) for frame in frames] == [("a.js", 10), ("a.js", 12)]


def test_a_dump_that_grows_while_a_stream_is_read(tmp_path: Path) -> None:
    dump, path = Dump(), tmp_path / "jit-1.dump"
    start = time.monotonic_ns()
    dump.load(start, CODE, 16, "first")
    path.write_bytes(dump.data)
    data = jit_recording(*[(8, start)] * 30_000, dump=path)
    data.finished_round()
    data.finished_round()
    with subprocess.Popen([PCONV, "to-folded", "-"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as reader:
        assert reader.stdin
        reader.stdin.write(data.pipe())
        reader.stdin.flush()
        dump.load(later := time.monotonic_ns(), CODE, 16, "second")
        with path.open("ab") as file:
            file.write(dump.data[path.stat().st_size :])
        data.sample(pid=PID, ip=CODE + 8, time=max(later, time.monotonic_ns()))
        output, _ = reader.communicate(data.records[-1], timeout=60)
    assert parse_folded(output) == {"app;first": 30_000, "app;second": 1}


def test_a_pack_carries_both_kinds_of_file(tmp_path: Path) -> None:
    data = jit_recording(*CHANGING_SAMPLES, (0x5000, 5000), dump="/jit-1.dump")
    convert(tmp_path, data, f"{CODE + 0x5000:x} 10 stub\n", changing_code().data)
    pconv("pack", tmp_path / "perf.data", "--symfs", tmp_path, "-o", tmp_path / "a.tar.zst")
    expected = {f"app;{name}": n for name, n in (CHANGING_STACKS | {"stub": 1}).items()}
    assert folded(tmp_path / "a.tar.zst") == expected


# Real runtimes.

SCRIPT = """\
function inner(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) % 1000003;
  return sum;
}
function outer() {
  let sum = 0;
  while (process.cpuUsage().user < 500000) sum += inner(200000);
  return sum;
}
outer();
console.log(process.pid);
"""

JAVA = """\
public class Busy {
  static long inner(long n) {
    long sum = 0;
    for (long i = 0; i < n; i++) sum = (sum * 31 + i) % 1000003;
    return sum;
  }
  static long outer() { return inner(5000) + 1; }
  public static void main(String[] arguments) {
    long sum = 0;
    for (int i = 0; i < 30000; i++) sum += outer();
    System.out.println(sum > 0 ? ProcessHandle.current().pid() : 0);
  }
}
"""


@contextmanager
def recorded(folder: Path, mode: str, *command: object) -> Iterator[Path]:
    """The command prints its pid, so that its map can be removed."""
    with (folder / "pid").open("wb") as output:
        path = perf_record(folder / "perf.data", "-e", "cpu-clock:u", "-F", 499, "-k", "mono",
                           "--call-graph", mode, *PERF_ROOMY, *command, cwd=folder, stdout=output)
    with removing(Path(f"/tmp/perf-{int((folder / 'pid').read_text())}.map")):
        yield path


@pytest.mark.parametrize("flag, mode", [
    ("--perf-basic-prof", "fp"), ("--perf-prof", "dwarf,16384"),
])
def test_node(tmp_path: Path, flag: str, mode: str) -> None:
    need_tool("node")
    (tmp_path / "busy.js").write_text(SCRIPT)
    with recorded(tmp_path, mode, "node", flag, "--no-turbo-inlining",
                  "--interpreted-frames-native-stack", "busy.js") as path:
        samples = json_lines("to-json", "--lines", path)
        stacks = folded(path)
    hot = [sample["callchain"] for sample in samples
           if "*inner" in sample["callchain"][0].get("symbol", "")]
    assert len(hot) > 20
    assert sum("outer" in chain[1]["symbol"] for chain in hot) > 0.9 * len(hot)
    if flag == "--perf-prof":
        assert sum(chain[0].get("line") == 3 for chain in hot) > 0.8 * len(hot)
        assert "[truncated]" not in max(stacks, key=lambda stack: stacks[stack])


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["fp", "dwarf"])
def test_java(tmp_path: Path, mode: str) -> None:
    need_tool("java", "javac")
    (tmp_path / "Busy.java").write_text(JAVA)
    run("javac", "Busy.java", cwd=tmp_path)
    with recorded(tmp_path, mode, "java", "-XX:+UnlockDiagnosticVMOptions",
                  "-XX:+DumpPerfMapAtExit", "-XX:+PreserveFramePointer", "-XX:-Inline",
                  "Busy") as path:
        stacks = folded(path)
    hottest = max(stacks, key=lambda stack: stacks[stack])
    assert "Busy.inner" in hottest.split(";")[-1] and "Busy.outer" in hottest.split(";")[-2]
    assert "[truncated]" not in hottest
