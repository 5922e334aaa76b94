"""to-pprof, as Go's pprof and speedscope read it."""

import gzip
import io
import re
from collections.abc import Iterator
from pathlib import Path

import perfdata
import pytest
from browser import Browser, start_browser, wait_for
from harness import CORPUS, ROOT, compile_program, folded, need_feature, need_tool, pconv, run
from named_stacks import APP_BUILD_ID, NamedStacks
from reports import weigh_functions
from run_files import BERLIN, Run

SPEEDSCOPE = ROOT / "node_modules" / "speedscope" / "dist" / "release" / "index.html"

INLINING = """static inline __attribute__((always_inline)) void inner(void) {
    __asm__ volatile("spot: nop");
}
int main(void) {
    inner();
}
"""


@pytest.fixture
def stacks(tmp_path: Path) -> NamedStacks:
    return NamedStacks(tmp_path)


def pprof(profile: Path, *flags: str) -> str:
    need_tool("go")
    done = run("go", "tool", "pprof", *flags, profile)
    assert all(b"as range, not regexp" in line for line in done.stderr.splitlines()), done.stderr
    return done.stdout.decode()


def convert(folder: Path, *arguments: object) -> Path:
    pconv("to-pprof", *arguments, "-o", folder / "profile.pb.gz")
    return folder / "profile.pb.gz"


def top(profile: Path, *flags: str) -> dict[str, tuple[int, int]]:
    """The flat and cumulative weight of each function."""
    text = pprof(profile, "-top", "-unit=ns", "-nodefraction=0", *flags)
    rows = re.findall(r"^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+% +(.*?)(?: \(\S*inline\))?$", text,
                      re.MULTILINE)
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


def corpus_inputs(name: str) -> list[object]:
    return [CORPUS / "recordings" / f"perf-{name}.data", "--symfs", CORPUS / "symfs"]


@pytest.mark.parametrize("name", ["fp", "plain", "dwarf", "cxx", "processes", "group"])
def test_top_equals_the_folded_stacks(tmp_path: Path, name: str) -> None:
    expected = weigh_functions(folded(*corpus_inputs(name)))
    assert expected and top(convert(tmp_path, *corpus_inputs(name))) == expected


@pytest.mark.parametrize("flags",
                         ["--show alpha|leaf", "--focus beta --hide main", "--min-share 20"])
def test_shaped_stacks_equal_the_folded_ones(tmp_path: Path, flags: str) -> None:
    arguments = [*corpus_inputs("fp"), *flags.split()]
    assert top(convert(tmp_path, *arguments)) == weigh_functions(folded(*arguments))


def test_a_value_for_each_event(stacks: NamedStacks) -> None:
    stacks.add("main;a", 5, event="cpu-clock")
    stacks.add("main;b", 2**62 + 1, event="instructions")
    stacks.add("main;b", 7, event="cycles")
    profile = convert(stacks.folder, stacks.write(), *stacks.options)
    raw = pprof(profile, "-raw")
    assert "cpu-clock/nanoseconds[dflt] instructions/count cycles/count" in raw
    assert f" {2**62 + 1} " in raw
    assert top(profile) == {"a": (5, 5), "main": (0, 5)}
    assert top(profile, "-sample_index=cycles") == {"b": (7, 7), "main": (0, 7)}


def test_labels_choose_samples(stacks: NamedStacks) -> None:
    stacks.add("first", 1, comm="app", pid=70)
    stacks.add("second", 2, comm="worker", pid=70, tid=71)
    stacks.add("sys_idle", 4, comm="swapper", pid=0)
    profile = convert(stacks.folder, stacks.write(), *stacks.options, "--label", "host=web1")
    for label, names in [("comm=worker", {"second"}), ("pid=70", {"first", "second"}),
                         ("tid=71", {"second"}), ("pid=0", {"sys_idle"}),
                         ("host=web1", {"first", "second", "sys_idle"})]:
        assert set(top(profile, f"-tagfocus={label}")) == names, label


@pytest.mark.parametrize("label", ["pid=1", "host="])
def test_refuses_a_label_that_would_be_lost(stacks: NamedStacks, label: str) -> None:
    assert pconv("to-pprof", stacks.write(), "--label", label, status=2).stdout == b""


def test_names_are_kept(stacks: NamedStacks) -> None:
    names = ["[truncated]", "[app]", "std::vector<int>::at", "</script><b>", "größe", "sys_read"]
    stacks.add(names, 3)
    assert set(top(convert(stacks.folder, stacks.write(), *stacks.options))) == set(names)


