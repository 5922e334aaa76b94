"""to-firefox: its bytes, and what Mozilla's profiler-cli makes of them."""

import gzip
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import perfdata as pd
import pytest
from firefox import Frame, Marker, Sample, folded_by_thread, parse_tracks, tracks, viewing
from harness import CORPUS, ROOT, compile_program, need_feature, need_recording, pconv, run
from named_stacks import APP_BUILD_ID, NamedStacks

MS = 10**6
START = 5000 * MS
FIELDS = pd.DEFAULT | pd.CALLCHAIN | pd.CPU
FUNCTIONS = ["main", "work", "take_lock", "sys_futex"]
PREEMPTED = 1 << 14

OPEN_FORMAT = b"""name: open
ID: 7
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:u64 inode;\toffset:8;\tsize:8;\tsigned:0;
\tfield:int type;\toffset:16;\tsize:4;\tsigned:1;
\tfield:char file[8];\toffset:20;\tsize:8;\tsigned:1;

print fmt: "inode=%llu", REC->inode
"""

INLINING = """static inline __attribute__((always_inline)) void inner(void) {
    __asm__ volatile("spot: nop");
}
int main(void) {
    inner();
}
"""


class Scene:
    """A recording whose times are milliseconds from START. Process 70 has code with names."""

    def __init__(self, folder: Path, wall: bool = False) -> None:
        self.folder, self.data = folder, pd.Recording()
        self.clock = self.data.event("cpu-clock", FIELDS, type=1, period=MS)
        if wall:
            self.waits = self.data.event("offcpu-time", FIELDS, type=1, config=10)
            self.unsampled = self.data.event("unsampled-time", FIELDS, type=1, config=10)
        self.data.comm(70, "app", time=0)
        self.data.mmap2(70, 0x1000, 0x1000, "//anon", 0x1000, time=0)
        self.data.mmap(-1, 2**63, 0x1000, "[kernel.kallsyms]_text", 2**63, misc=pd.MODE_KERNEL,
                       time=0)

    def add(self, at: int | None, stack: str, weight: int = MS, pid: int = 70,
            misc: int = pd.MODE_USER, **more: Any) -> None:
        chain = []
        for name in reversed(stack.split(";") if stack else []):
            place = 0x10 * FUNCTIONS.index(name) + 8
            chain += [pd.KERNEL, 2**63 + place] if name[:4] == "sys_" else [pd.USER, 0x1000 + place]
        self.data.sample(chain[1] if chain else 0, weight, chain, misc=misc, pid=pid,
                         time=2**64 - 2**32 if at is None else START + at * MS, **more)

    def wait(self, start: int, end: int, stack: str, misc: int = 0, **more: Any) -> None:
        self.add(end, stack, (end - start) * MS, misc=pd.MODE_USER | misc, event=self.waits, **more)

    def add_tracepoint(self) -> pd.Event:
        data = self.data
        data.features[pd.TRACING_DATA] = b"".join([
            b"\x17\x08\x44tracing0.6\0\0\x08", data.pack("I", 4096), b"header_page\0", bytes(8),
            b"header_event\0", bytes(8), data.pack("II", 0, 1), b"fs\0",
            data.pack("IQ", 1, len(OPEN_FORMAT)), OPEN_FORMAT, bytes(16)])
        return data.event("fs:open", FIELDS | pd.RAW, type=2, config=7)

    def open_file(self, at: int, event: pd.Event, inode: int, file: bytes) -> None:
        self.add(at, "main;work", 1, event=event, cpu=3,
                 raw=self.data.pack("8xQi8s", inode, -2, file))

    def save(self) -> list[object]:
        (self.folder / "tmp").mkdir(exist_ok=True)
        (self.folder / "tmp" / "perf-70.map").write_text("".join(
            f"{0x1000 + 0x10 * i:x} 10 {name}\n" for i, name in enumerate(FUNCTIONS)))
        symbols = {"_text": 0, "sys_futex": 0x30, "_etext": 0x40}
        (self.folder / "kallsyms").write_text("".join(
            f"{2**63 + place:x} T {name}\n" for name, place in symbols.items()))
        return [self.data.write(self.folder / "perf.data"), "--symfs", self.folder, "--kallsyms",
                self.folder / "kallsyms"]


