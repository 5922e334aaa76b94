"""The files of one run of the recorder convert as one recording."""

import gzip
import json
import resource
from pathlib import Path

import perfdata as p
import pytest
from firefox import tracks
from harness import folded, json_lines, need_recording, pconv
from run_files import BERLIN, BOOT, SECOND, Run

APP = "app;[app]"


@pytest.fixture
def run(tmp_path: Path) -> Run:
    return Run(tmp_path)


def seconds(*arguments: object, **options: object) -> list[float]:
    lines = json_lines("to-json", "--lines", *arguments, **options)
    return [(line["timestamp"] - BOOT) / SECOND for line in lines]


def test_the_record_is_shown_and_survives_a_repair(run: Run, tmp_path: Path) -> None:
    run.add(0, [1])
    path = run.add(10, [11, 12.5], finished=False)
    pconv("repair", path, "-o", tmp_path / "whole")
    for arguments in ([path, "--salvage"], [tmp_path / "whole"]):
        shown = [line["run"] for line in json_lines("to-json", "--records", *arguments)
                 if "run" in line]
        assert shown == [{"id": run.id.hex(), "number": 1, "run_start": BOOT, "start": run.at(10),
                          "wall_ns": run.wall + 10 * SECOND, "clock_ns": run.at(10)}]
        text = pconv("info", *arguments, env=BERLIN).stdout.decode()
        assert "start      2026-12-24 03:00:11.000 +01:00\n" in text
        assert "end        2026-12-24 03:00:12.500 +01:00\n" in text
        assert f"run        {run.id.hex()}, file 1\n" in text


def test_a_record_of_a_later_version_is_passed_over(tmp_path: Path) -> None:
    data = p.Recording()
    data.run_part(bytes(16), 0, 5, version=2)
    data.sample()
    assert json.loads(pconv("info", "--json", data.write(tmp_path / "a")).stdout)["run"] is None


def test_time_counts_from_the_first_sample_of_the_run(run: Run, tmp_path: Path) -> None:
    paths = run.fill(4)
    assert seconds(*paths[::-1], "--time", "+8,+21") == list(range(8, 22))
    assert folded(*paths[::-1], "--time", "+8,+21") == {APP: 14}
    assert seconds(paths[3], paths[1], "--time", "+9,+20") == [19, 30]
    plain = Run(tmp_path, "plain", is_plain=True).fill(2)
    assert seconds(*plain, "--time", "+0,+1") == [0, 1, 10, 11]


def test_each_run_counts_from_its_own_start(run: Run, tmp_path: Path) -> None:
    a, b = run.fill(2), Run(tmp_path, "other", boot=BOOT + 100 * SECOND).fill(2)
    assert seconds(a[1], b[1], a[0], b[0], "--time", "+9,+10") == [9, 10, 109, 110]
    for command in "to-firefox", "info":
        assert b"are not of one run" in pconv(command, *a, *b, status=2).stderr


def test_the_runs_of_a_restarted_recorder_get_advice_that_works(tmp_path: Path) -> None:
    a = Run(tmp_path, "a", "2020-01-01 03:00Z").fill(2)
    b = Run(tmp_path, "b", "2020-01-01 04:00Z").fill(2)
    assert b"each run starts at 0" in pconv("to-html", *a, *b).stderr
    for quiet in [*a], [*a, *b, "--until", "now"]:
        assert b"starts at 0" not in pconv("to-html", *quiet).stderr
    assert b"with --since and --until" in pconv("info", *a, *b, status=2).stderr
    assert b"b.0000 and 1 more" in pconv("info", *a, *b, "--since", "2020-01-01T03:30Z").stdout


@pytest.mark.parametrize("command", ["to-pprof", "to-json", "to-firefox", "to-folded", "info"])
def test_neither_order_nor_jobs_matter(run: Run, command: str) -> None:
    paths = run.fill(5)
    assert (pconv(command, *paths, "-j1").stdout
            == pconv(command, *paths[3:], *paths[2::-1], "-j3").stdout)


