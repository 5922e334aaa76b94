"""The flags that shape stacks give the same stacks in every output."""

import json
import random
import re
from collections import Counter
from fractions import Fraction
from itertools import groupby
from pathlib import Path

import pytest

import firefox
from harness import folded, json_lines, pconv
from named_stacks import NamedStacks
from reports import report, weigh_functions
from scheduled_stacks import MS, ScheduledStacks

SHORT = {"sort<int>": "sort<…>", "sort<map<a, b> >": "sort<…>", "Box<char>::get": "Box<…>::get"}
NAMES = ["main", "walk", "walk_fast", "emit", "[app]", "one", *SHORT]
FLAGS = [
    "--focus emit",
    "--focus ^walk$ --focus char",
    "--ignore sort",
    "--focus truncated",
    "--show ^walk",
    "--show one",
    "--hide walk|^\\[|sys_",
    "--collapse-recursion",
    "--hide emit --collapse-recursion",
    "--short-names",
    "--short-names --collapse-recursion",
    "--min-share 2",
    "--min-share 100",
    "--focus <int> --ignore Box --hide main --collapse-recursion --short-names --min-share 1.5%",
]


def shaped(stacks: Counter[str], flags: list[str], by_thread: bool = False) -> Counter[str]:
    """The manual's rules, applied to folded lines."""
    def values(flag: str) -> list[str]:
        return [value for name, value in zip(flags, flags[1:]) if name == flag]

    def matches(flag: str, frames: list[str]) -> bool:
        return any(re.search(pattern, frame) for pattern in values(flag) for frame in frames)

    kept: Counter[tuple[str, ...]] = Counter()
    for stack, weight in stacks.items():
        comm, *frames = stack.split(";")
        if values("--focus") and not matches("--focus", frames) or matches("--ignore", frames):
            continue
        frames = [frame for frame in frames if frame == "[truncated]" or
                  (not values("--show") or matches("--show", [frame])) and
                  not matches("--hide", [frame])]
        if "--collapse-recursion" in flags:
            frames = [frame for frame, _ in groupby(frames)]
        if "--short-names" in flags:
            frames = [SHORT.get(frame, frame) for frame in frames]
        kept[comm, *frames] += weight

    least = sum(Fraction(share.rstrip("%")) for share in values("--min-share")) * kept.total() / 100
    totals: Counter[tuple[str, ...]] = Counter()
    for path, weight in kept.items():
        totals.update({path[not by_thread:i + 1]: weight for i in range(1, len(path))})
    result: Counter[str] = Counter()
    for path, weight in kept.items():
        result[";".join(frame for i, frame in enumerate(path) if not i or frame == "[truncated]" or
                        totals[path[not by_thread:i + 1]] >= least)] += weight
    return result


@pytest.fixture(scope="module")
def sampled(tmp_path_factory: pytest.TempPathFactory) -> tuple[Counter[str], list[object]]:
    stacks, chance = NamedStacks(tmp_path_factory.mktemp("shaping")), random.Random(1)
    weights: Counter[str] = Counter()
    for time in range(600):
        frames = ["[truncated]"] * (time % 9 == 0)
        frames += chance.choices(NAMES, [9, 9, 1, 3, 1, 2, 2, 2, 1], k=chance.randint(1, 5))
        frames += ["sys_read"] * (time % 7 == 0)
        tid, period = chance.randrange(3), chance.randint(1, 50)
        comm = ["one", "two", "two"][tid]
        stacks.add(frames, period, comm, tid=70 + tid, time=10**9 + time * 1000)
        weights[";".join([comm, *frames])] += period
    return weights, [stacks.write(), *stacks.options]


def json_stacks(*arguments: object) -> Counter[str]:
    stacks: Counter[str] = Counter()
    for sample in json_lines("to-json", "--lines", *arguments):
        frames = [frame.get("symbol") or f"[{frame['dso']}]" for frame in sample["callchain"]]
        stacks[";".join([sample["comm"], *reversed(frames)])] += sample["period"]
    return stacks


@pytest.mark.parametrize("line", FLAGS)
def test_every_output_follows_the_rules(sampled: tuple[Counter[str], list[object]],
                                        line: str) -> None:
    expected, arguments = shaped(sampled[0], line.split()), [*sampled[1], *line.split()]
    assert expected and expected != sampled[0]
    assert folded(*arguments) == shaped(sampled[0], line.split(), by_thread=True)
    assert json_stacks(*arguments) == expected
    document = json.loads(pconv("to-json", *arguments).stdout)
    assert sum(sample["period"] for sample in document["samples"]) == expected.total()

    functions = weigh_functions(expected)
    assert report(*arguments) == functions
    hottest = json.loads(pconv("info", "--json", *arguments).stdout)["hottest_functions"]
    assert hottest and all(functions[row["name"]] == (row["self"], row["total"]) for row in hottest)

    text = pconv("info", *arguments).stdout.decode()
    assert re.search(r"Processes \(1\)\n.*\n +100.0% ", text)

    on_tracks: Counter[str] = Counter()
    for track in firefox.tracks(*arguments).values():
        on_tracks.update(track.weights())
    without_threads: Counter[str] = Counter()
    for stack, weight in expected.items():
        without_threads[stack.partition(";")[2] or stack] += weight
    assert on_tracks == without_threads