def at(milliseconds: int) -> dict[str, Any]:
    return {"time": START + milliseconds * MS}


def span(start: int, end: int | None) -> tuple[int, int | None]:
    return start * MS, None if end is None else end * MS


def corpus_inputs(name: str) -> list[object]:
    return [CORPUS / "recordings" / f"{name}.data", "--symfs", CORPUS / "symfs"]


def convert(folder: Path, *arguments: object) -> Path:
    pconv("to-firefox", *arguments, "-o", folder / "profile.json.gz")
    return folder / "profile.json.gz"


# The file.

def test_the_format_and_its_compression(tmp_path: Path) -> None:
    inputs = corpus_inputs("perf-cxx")
    text = pconv("to-firefox", *inputs, "--label", "host=web1").stdout
    assert text.startswith(b'{"meta":')
    meta = json.loads(text)["meta"]
    assert (meta["preprocessedProfileVersion"], meta["symbolicated"]) == (55, True)
    assert {"label": "host", "format": "string", "value": "web1"} in meta["extra"][1]["entries"]
    assert gzip.decompress(convert(tmp_path, *inputs, "--label", "host=web1").read_bytes()) == text


def test_a_profile_of_many_writes_is_whole(tmp_path: Path) -> None:
    scene = Scene(tmp_path)
    for i in range(30_000):
        scene.add(i, "main;work", i)
    text = pconv("to-firefox", *scene.save()).stdout
    assert parse_tracks(text)["70/70"].samples == [
        Sample(i * MS, "main;work", i, i) for i in range(30_000)]
    assert gzip.decompress(convert(tmp_path, *scene.save()).read_bytes()) == text


def test_text_from_the_recording_stays_text(tmp_path: Path) -> None:
    data = pd.Recording()
    data.comm(1, b'a"\\\n\xff')
    data.mmap2(1, 0x1000, 0x1000, b"/\x1b\xc3.so")
    data.sample(0x1010)
    data.string_feature(pd.HOSTNAME, b"\xfe\"")
    (track,) = tracks(data.write(tmp_path / "perf.data")).values()
    assert track.name == 'a"\\\n\ufffd'
    assert track.stacks[0][0][:3] == ("[\ufffd\ufffd.so]", "User", "\x1b\ufffd.so")


def test_warnings_are_kept_in_the_profile(tmp_path: Path) -> None:
    scene = Scene(tmp_path)
    scene.add(0, "main")
    scene.data.lost(3)
    done = pconv("to-firefox", "-q", *scene.save())
    (entry,) = json.loads(done.stdout)["meta"]["extra"][-1]["entries"]
    assert entry["label"] == "Warning" and "were lost" in entry["value"] and not done.stderr


def test_a_timeline_without_threads_gets_a_warning(tmp_path: Path) -> None:
    done = pconv("to-firefox", *Scene(tmp_path).save(), "--pids", 9)
    assert b"has no threads" in done.stderr and parse_tracks(done.stdout) == {}


# Samples and frames.

@pytest.mark.parametrize("name", ["perf-fp", "perf-plain", "perf-dwarf", "perf-cxx", "perf-group",
                                  "perf-processes", "perf-pipe", "perf-deferred-v7_2",
                                  "pconv-names"])
def test_each_thread_has_its_folded_stacks(name: str) -> None:
    found = {ids: track.weights() for ids, track in tracks(*corpus_inputs(name)).items()}
    expected = folded_by_thread(*corpus_inputs(name))
    assert expected and {ids: each for ids, each in found.items() if each} == expected


