"""--since and --until choose samples by the time of day."""

import json
from pathlib import Path

import perfdata as p
import pytest
from harness import CORPUS, folded, json_lines, pconv, perf_record
from harness import run as run_tool
from run_files import BERLIN, BOOT, SECOND, Run, instant

HOUR = 3600


@pytest.fixture(scope="module")
def hour(tmp_path_factory: pytest.TempPathFactory) -> list[Path]:
    """From 03:00 in Berlin, a sample every 30 seconds."""
    return Run(tmp_path_factory.mktemp("hour")).fill(6, length=600, step=30)


def seconds(*arguments: object, **options: object) -> list[float]:
    lines = json_lines("to-json", "--lines", *arguments, env=BERLIN, **options)
    return [(line["timestamp"] - BOOT) / SECOND for line in lines]


def refusal(*arguments: object) -> str:
    return pconv("to-folded", *arguments, env=BERLIN, status=2).stderr.decode()


@pytest.mark.parametrize("text", [
    "2026-12-24 03:10", " 2026-12-24  3:10:00\n", "2026-12-24T03:10", "2026/12/24 03:09:30.001",
    "2026-12-24T02:10:00Z", "2026-12-24t02:10z", "2026-12-24 02:10 UTC", "2026-12-24 03:09:59,5",
    "2026-12-24T03:10:00+01:00", "2026-12-24 07:40 +0530", "2026-12-23 21:10 -05",
    "2026-12-24 03:10 CET", "2026-12-24 04:10 UTC+2", "2026-12-24 03:10:00.0000000009 +0100 CET",
    "Thu 2026-12-24 03:10:00 CET", "Thu Dec 24 03:10:00 CET 2026", "24/Dec/2026:03:10:00 +0100",
    "Thu, 24 Dec 2026 02:10:00 GMT", "Dec 24, 2026 3:10 AM", "03:10", "3:10am", "02:10Z",
    "21:10 -05:00", f"@{instant('2026-12-24 02:10Z') // SECOND}",
    f"@{instant('2026-12-24 02:09:59Z') // SECOND}.25"])
def test_ways_to_write_a_time(hour: list[Path], text: str) -> None:
    assert seconds(*hour, "--since", text) == list(range(600, HOUR, 30))


@pytest.mark.parametrize("text, cause", [
    ("2026-02-29", "no such date"), ("2026-13-01 03:10", "no such date"), ("24:00", "no such time"),
    ("2026-12-00", "no such date"), ("03:60", "no such time"), ("13:10pm", "no such time"),
    ("03:10+25", "no such time"), ("12/24/2026", "no date or time"), ("", "no date or time"),
    ("1798078200", "@ and the seconds"), ("@1798078200000", "not milliseconds"),
    ("@-5", "no date or time"), ("2026-12-24-03:10", "no date or time"), ("03:100", "no date or"),
    ("1969-12-31", "not between"), ("Dec 24 03:10", "lacks the year"),
    ("2026-12-24 03:10 PST", "PST is not that of local time"),
    ("2026-03-29 02:30", "clocks were set forward"),
    ("2026-10-25 02:30", "add +02:00 for the first, or +01:00 for the second")])
def test_times_that_are_refused(hour: list[Path], text: str, cause: str) -> None:
    assert cause in refusal(*hour, "--since", text)


def test_other_mistakes(hour: list[Path]) -> None:
    for since, until in (("2026-12-24 03:20", "2026-12-24 03:10"), ("03:20", "03:10"),
                         ("2026-12-25", "2026-12-24"), ("2026-12-24 03:20", "03:10")):
        assert "ends before it starts" in refusal(*hour, "--since", since, "--until", until)
    assert "pair of quotes" in refusal(*hour, "--since", "2026-12-24", "03:10")
    assert "takes one TIME" in refusal(*hour, "--since", "03:10", "--since", "03:20")
    assert "no filters" in pconv("to-json", "--records", "--until=03:10", status=2).stderr.decode()
    said = refusal(*hour, CORPUS / "recordings" / "perf-fp.data", "--until", "03:10")
    assert "perf-fp.data" in said and "does not tell the time of day" in said