def test_ids_in_the_first_frame_change_nothing(sampled: tuple[Counter[str], list[object]]) -> None:
    joined: Counter[str] = Counter()
    for stack, weight in folded(*sampled[1], "--tid", "--min-share", 2).items():
        joined[re.sub(r"-70/7\d", "", stack)] += weight
    assert joined == shaped(sampled[0], ["--min-share", "2"], by_thread=True)


def test_a_function_that_many_small_threads_share_stays(tmp_path: Path) -> None:
    stacks = NamedStacks(tmp_path)
    for i in range(100):
        stacks.add("main;hot", 1, f"worker-{i}", tid=100 + i)
    assert report(stacks.write(), *stacks.options, "--min-share", 2)["hot"] == (100, 100)


def test_exactly_the_least_share_stays(tmp_path: Path) -> None:
    stacks = NamedStacks(tmp_path)
    for stack, period in ("main;a", 7), ("main;b", 6), ("main", 9987):
        stacks.add(stack, period)
    arguments = [stacks.write(), *stacks.options, "--min-share", "0.07"]
    assert folded(*arguments) == {"app;main;a": 7, "app;main": 9993}
    assert folded(*arguments, "--weight", "samples")["app;main;b"] == 1


def test_a_frame_that_is_large_on_one_side_stays_on_both(tmp_path: Path) -> None:
    stacks, files = NamedStacks(tmp_path), []
    for name, grown in ("before", 1), ("after", 50):
        for stack, period in ("main;grown", grown), ("main;small", 1), ("main", 100):
            stacks.add(stack, period)
        files.append(stacks.write(name))
    done = pconv("to-folded", "--base", *files, *stacks.options, "--min-share", 10)
    assert done.stdout == b"app;main 101 101\napp;main;grown 1 50\n"


def test_a_wait_keeps_its_marker(tmp_path: Path) -> None:
    stacks = ScheduledStacks(tmp_path)
    stacks.thread("app", 70, 70, ("run", "main;work", 90), ("block", "main;lock;sys_futex", 8),
                  ("preempt", "", 2))
    arguments = [stacks.write(), *stacks.options, "-e", "wall"]
    expected = {"app;main;work": 90 * MS, "app;main;[blocked]": 8 * MS,
                "app;[no stack];[preempted]": 2 * MS}
    for flags in ["--show", "main|work"], ["--hide", "lock|sys|stack|pre"], ["--min-share", 10]:
        assert {s: n for s, n in folded(*arguments, *flags).items() if n} == expected
    assert folded(*arguments, "--focus", "blocked") == {"app;main;lock;sys_futex;[blocked]": 8 * MS}


@pytest.mark.parametrize("command", ["to-folded", "to-json", "report"])
def test_a_pattern_that_matches_nothing_gets_a_warning(
        sampled: tuple[Counter[str], list[object]], command: str) -> None:
    errors = pconv(command, *sampled[1], "--focus", "walk", "--hide", "emit()x").stderr.decode()
    assert "--hide 'emit()x' matches no frame" in errors and "--focus" not in errors
    errors = pconv(command, *sampled[1], "--focus", "walk", "--focus", "sort<…>").stderr.decode()
    assert "'sort<…>' matches no frame" in errors and "write .* for each …" in errors
    assert b"with any one of those" in pconv(command, *sampled[1], "--hide", "[app]").stderr
    for pattern in "sort<.*>", "\\[app]":
        assert b" matches " not in pconv(command, *sampled[1], "--hide", pattern).stderr


def test_a_large_output_names_the_flags_that_make_it_small(tmp_path: Path) -> None:
    stacks, output = NamedStacks(tmp_path), tmp_path / "folded"
    callers = [f"f{i}<{'T' * 900}>" for i in range(60)]
    for i in range(2000):
        stacks.add([*callers, f"leaf{i}"], 1)
    arguments = [stacks.write(), *stacks.options, "-o", output]
    errors = pconv("to-folded", *arguments).stderr.decode()
    advice = re.search(r"has 10\d MB.*\n +(--.*0\.01)", errors)
    assert advice
    assert b"MB" not in pconv("to-folded", *arguments, *advice[1].split()).stderr
    assert output.stat().st_size < 2 * 10**6