def test_frames_have_categories_and_libraries(tmp_path: Path) -> None:
    stacks = NamedStacks(tmp_path)
    stacks.add("[truncated];[app];jitted;sys_read", 2**53 + 1)
    (track,) = tracks(stacks.write(), *stacks.options).values()
    assert track.json["samples"]["weightType"] == "samples"
    assert track.weights() == {"[truncated];[app];jitted;sys_read": 2**53 + 1}
    assert [frame.category for frame in track.stacks[-1]] == ["Other", "User", "JIT", "Kernel"]
    assert [frame.library for frame in track.stacks[-1]][:2] == [None, "app"]
    (app,) = [lib for lib in track.profile["libs"] if lib["name"] == "app"]
    assert (app["path"], app["codeId"]) == ("/opt/app", APP_BUILD_ID.hex())


def test_inlined_frames_and_lines(tmp_path: Path) -> None:
    need_feature("libdw")
    program = compile_program(tmp_path / "inlining", INLINING, "-g", "-O1", "-fPIE", "-pie")
    match = re.search(rb"(\w+) t spot", run("nm", program).stdout)
    assert match
    data = pd.Recording()
    data.mmap2(1, 0x100000, 0x10000, str(program))
    data.sample(0x100000 + int(match[1], 16))
    path, source = data.write(tmp_path / "perf.data"), f"{program}.c"
    assert tracks(path)["1/1"].stacks[-1] == (
        Frame("main", "User", "inlining", source, 5, None),
        Frame("inner", "User", "inlining", source, 2, "main"))
    assert tracks(path, "--no-inline")["1/1"].stacks == [
        (Frame("main", "User", "inlining", None, None, None),)]


def test_samples_are_sorted_and_keep_each_nanosecond(tmp_path: Path) -> None:
    data = pd.Recording()
    data.event("task-clock", type=1, config=1)
    points = [(3 * MS + 10, 1), (0, 100_200), (MS, 7 * MS), (999_999, 0)]
    for time, period in points:
        data.sample(period=period, time=START + time)
    (track,) = tracks(data.write(tmp_path / "perf.data")).values()
    assert [(sample.time, sample.weight) for sample in track.samples] == sorted(points)


def test_the_event_is_chosen_as_for_folded_stacks(tmp_path: Path) -> None:
    stacks = NamedStacks(tmp_path)
    stacks.add("a", 5, event="cycles")
    stacks.add("b", 7, event="cpu-clock")
    inputs = [stacks.write(), *stacks.options]
    done = pconv("to-firefox", *inputs)
    assert b"leaving out cpu-clock" in done.stderr
    assert done.stderr == pconv("to-folded", *inputs).stderr
    assert parse_tracks(done.stdout)["70/70"].weights() == {"a": 5}
    assert tracks(*inputs, "--event", "cpu-clock")["70/70"].weights() == {"b": 7}
    assert b"no event 'other'" in pconv("to-firefox", *inputs, "-e", "other", status=2).stderr


def test_a_recording_without_times_keeps_its_weights(tmp_path: Path) -> None:
    data = pd.Recording()
    data.event("cycles", pd.IP | pd.PERIOD)
    for period in 3, 1, 2:
        data.sample(period=period)
    done = pconv("to-firefox", data.write(tmp_path / "perf.data"))
    (track,) = parse_tracks(done.stdout).values()
    assert [(sample.time, sample.weight) for sample in track.samples] == [(0, 3), (0, 1), (0, 2)]
    assert b"without a time" in done.stderr


# Threads.

def lives(folder: Path) -> list[object]:
    scene = Scene(folder)
    data = scene.data
    data.fork(70, 70, tid=72, synthesized=True, time=0)
    data.comm(70, "idle", tid=72, time=0)
    scene.add(0, "main")
    data.fork(80, 70, **at(1))
    data.comm(80, "child", exec=True, **at(2))
    data.fork(70, 70, tid=71, **at(3))
    data.comm(70, "worker", tid=71, **at(4))
    scene.add(5, "work", 5, tid=71)
    data.exit(70, tid=71, **at(6))
    scene.add(7, "work", 7, tid=71)  # on its way out
    data.exit(80, **at(8))
    data.fork(70, 70, tid=71, **at(10))
    data.fork(70, 70, tid=71, **at(10))
    scene.add(11, "main", 11, tid=71)
    data.fork(80, 70, **at(12))
    scene.add(13, "", 13, pid=90)
    return scene.save()