def test_both_ends_count_and_a_date_is_its_whole_day(hour: list[Path]) -> None:
    assert seconds(*hour, "--since", "03:09:30", "--until", "03:10:30") == [570, 600, 630]
    assert seconds(*hour, "--since", "03:10", "--until", "2026-12-24 03:10") == [600]
    assert len(seconds(*hour, "--since", "2026-12-24", "--until", "2026-12-24")) == 120
    assert not seconds(*hour, "--until", "2026-12-23")
    assert seconds(*hour, "--since", "03:10", "--time", ",+630") == [600, 630]


def test_words_for_days_follow_the_clock(tmp_path: Path) -> None:
    old = Run(tmp_path, "old", "2001-01-01 00:00Z").add(0, [1])
    future = Run(tmp_path, "future", "2035-01-01 00:00Z").add(0, [2])
    for word in "now", "today", "yesterday 12:00":
        assert seconds(old, future, "--since", word) == [2]
        assert seconds(old, future, "--until", word) == [1]


def test_a_time_alone_finds_its_day(tmp_path: Path) -> None:
    night = Run(tmp_path, start="2020-06-01 22:00+02:00").fill(4, length=HOUR, step=HOUR // 2)
    assert seconds(*night, "--since", "23:30", "--until", "00:30") == [5400, 7200, 9000]
    assert seconds(*night, "--since", "01:30") == [12600]
    assert seconds(*night, "--until", "22:10") == [0]
    assert len(seconds(*night, "--since", "21:00")) == 8
    said = pconv("to-folded", *night, "--since", "01:30", env=BERLIN).stderr
    assert b"'01:30' is taken to be on 2020-06-02" in said

    days = Run(tmp_path, "days").fill(3, length=24 * HOUR, step=12 * HOUR)
    said = refusal(*days, "--since", "15:00", "--until", "15:10")
    assert "fits more than one day" in said and "'2026-12-24 15:00'" in said
    assert seconds(*days, "--since", "2026-12-25 15:00", "--until", "15:10") == [36 * HOUR]


def test_the_hour_that_comes_twice(tmp_path: Path) -> None:
    paths = Run(tmp_path, start="2026-10-25 02:00+02:00").fill(2, length=HOUR, step=HOUR // 2)
    assert "came twice" in refusal(*paths, "--since", "02:30")
    for zone, first in ("+02:00", 1800), ("CEST", 1800), ("+01:00", 5400), ("CET", 5400):
        assert seconds(*paths, "--since", f"02:30 {zone}")[0] == first


@pytest.mark.parametrize("command", [
    "to-folded", "to-json", "to-pprof", "to-html", "to-firefox", "report", "annotate app", "info"])
def test_an_empty_range_says_what_there_is(tmp_path: Path, command: str) -> None:
    run = Run(tmp_path)
    paths = run.add(0, [1, 2]), run.add(1200, [1201, 1202.5])
    said = pconv(*command.split(), *paths, "--since", "03:10", "--until", "03:11",
                 env=BERLIN).stderr.decode()
    assert said.count("no samples") == 1 and "since 2026-12-24 03:10:00.000 +01:00" in said
    assert "from 2026-12-24 03:00:01.000 +01:00 to 2026-12-24 03:20:02.500 +01:00" in said
    assert "ends at 2026-12-24 03:00:02.000" in said and "starts at 2026-12-24 03:20:01" in said


def test_an_empty_range_within_a_file_is_not_called_a_gap(hour: list[Path]) -> None:
    said = pconv("to-folded", *hour, "--since", "03:15:01", "--until", "03:15:02",
                 env=BERLIN).stderr.decode()
    assert "no samples since" in said and "lies after" not in said


@pytest.mark.parametrize("is_plain", [False, True])
def test_files_outside_the_range_are_not_read(tmp_path: Path, is_plain: bool) -> None:
    run = Run(tmp_path, is_plain=is_plain)
    for start in 0, 60, 120:
        data = run.begin(start)
        run.sample(data, start + 1)
        if start != 60:
            data.record(3, b"too short")
        run.end(data)
    pconv("to-folded", *run.paths, status=3)
    assert seconds(*run.paths, "--since", "03:01", "--until", "03:02") == [61]
    assert not seconds(*run.paths, "--since", "04:00")


def test_an_unfinished_file_matters_only_if_it_may_be_in_the_range(tmp_path: Path) -> None:
    run = Run(tmp_path)
    paths = run.add(0, [1]), run.add(60, [61], finished=False)
    assert seconds(*paths, "--until", "03:00:30") == [1]
    pconv("to-folded", *paths, "--since", "03:05", env=BERLIN, status=4)
    assert seconds(*paths, "--since", "03:01", "--salvage") == [61]


def test_a_wait_is_cut_and_its_file_is_not_skipped(tmp_path: Path) -> None:
    run = Run(tmp_path, events=["cpu-clock", "offcpu-time", "unsampled-time"])
    for start in 0, 60, 120:
        data = run.begin(start)
        if not start:
            run.sample(data, 0, period=0, event=2)
        end = start + 59.9
        run.sample(data, end, period=run.at(end) - run.at(max(0, start - 0.1)), event=1)
        run.end(data)
    for since, until, length in (("03:01:10", "03:01:15", 5), ("03:00:50", "03:02:01", 71),
                                 ("03:00:58.95", "03:00:59.95", 1)):
        assert folded(*run.paths, "--since", since, "--until", until, env=BERLIN) == {
            "app;[app];[blocked]": length * SECOND}
    assert sum(folded(*run.paths, "--time", "+70,+75").values()) == 5 * SECOND


def test_each_recording_goes_by_its_own_clock(tmp_path: Path) -> None:
    early = Run(tmp_path, "early", is_plain=True).add(0, range(0, 120, 10))
    late = Run(tmp_path, "late", "2026-12-24 03:01+01:00", boot=SECOND, is_plain=True)
    data = late.begin(0)
    for second in range(0, 120, 10):
        late.sample(data, second, period=100)
    stream = {"input": data.pipe(), "env": BERLIN}
    assert folded(early, "-", "--since", "03:01:40", "--until", "03:02:10", **stream) == {
        "app;[app]": 402}
    assert folded(early, "-", "--since", "03:00", "--time", "+50,+60", **stream) == {
        "app;[app]": 102}


def test_the_time_of_day_may_be_set_during_a_run(tmp_path: Path) -> None:
    run = Run(tmp_path)
    run.add(0, [1])
    run.wall += HOUR * SECOND
    run.add(10, [11])
    assert seconds(*run.paths, "--since", "04:00") == [11]
    assert b"end        2026-12-24 04:00:11.000" in pconv("info", *run.paths, env=BERLIN).stdout


def test_a_stream_of_something_else_is_not_copied_whole(hour: list[Path]) -> None:
    assert b"not a recording" in pconv("to-folded", *hour, "/dev/zero", status=3).stderr


def test_samples_without_times_are_refused(tmp_path: Path) -> None:
    data = p.Recording()
    data.event("cycles", p.IP | p.TID)
    data.features[p.CLOCK_DATA] = data.pack("IIQQ", 1, 1, 10**18, 5)
    data.sample()
    assert "can't filter by time" in refusal(data.write(tmp_path / "a"), "--since", "2020-01-01")


def test_a_base_and_the_runs_of_diff_have_the_range_too(hour: list[Path], tmp_path: Path) -> None:
    before = Run(tmp_path, start="2026-12-23 03:00+01:00").add(0, [0, 600, 610, 620, 900])
    window = "--since", "03:10", "--until", "03:10:30"
    assert pconv("to-folded", *hour, "--base", before, *window, env=BERLIN).stdout.endswith(
        b" 3 2\n")
    done = pconv("diff", "--json", "--hide", r"^\[", "--base", before, hour[1], *window, env=BERLIN)
    assert [(row["before"], row["after"]) for row in json.loads(done.stdout)["rows"]] == [(3, 2)]


def test_against_the_times_of_day_of_perf(tmp_path: Path) -> None:
    path = perf_record(tmp_path / "perf.data", "-k", "CLOCK_MONOTONIC", "-e", "page-faults:u",
                       "-c", "1", "--", "true")
    command = "perf", "script", "-i", path, "--ns", "-F", "tod"
    times = [line.strip() for line in run_tool(*command, env=BERLIN).stdout.decode().splitlines()]
    assert len(seconds(path, "--since", times[3], "--until", times[9])) == sum(
        times[3] <= time <= times[9] for time in times)