def test_mappings_give_build_ids_and_offsets(stacks: NamedStacks) -> None:
    stacks.add("jitted;sys_read", 1)
    stacks.add("[app]", 1)
    stacks.data.lost(12)
    raw = pprof(convert(stacks.folder, stacks.write(), *stacks.options), "-raw")
    assert f"Mappings\n1: 0x401000/0x402000/0x1000 /opt/app {APP_BUILD_ID.hex()} [FN]" in raw
    assert "0x401234 M=1 [app]" in raw and "Comment: Lost samples: 12" in raw


@pytest.mark.parametrize("jobs", [1, 7])
def test_a_file_is_placed_where_the_earliest_sample_had_it(tmp_path: Path, jobs: int) -> None:
    data = perfdata.Recording()
    for pid in range(1, 5):
        data.mmap2(pid, pid << 24, 0x1000, "/missing/app", time=1)
    data.sample(pid=9, time=5)
    for pid, time in (1, 40), (2, 30), (3, 10), (4, 20):
        for _ in range(3000):
            data.sample(pid=pid, time=time, ip=(pid << 24) + 0x10)
    raw = pprof(convert(tmp_path, data.write(tmp_path / "perf.data"), "--jobs", jobs), "-raw")
    assert re.findall(r"0x(\w+) M=\d+ \[app\]", raw) == ["3000010"]


def fields(message: bytes) -> Iterator[tuple[int, int | bytes]]:
    """Go's pprof renumbers what it reads, so this looks at the protocol buffer itself."""
    source = io.BytesIO(message)

    def varint() -> int:
        (byte,) = source.read(1)
        return byte if byte < 128 else byte - 128 + (varint() << 7)

    while source.tell() < len(message):
        key = varint()
        yield key >> 3, source.read(varint()) if key & 7 == 2 else varint()


def test_ids_count_up_from_one(tmp_path: Path) -> None:
    data = perfdata.Recording()
    for number, path in enumerate(["/missing/libfirst.so", "/missing/app"], 1):
        data.mmap2(1, number << 12, 0x1000, path)
        data.sample(ip=number << 12)
    profile = convert(tmp_path, data.write(tmp_path / "perf.data"))
    parts = list(fields(gzip.decompress(profile.read_bytes())))
    for table in 3, 4, 5:  # mappings, locations and functions
        assert [dict(fields(entry))[1] for field, entry in parts if field == table] == [1, 2]
    raw = pprof(profile, "-raw")
    assert "M=1 [app]" in raw and re.search(r"^1: \S+ /missing/app", raw, re.M)


@pytest.mark.parametrize("flags, types", [
    ([], "cpu-clock:u/nanoseconds[dflt] task-clock/nanoseconds cycles:u/count a:b/count a-b/count"),
    (["--plain-types"],
     "cpu/nanoseconds[dflt] cpu_2/nanoseconds cycles_u/count a_b/count a_b_5/count"),
])
def test_types_and_period(tmp_path: Path, flags: list[str], types: str) -> None:
    data = perfdata.Recording()
    events = [data.event("cpu-clock:u", type=1, config=0),
              data.event("task-clock", type=1, config=1),
              *map(data.event, ["cycles:u", "a:b", "a-b"])]
    data.mmap2(1, 0x1000, 0x1000, "/missing/app")
    for event in [*events, events[0]]:
        data.sample(event=event, period=250000)
    raw = pprof(convert(tmp_path, *flags, data.write(tmp_path / "perf.data")), "-raw")
    assert f"\n{types}\n" in raw and "Period: 250000\n" in raw
    assert f"PeriodType: {types.split('/')[0]} nanoseconds" in raw


def test_inlined_lines(tmp_path: Path) -> None:
    need_feature("libdw")
    program = compile_program(tmp_path / "app", INLINING, "-g", "-O1", "-pie", "-fPIE")
    spot = int(re.findall(rb"(\w+) t spot", run("nm", program).stdout)[0], 16)
    run("objcopy", "--strip-symbol=spot", program)
    data = perfdata.Recording()
    data.mmap2(7, 0x10000, 0x10000, str(program))
    data.sample(0x10000 + spot, pid=7)
    recording = data.write(tmp_path / "perf.data")
    raw = pprof(convert(tmp_path, recording), "-raw")
    assert re.search(r"inner \S*app\.c:2\b.*\n +main \S*app\.c:5\b", raw), raw
    assert top(convert(tmp_path, recording, "--no-inline")) == {"main": (1, 1)}