def test_each_life_has_a_track(tmp_path: Path) -> None:
    found = tracks(*lives(tmp_path))
    assert [(track.ids, track.name, track.json["processName"], track.life, track.process_life,
             [sample.weight for sample in track.samples]) for track in found.values()] == [
        ("70/70", "app", "app", span(0, None), span(0, None), [MS]),
        ("70/72", "idle", "app", span(0, None), span(0, None), []),
        ("70/71", "worker", "app", span(3, 7), span(0, None), [5, 7]),
        ("70/71.1", "app", "app", span(10, None), span(0, None), [11]),
        ("80/80", "child", "child", span(1, 8), span(1, 8), []),
        ("80.1/80.1", "app", "app", span(12, None), span(12, None), []),
        ("90/90", ":90", ":90", span(0, None), span(0, None), [13]),
    ]
    assert [ids for ids in found if not found[ids].json["isMainThread"]] == [
        "70/72", "70/71", "70/71.1"]


def test_forks_execs_and_renames_are_markers(tmp_path: Path) -> None:
    found = tracks(*lives(tmp_path))
    process = {"child": "process", "pid": 80, "tid": 80}
    thread = {"child": "thread", "pid": 70, "tid": 71}
    assert {ids: track.markers for ids, track in found.items() if track.markers} == {
        "70/70": [Marker("Fork", time * MS, None, None, child)
                  for time, child in [(1, process), (3, thread), (10, thread), (12, process)]],
        "70/71": [Marker("Rename", 4 * MS, None, None, {"from": "app", "to": "worker"})],
        "80/80": [Marker("Exec", 2 * MS, None, None, {"from": "app", "to": "child"})],
    }


def test_filters_choose_tracks_and_markers(tmp_path: Path) -> None:
    inputs = lives(tmp_path)
    assert list(tracks(*inputs, "--pids", 80)) == ["80/80", "80.1/80.1"]
    assert list(tracks(*inputs, "--comms", "idle,worker")) == ["70/72", "70/71"]
    found = tracks(*inputs, "--time", "+0.009,+0.0115")
    assert {ids: track.life for ids, track in found.items()} == {
        "70/70": span(0, None), "70/72": span(0, None), "70/71.1": span(0, None)}
    assert [marker.start for marker in found["70/70"].markers] == [0]
    assert found["70/71.1"].samples == [Sample(MS, "main", 11, 11)]


def test_a_thread_that_execs_goes_on_as_the_main_one(tmp_path: Path) -> None:
    scene = Scene(tmp_path)
    scene.data.fork(70, 70, tid=71, **at(0))
    scene.data.exit(70, **at(1))
    scene.data.comm(70, "next", exec=True, **at(2))
    scene.add(3, "")
    assert {track.ids: (track.name, track.life) for track in tracks(*scene.save()).values()} == {
        "70/70": ("next", span(0, None)), "70/71": ("app", span(0, 2))}


# Waits.

def waiting(folder: Path) -> Scene:
    scene = Scene(folder, wall=True)
    scene.add(0, "main;work")
    scene.wait(1, 1001, "")
    scene.wait(1001, 2001, "main;take_lock;sys_futex")
    scene.wait(2001, 2501, "")
    scene.wait(2501, 2503, "main;work", PREEMPTED)
    scene.add(2510, "", 7 * MS, event=scene.unsampled)
    scene.wait(2511, 2512, "")
    return scene


def test_waits_are_samples_and_intervals(tmp_path: Path) -> None:
    (track,) = tracks(*waiting(tmp_path).save()).values()
    locking, unknown = "main;take_lock;sys_futex;[blocked]", "[no stack];[blocked]"
    assert track.markers == [
        Marker("Blocked", *span(1, 2501), locking, {"function": "take_lock"}),
        Marker("Preempted", *span(2501, 2503), "main;work;[preempted]", {"function": "work"}),
        Marker("Blocked", *span(2511, 2512), unknown, {}),
    ]
    assert track.samples == [
        Sample(0, "main;work", MS, MS),
        *(Sample(i * MS, locking if 1001 <= i < 2001 else unknown, MS, 0) for i in range(1, 2501)),
        *(Sample(i * MS, "main;work;[preempted]", MS, 0) for i in (2501, 2502)),
        Sample(2510 * MS, "[no stack]", 7 * MS, 7 * MS),
        Sample(2511 * MS, unknown, MS, 0),
    ]