def test_samples_stay_in_order_where_files_overlap(run: Run) -> None:
    for start, times in (0, [1, 9.5, 9.9]), (10, []), (10, [9.6, 12]), (20, [9.7, 11, 21]):
        run.add(start, times)
    expected = [1, 9.5, 9.6, 9.7, 9.9, 11, 12, 21]
    assert seconds(*run.paths) == expected
    document = json.loads(pconv("to-json", *run.paths).stdout)
    assert [sample["timestamp"] for sample in document["samples"]] == list(map(run.at, expected))


def test_info_adds_the_files_up(run: Run) -> None:
    for start in 0, 10, 20:
        data = run.begin(start)
        run.sample(data, start + 1)
        data.lost(start, time=run.at(start + 2))
        run.end(data)
    info = json.loads(pconv("info", "--json", *run.paths).stdout)
    assert info["run"] == {"id": run.id.hex(), "files": 3, "first_number": 0, "last_number": 2}
    assert (info["samples"], info["lost_samples"], info["duration_ns"]) == (3, 30, 20 * SECOND)
    assert (info["start_wall_ns"], info["end_wall_ns"]) == (run.wall + SECOND,
                                                            run.wall + 21 * SECOND)
    assert info["records"]["SAMPLE"] == info["events"][0]["samples"] == 3
    assert [module["samples"] for module in info["modules_without_symbols"]] == [3]


def test_a_file_that_is_given_twice_counts_once(run: Run, tmp_path: Path) -> None:
    paths = run.fill(2)
    copy = tmp_path / "copy.gz"
    copy.write_bytes(gzip.compress(paths[1].read_bytes()))
    done = pconv("to-folded", *paths, copy, "-", input=paths[0].read_bytes())
    assert done.stdout == f"{APP} 20\n".encode()
    assert b"standard input is counted once" in done.stderr and b"twice: 1" in done.stderr


def test_of_two_copies_the_whole_one_counts(run: Run, tmp_path: Path) -> None:
    unfinished = run.add(0, [1], finished=False).rename(tmp_path / "early")
    run.paths.clear()
    assert seconds(unfinished, run.add(0, [1, 2])) == [1, 2]


def test_a_pack_is_a_file_of_its_run(run: Run, tmp_path: Path) -> None:
    paths = run.fill(2)
    pconv("pack", paths[1], "-o", tmp_path / "pack")
    assert seconds(tmp_path / "pack", paths[0], "--time", "+9,+10") == [9, 10]


@pytest.mark.parametrize("command", ["to-folded", "to-json", "to-html", "to-firefox", "report"])
def test_flaws_are_told_once_and_idle_files_not_at_all(run: Run, command: str) -> None:
    for start in range(0, 60, 10):
        data = run.begin(start)
        if start % 20:
            run.sample(data, start)
            data.sample(pid=7, time=run.at(start + 1),
                        callchain=[p.USER, 0x1010, 0x7472756E63617465])
            data.lost(2, time=run.at(start + 2))
        run.end(data)
    said = pconv(command, *run.paths).stderr.decode()
    assert said.count("pconv:") == 3, said
    assert "6 of 12 samples (50.0%) were lost" in said and "3 of 6 samples (50.0%) have a" in said
    assert "100.0% /nonexistent/app" in said


def test_an_idle_run_is_told_of_only_if_nothing_else_has_samples(run: Run, tmp_path: Path) -> None:
    idle = [run.add(0, []), run.add(10, [])]
    assert pconv("to-folded", *idle).stderr.count(b"no samples") == 1
    busy = Run(tmp_path, "busy").add(0, [1])
    for paths in [busy, *idle], [*idle, busy]:
        assert b"no samples" not in pconv("to-folded", *paths).stderr


def test_few_of_many_recordings_tell_of_the_same_flaw(tmp_path: Path) -> None:
    said = pconv("to-folded", *Run(tmp_path, is_plain=True).fill(9)).stderr
    assert said.count(b"symbols are missing") == 3 and b"such flaws too" in said