def test_text_is_valid_utf8(tmp_path: Path) -> None:
    data = perfdata.Recording()
    data.comm(7, b"a\xff\x1bb")
    data.mmap2(7, 0x1000, 0x1000, b"/opt/\xc3(")
    data.sample(pid=7)
    raw = pprof(convert(tmp_path, data.write(tmp_path / "perf.data")), "-raw")
    assert "comm:[a\ufffd\ufffdb]" in raw and "/opt/\ufffd(" in raw


def test_many_events_share_samples(tmp_path: Path) -> None:
    """The gaps between a sample's values are short and long runs of zeros."""
    count, data = 6000, perfdata.Recording()
    events = [data.event(f"e{number}", perfdata.DEFAULT | perfdata.IDENTIFIER, type=4,
                         config=number) for number in range(count)]
    expected: dict[int, list[int]] = {}
    places = [(1, number) for number in range(count)]
    places += [(2, 0), (2, 2049), (2, 2050), (2, 2050), (3, count - 1), (4, 3000), (5, 3000)]
    data.mmap2(1, 0x1000, 0x1000, "/opt/app")
    for pid, number in places:
        data.sample(event=events[number], pid=pid, period=number + pid)
        expected.setdefault(pid, [0] * count)[number] += number + pid
    raw = pprof(convert(tmp_path, data.write(tmp_path / "perf.data")), "-raw")
    samples = re.findall(r"^([ \d]+):.*\n.*comm.*\n *pid:\[(\d+)", raw, re.MULTILINE)
    assert sorted((int(pid), [int(word) for word in values.split()])
                  for values, pid in samples) == sorted(expected.items())


def test_empty_profile_opens(stacks: NamedStacks) -> None:
    assert "of 0 total" in pprof(convert(stacks.folder, stacks.write()), "-top")


def test_refuses_a_total_that_would_turn_negative(stacks: NamedStacks) -> None:
    stacks.add("a", 2**62)
    stacks.add("b", 2**62)
    done = pconv("to-pprof", stacks.write(), *stacks.options, status=5)
    assert b"63 bits" in done.stderr and done.stdout == b""


def test_bytes_follow_from_the_recording() -> None:
    first, second = (pconv("to-pprof", *corpus_inputs("processes"), "--jobs", jobs).stdout
                     for jobs in (1, 4))
    assert first == second and first[4:8] == bytes(4), "gzip's timestamp is not 0"
    assert int.from_bytes(first[-4:], "little") == len(gzip.decompress(first)), "padded"


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    if not SPEEDSCOPE.exists():
        pytest.skip("speedscope is not installed: run npm ci")
    with start_browser() as started:
        yield started


@pytest.mark.slow
@pytest.mark.parametrize("command, name", [("to-folded", "out.txt"), ("to-pprof", "out.pb.gz")])
def test_speedscope_loads_it(browser: Browser, stacks: NamedStacks, command: str,
                             name: str) -> None:
    stacks.add("main;alpha;leaf", 600)
    stacks.add("main;std::map<int, int>::at;leaf", 300)
    stacks.add("main", 100)
    stacks.add("main;other", 5, event="instructions")
    pconv(command, stacks.write(), *stacks.options, "-o", stacks.folder / name)
    browser.open(SPEEDSCOPE)
    wait_for(lambda: browser.evaluate("return !!document.querySelector('input[type=file]')"))
    browser.upload("input[type=file]", stacks.folder / name)
    wait_for(lambda: "Sandwich" in browser.text("body"))
    browser.press("3")
    cells = wait_for(lambda: browser.texts("tr td"))
    rows = {cells[at + 2]: (cells[at], cells[at + 1]) for at in range(0, len(cells), 3)}
    assert rows["main"] == ("1,000 (100%)", "100 (10%)")
    assert rows["leaf"] == ("900 (90%)", "900 (90%)")
    assert rows["std::map<int, int>::at"][0] == "300 (30%)"


@pytest.mark.parametrize("flags, start, duration", [
    ([], "02:00:00", "29s"), (["--since", "03:00:15", "--until", "03:00:25"], "02:00:15", "10s")])
def test_the_files_of_a_run_have_one_time_and_duration(tmp_path: Path, flags: list[str],
                                                       start: str, duration: str) -> None:
    profile = tmp_path / "profile.pb.gz"
    pconv("to-pprof", *Run(tmp_path).fill(3)[::-1], *flags, "-o", profile, env=BERLIN)
    need_tool("go")
    text = run("go", "tool", "pprof", "-raw", profile, env=BERLIN | {"TZ": "UTC"}).stdout.decode()
    assert f"Time: 2026-12-24 {start} +0000" in text and f"Duration: {duration}\n" in text