def test_a_range_of_time_cuts_a_wait(tmp_path: Path) -> None:
    (track,) = tracks(*waiting(tmp_path).save(), "--time", "+0.9,+1.2").values()
    assert [marker[:3] for marker in track.markers] == [("Blocked", *span(0, 300))]
    assert sum(sample.weight for sample in track.samples) == 300 * MS


def test_long_waits_are_cut_into_a_bounded_number_of_samples(tmp_path: Path) -> None:
    scene, day = Scene(tmp_path, wall=True), 86_400_000
    for tid in range(70, 80):
        scene.wait(0, day + 1, "main", tid=tid)
    threads = json.loads(pconv("to-firefox", *scene.save()).stdout)["threads"]
    assert 2**18 <= sum(thread["samples"]["length"] for thread in threads) <= 2**19 + 10
    assert [sum(thread["samples"]["weight"]) for thread in threads] == [day + 1] * 10


def test_a_sample_within_a_wait_keeps_the_order(tmp_path: Path) -> None:
    scene = Scene(tmp_path, wall=True)
    scene.add(1, "work")
    scene.wait(0, 3, "main")
    assert [sample.stack for sample in tracks(*scene.save())["70/70"].samples] == [
        "main;[blocked]", "work", "main;[blocked]", "main;[blocked]"]


def test_a_sum_of_waits_without_a_time_is_no_interval(tmp_path: Path) -> None:
    scene = Scene(tmp_path, wall=True)
    scene.add(0, "work")
    scene.add(9, "work")
    scene.add(None, "main", 500 * MS, event=scene.waits)
    done = pconv("to-firefox", *scene.save())
    track = parse_tracks(done.stdout)["70/70"]
    assert track.samples[2:] == [Sample(9 * MS, "main;[blocked]", 500 * MS, 0)]
    assert not track.markers and b"without a time" in done.stderr


def test_waits_from_context_switches() -> None:
    inputs = [*corpus_inputs("perf-switches-v6_12"), "--event", "offcpu-time"]
    expected = folded_by_thread(*inputs)
    found = {ids: track for ids, track in tracks(*inputs).items() if track.samples}
    assert expected and {ids: track.weights() for ids, track in found.items()} == expected
    for ids, track in found.items():
        assert sum(m.end - m.start for m in track.markers if m.end) == expected[ids].total()


# Tracepoints.

def test_tracepoints_are_markers(tmp_path: Path) -> None:
    scene = Scene(tmp_path)
    opening = scene.add_tracepoint()
    scene.add(0, "main")
    scene.open_file(2, opening, 2**64 - 1, b'a"\xff')
    done = pconv("to-firefox", *scene.save())
    track = parse_tracks(done.stdout)["70/70"]
    fields = {"cpu": 3, "inode": str(2**64 - 1), "field_type": "-2", "file": 'a"\ufffd'}
    assert track.markers == [Marker("fs:open", 2 * MS, None, "main;work", fields)]
    assert track.weights() == {"main": MS} and not done.stderr

    alone = tracks(*scene.save(), "--event", "fs:open")["70/70"]
    assert alone.weights() == {"main;work": 1}
    assert alone.markers == [track.markers[0]._replace(start=0)]


@pytest.mark.parametrize("event, total", [("wall", 2511), ("offcpu-time", 2503)])
def test_waits_that_are_asked_for_keep_the_tracepoints(tmp_path: Path, event: str,
                                                       total: int) -> None:
    scene = waiting(tmp_path)
    scene.open_file(3000, scene.add_tracepoint(), 1, b"a")
    for cut, weight in ([], total * MS), (["--time", "+2.9,+3.1"], 0):
        track = tracks(*scene.save(), "--event", event, *cut)["70/70"]
        assert sum(track.weights().values()) == weight
        assert track.markers[-1].name == "fs:open"