def test_the_first_event_is_that_of_the_whole_run(tmp_path: Path) -> None:
    run = Run(tmp_path, events=["cpu-clock", "page-faults"])
    for start, event, period in (0, 1, 5), (10, 0, 70), (20, 1, 5):
        data = run.begin(start)
        run.sample(data, start, period, event)
        run.end(data)
    done = pconv("to-folded", *run.paths)
    assert done.stdout == f"{APP} 70\n".encode()
    assert b"leaving out page-faults (2 samples)" in done.stderr and b"left out" not in done.stderr
    assert sum(tracks(*run.paths)["7/7"].weights().values()) == 70


def test_files_that_claim_one_run_must_have_its_events(run: Run) -> None:
    run.add(0, [1])
    run.events = ["cpu-clock", "page-faults"]
    run.add(10, [11])
    assert b"has other events" in pconv("to-firefox", *run.paths, status=3).stderr


def test_a_thread_has_one_track_and_each_event_once(run: Run) -> None:
    def side_band(data: p.Recording) -> None:
        data.fork(8, 7, time=run.at(9.85))
        data.comm(8, "child", exec=True, time=run.at(9.9))

    data = run.begin(0)
    run.sample(data, 1)
    side_band(data)
    run.sample(data, 9.95, pid=8)
    run.end(data)
    data = run.begin(10)
    data.comm(8, "app", time=0)
    side_band(data)
    run.sample(data, 11, pid=8)
    run.sample(data, 12)
    data.exit(8, time=run.at(13))
    run.end(data)
    run.add(20, [])  # will be missing, and with it the fork of another process 8
    data = run.begin(30)
    data.comm(8, "later", time=0)
    run.sample(data, 31, pid=8)
    run.end(data)

    paths = [run.paths[3], run.paths[1], run.paths[0]]
    found = tracks(*paths)
    assert {ids: (track.name, [sample.time / SECOND + 1 for sample in track.samples])
            for ids, track in found.items()} == {
        "7/7": ("app", [1, 12]), "8/8": ("child", [9.95, 11]), "8.1/8.1": ("later", [31])}
    assert [len(found[ids].markers) for ids in ("7/7", "8/8")] == [1, 1]
    assert b"whose time looks idle: 1" in pconv("to-firefox", *paths).stderr


def test_a_thousand_files_need_few_descriptors(run: Run) -> None:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    paths = run.fill(1000, length=1)
    assert folded(*paths, "-j4", preexec_fn=limit) == {APP: 1000}
    assert len(tracks(*paths, "-j2", preexec_fn=limit)["7/7"].samples) == 1000


def test_diff_keeps_the_files_apart(run: Run) -> None:
    a, b = run.add(0, [1, 2]), run.add(10, [11, 12, 13, 14])
    done = pconv("diff", "--json", "--hide", r"^\[", "--base", a, "--base", b, b)
    assert [(row["before"], row["after"]) for row in json.loads(done.stdout)["rows"]] == [(3, 4)]


def test_rotated_files_give_together_what_they_give_alone(tmp_path: Path) -> None:
    need_recording()
    pconv("record", "--wall", "--switch-output=100ms", "-o", tmp_path / "out", "--",
          "sh", "-c", "for i in 1 2 3 4; do sleep 0.15; done; true")
    paths = sorted(tmp_path.glob("out.*"), reverse=True)
    info = json.loads(pconv("info", "--json", *paths).stdout)
    assert info["run"]["files"] == len(paths)
    times = seconds(*paths)
    assert times == sorted(times) and len(times) == sum(len(seconds(path)) for path in paths)

    first, last = (info["first_time"] + info["duration_ns"] * n // 3 for n in (1, 2))
    window = ",".join(f"{ns // SECOND}.{ns % SECOND:09}" for ns in (first, last))
    alone = sum(sum(folded(path, "--time", window).values()) for path in paths)
    assert sum(folded(*paths, "--time", window).values()) == alone
    found = tracks(*paths).values()
    assert len({track.ids for track in found}) == len(found) and not any(
        "." in track.ids for track in found)
    assert sum(sum(track.weights().values()) for track in found) == sum(folded(*paths).values())