def test_a_tracepoint_that_is_not_described(tmp_path: Path) -> None:
    scene = Scene(tmp_path)
    scene.open_file(0, scene.data.event("fs:open", FIELDS | pd.RAW, type=2), 1, b"a")
    done = pconv("to-firefox", *scene.save())
    assert b"the fields of fs:open are left out" in done.stderr
    assert [m.fields for m in parse_tracks(done.stdout)["70/70"].markers] == [{"cpu": 3}]


# Mozilla's reader. It drops a bad sample without a word, so these compare totals.

@pytest.mark.parametrize("name", ["perf-cxx", "perf-processes", "perf-switches-v6_12"])
def test_the_viewer_has_the_folded_totals(tmp_path: Path, name: str) -> None:
    expected = {ids: each.total() for ids, each in folded_by_thread(*corpus_inputs(name)).items()}
    with viewing(convert(tmp_path, *corpus_inputs(name))) as viewer:
        found = {ids: sum(viewer.categories(thread).values())
                 for ids, thread in viewer.threads().items()}
    assert expected and {ids: total for ids, total in found.items() if total} == expected


def test_the_viewer_keeps_reused_ids_apart(tmp_path: Path) -> None:
    with viewing(convert(tmp_path, *lives(tmp_path))) as viewer:
        threads = viewer.threads()
        assert len(threads) == 7
        for ids, weight, life in ("70/71", 12, (3, 7)), ("70/71.1", 11, (10, None)):
            assert viewer.categories(threads[ids]) == {"JIT": weight}
            facts = viewer.ask("thread", "info", "--thread", threads[ids])
            assert (facts["createdAt"], facts["endedAt"]) == life


def test_the_viewer_shows_markers_and_part_of_a_wait(tmp_path: Path) -> None:
    scene = waiting(tmp_path)
    scene.open_file(2505, scene.add_tracepoint(), 2**64 - 1, b"a.txt")
    scene.data.fork(80, 70, **at(2506))
    with viewing(convert(tmp_path, *scene.save())) as viewer:
        thread = viewer.threads()["70/70"]
        assert viewer.categories(thread) == {"Blocked": 2501 * MS, "Preempted": 2 * MS, "JIT": MS,
                                             "Other": 7 * MS}
        markers = viewer.markers(thread)
        assert [(m["name"], m["start"], m.get("duration"), m["label"]) for m in markers[:4]] == [
            ("Blocked", 1, 2500, "take_lock"), ("Preempted", 2501, 2, "work"),
            ("fs:open", 2505, None, f"inode={2**64 - 1} field_type=-2 file=a.txt"),
            ("Fork", 2506, None, "process 80")]
        frames = viewer.ask("marker", "stack", markers[2]["handle"])["stack"]["frames"]
        assert [frame["name"] for frame in frames] == ["work", "main"]

        viewer.call("zoom", "push", "1.25,1.5")
        assert viewer.categories(thread) == {"Blocked": 250 * MS}


def test_the_viewer_finds_where_a_program_waits(tmp_path: Path) -> None:
    need_recording()
    program = compile_program(tmp_path / "waits", ROOT / "tests/programs/waits.c", "-O2", "-g",
                              "-pthread")
    data = tmp_path / "perf.data"
    pconv("record", "--wall", "-o", data, "--", program, 5)
    expected = folded_by_thread(data)
    assert len(expected) == 2
    with viewing(convert(tmp_path, data)) as viewer:
        askers: set[str] = set()
        for ids, thread in viewer.threads().items():
            assert sum(viewer.categories(thread).values()) == expected[ids].total()
            waited: Counter[str] = Counter()
            for marker in viewer.markers(thread):
                waited[marker["name"]] += round(marker.get("duration", 0) * MS)
                askers.add(marker["label"])
            for name in "Blocked", "Preempted":
                assert waited[name] == sum(weight for stack, weight in expected[ids].items()
                                           if stack.endswith(f"[{name.lower()}]"))
    assert "wait_for_lock" in askers
