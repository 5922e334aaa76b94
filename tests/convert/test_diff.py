"""pconv diff on made-up recordings: its figures, its gate, its refusals and its three forms."""

import json
import os
import random
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from harness import pconv
from named_stacks import NamedStacks
from scheduled_stacks import MS, ScheduledStacks

THROTTLE = 5
Weights = Mapping[str, int]


class Sides:
    """Writes runs whose samples have a period of 1, and so are exact, unless another is given."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.stacks = NamedStacks(folder)

    def add(self, samples: Weights, period: int = 1, **more: Any) -> None:
        for stack, count in samples.items():
            for _ in range(count):
                self.stacks.add(stack, period, **more)

    def write(self, old: Sequence[Weights], new: Sequence[Weights], period: int = 1) -> None:
        for path in self.folder.glob("*.data"):
            path.unlink()
        for side, runs in ("old", old), ("new", new):
            for number, samples in enumerate(runs):
                self.add(samples, period)
                self.stacks.write(f"{side}{number}.data")

    def run(self, *words: object, status: int | None = 0, columns: int = 1000) -> Any:
        return pconv("diff", *self.stacks.options, *words, status=status, cwd=self.folder,
                     env={**os.environ, "COLUMNS": str(columns)})

    def diff(self, *flags: object, **options: Any) -> Any:
        new = sorted(path.name for path in self.folder.glob("new*.data"))
        return self.run("--base", "old*.data", *new, *flags, **options)

    def text(self, *flags: object, **options: Any) -> str:
        return self.diff(*flags, **options).stdout.decode()

    def json(self, *flags: object, **options: Any) -> Any:
        return json.loads(self.text("--json", *flags, **options))

    def rows(self, *flags: object) -> list[tuple[str, float, float, bool]]:
        return [(row["name"], row["before"], row["after"], row["significant"])
                for row in self.json(*flags)["rows"]]

    def refusal(self, *flags: object) -> str:
        done = self.diff("--fail-above", 3, *flags, status=5)
        assert not done.stdout
        return done.stderr.decode()


@pytest.fixture
def sides(tmp_path: Path) -> Sides:
    return Sides(tmp_path)


def test_rows_are_mean_self_weights_with_the_largest_change_first(sides: Sides) -> None:
    sides.write([{"main;a": 50, "main;b": 40, "main;c": 9}, {"main;a": 50, "main;b": 40}],
                [{"main;a": 60, "main;b": 20, "main;c": 1}] * 3)
    assert sides.rows() == [("b", 40, 20, True), ("a", 50, 60, True), ("c", 4.5, 1, False)]
    assert sides.rows("--limit", 1) == [("b", 40, 20, True)]
    assert "2 more functions, 1 significant" in sides.text("--limit", 1)
    found = sides.json("--label", "pr=7")
    assert (found["event"], found["labels"]) == ("cycles", {"pr": "7"})
    assert (found["total"]["before"], found["total"]["after"]) == (94.5, 81)
    assert found["base_files"] == ["old0.data", "old1.data"] and len(found["new_files"]) == 3


@pytest.mark.parametrize("new, percent, status", [
    ({"a": 23, "b": 80}, "3", 0),  # not more than the share
    ({"a": 23, "b": 80}, "2.9%", 6),
    ({"a": 22, "b": 82}, "3", 6),  # only the total
    ({"a": 24, "b": 70}, "3", 6),  # only a function
    ({"a": 20, "b": 80, "c": 4}, "3", 6),
    ({"a": 10, "b": 80}, "0", 0),
])
def test_the_gate(sides: Sides, new: Weights, percent: str, status: int) -> None:
    sides.write([{"a": 20, "b": 80}] * 2, [new] * 2)
    assert ("Failed: " in sides.text("--fail-above", percent, status=status)) == bool(status)
    sides.diff("--fail-above", percent, "--limit", 1, "--json", "-o", "out.json", status=status)
    assert json.loads((sides.folder / "out.json").read_text())["failed"] == bool(status)
    sides.diff()


def test_the_gates_two_conditions_are_separate(sides: Sides) -> None:
    sides.write([{"a": 100 + i, "b": 100} for i in (-2, -1, 0, 1, 2)],
                [{"a": 107 + i, "b": 100} for i in (-2, -1, 0, 1, 2)])
    grown = sides.json("--fail-above", 3, status=6)["rows"][0]
    assert 0 < 7 - grown["noise"] < 6, "the interval's low end is under the limit"

    sides.write([{"a": 100}, {"a": 160}, {"a": 70}], [{"a": 180}, {"a": 90}, {"a": 150}])
    assert "but within the noise: the total and a." in sides.text("--fail-above", 3)


def test_one_run_a_side_has_only_sampling_error(sides: Sides) -> None:
    sides.write([{"a": 100, "b": 100}], [{"a": 200, "b": 120}], period=1000)
    assert sides.rows() == [("a", 100000, 200000, True), ("b", 100000, 120000, False)]
    assert sides.json()["only_sampling_error"]
    for form in [], ["--markdown"], ["--json"]:
        assert "only sampling error" in sides.text("-q", *form)
    sides.write([{"a": 100}] * 2, [{"a": 100}])
    assert not sides.json()["only_sampling_error"] and "only sampling" not in sides.text()


def test_waits_have_no_sampling_error(tmp_path: Path) -> None:
    sides = Sides(tmp_path)
    sides.stacks = stacks = ScheduledStacks(tmp_path)
    for name, length in ("old.data", 100), ("new.data", 120):
        stacks.thread("app", 70, 70, ("run", "main;work", length), ("block", "main;nap", length))
        stacks.write(name)
    assert sorted(sides.rows("-e", "wall")) == [("nap", 100 * MS, 120 * MS, True),
                                                ("work", 100 * MS, 120 * MS, False)]


def test_seeded_trials(sides: Sides) -> None:
    """tests/profile/change.c has thousands. Here a function is one sample with a large period."""
    noise = random.Random(1)

    def write(side: str, share: float) -> None:
        for run in range(5):
            for number, mean in enumerate([share] + [0.8 / 19] * 19):
                sides.stacks.add([f"f{number}"], round(1e9 * mean * noise.gauss(1, 0.1)))
            sides.stacks.write(f"{side}{run}.data")

    statuses: dict[float, list[int]] = {0.2: [], 0.3: []}
    for _ in range(10):
        write("old", 0.2)
        for share, found in statuses.items():
            write("new", share)
            found.append(sides.diff("--fail-above", 3, status=None).returncode)
    assert statuses[0.2].count(0) == 10 and statuses[0.3].count(6) >= 9


def test_names_match_across_builds(sides: Sides) -> None:
    sides.write(
        [{"main;work": 4, "main;work.cold": 1, "JS:~run /old/app.js:3:9": 6,
          "JS:^stay /lib/x.js:1:1": 1}],
        [{"main;work.isra.0": 5, "JS:*run /new/app.js:4:9": 6, "JS:*stay /lib/x.js:1:1": 1}])
    assert sides.rows() == [("JS:run app.js", 6, 6, False), ("work", 5, 5, False),
                            ("JS:stay /lib/x.js:1:1", 1, 1, False)]
    assert sides.rows("--focus", "^work$") == [("work", 5, 5, False)]


def test_a_least_share_treats_all_runs_alike(sides: Sides) -> None:
    sides.write([{"main;a": 89, "main;b": 11}], [{"main;a": 89, "main;b.part.0": 9, "main;c": 1}])
    assert sides.rows("--min-share", 10) == [("b", 11, 9, True), ("main", 0, 1, True),
                                             ("a", 89, 89, False)]


def test_weight_that_only_moved_is_marked(sides: Sides) -> None:
    sides.write([{"outer": 10, "outer;inner": 30, "old_name": 5, "slower": 5}],
                [{"outer": 40, "new_name": 5, "slower": 9}])
    found = sides.json()
    assert [row["name"] for row in found["rows"] if not row["may_have_moved"]] == ["slower"]
    for form in [], ["--markdown"], ["--json"]:
        text = sides.text(*form).replace("`", "")
        assert "With callees included, outer changed far less" in text
        assert "Only one side has inner, new_name and old_name." in text


def test_too_much_unnamed_is_refused(sides: Sides) -> None:
    sides.write([{"main;a": 75, "main;[app]": 25}], [{"main;a": 75, "main;[app]": 25}])
    assert ("[app]", 25, 25, False) in sides.rows()
    sides.write([{"main;a": 75, "main;[app]": 25}], [{"main;a": 74, "main;[app]": 26}])
    message = sides.refusal()
    assert "26.0% of new0.data is in unnamed code" in message
    remedy = re.search(r"(--hide) '(.*?)'", message)
    assert remedy and ("main", 25, 26, True) in sides.rows(*remedy.groups())


def test_a_flaw_is_told_once_a_side(sides: Sides) -> None:
    sides.write(*[[{"a": 9, "[app]": 1}] * 4] * 2)
    assert sides.diff().stderr.count(b"symbols are missing") == 2


@pytest.mark.parametrize("lost, throttles, status, words", [
    (5, 0, 0, "at most 5.0%, in new0.data"), (6, 0, 5, "new0.data lost 5.9%"),
    (0, 10, 0, "throttled sampling in 1 of"), (0, 11, 5, "throttled sampling 11 times"),
])
def test_gaps(sides: Sides, lost: int, throttles: int, status: int, words: str) -> None:
    sides.write([{"a": 95}], [])
    sides.add({"a": 95})
    data = sides.stacks.data
    data.lost(lost)
    for _ in range(throttles):
        data.kernel_record(THROTTLE, data.words([data.now, 0, 0]))
    sides.stacks.write("new0.data")
    assert words in (sides.refusal() if status else sides.text("-q"))


def test_empty_runs_are_refused(sides: Sides) -> None:
    sides.write([{"a": 5}], [{"a": 5}, {}])
    assert "new1.data has no samples" in sides.refusal()
    sides.write([{"a": 5}], [{"b": 5}])
    assert "no samples that pass the filters" in sides.refusal("--pids", 1)
    assert "in any new run" in sides.refusal("--focus", "a")
    sides.write([{"a": 5}], [{"a": 6}, {"b": 5}])
    assert sides.rows("--focus", "a") == [("a", 5, 3, False)]


def test_events(sides: Sides) -> None:
    sides.add({"a": 3})
    sides.add({"a": 5}, event="instructions")
    sides.stacks.write("old.data")
    sides.add({"a": 7}, event="instructions")
    sides.stacks.write("new.data")
    assert "old.data has samples of cycles, but new.data has them of instr" in sides.refusal()
    assert sides.rows("--event", "instructions") == [("a", 5, 7, True)]
    assert "new.data" in sides.refusal("--event", "cycles")
    sides.diff("--event", "cycels", status=2)


def test_files_that_were_given_wrongly(sides: Sides) -> None:
    def found(*words: str) -> Any:
        return json.loads(sides.run("--json", *words).stdout)

    sides.write([{"a": 5}] * 2, [{"a": 5}] * 2)
    assert found("--base", "old0.data", "--base", "old1.data", "new0.data", "new1.data")[
        "notes"] == []
    twice = found("--base", "old0.data", "--base", "./old0.data", "new0.data")
    assert twice["base_files"] == ["old0.data"] and "repeats a run" in twice["notes"][1]
    assert "on both sides" in found("--base", "old0.data", "old0.data")["notes"][1]
    unquoted = found("--base", "old0.data", "old1.data", "new0.data", "new1.data")
    assert "old1.data is on the new side" in unquoted["notes"][1]

    sides.add({"a": 5})
    sides.stacks.data.features[11] = sides.stacks.data.pack("I", 1) + sides.stacks.data.string("x")
    shutil.copy(sides.stacks.write("real.data"), sides.folder / "copy.data")
    assert found("--base", "old0.data", "real.data", "copy.data")["new_files"] == ["real.data"]

    assert b"none*.data" in sides.run("--base", "none*.data", "new0.data", status=1).stderr
    for words in (["new0.data"], ["--base", "-", "--base", "-", "new0.data"],
                  ["--base", "old*.data", "new0.data", "-o", "old1.data"],
                  ["--base", "old0.data", "new0.data", "--json", "--markdown"]):
        assert not sides.run(*words, status=2).stdout


def test_a_gate_refuses_what_could_pass_by_mistake(sides: Sides) -> None:
    sides.write([{"a": 100}] * 2, [{"a": 200}] * 2)
    files, gate = ["old1.data", "new0.data", "new1.data"], ["--fail-above", 3]
    assert b"in quotes" in sides.run("--base", "old0.data", *files, *gate, status=2).stderr
    assert sides.run(*files, "--base", "old0.data", *gate, status=None).returncode in (0, 6)

    sides.diff(*gate, "--salvage", status=6)
    for name in files[1:]:
        os.truncate(sides.folder / name, (sides.folder / name).stat().st_size // 2)
    assert "new0.data is damaged" in sides.refusal(*gate, "--salvage", "-q")


def test_shaping_does_not_depend_on_the_programs_names(sides: Sides) -> None:
    for name, small in ("old", 52), ("new", 48):
        sides.add({"main;big": 1000 - small, "main;small": small}, comm=name)
        sides.stacks.write(f"{name}0.data")
    assert sorted(sides.rows("--show", "small")) == [("[hidden]", 948, 952, True),
                                                     ("small", 52, 48, True)]
    assert ("small", 52, 48, True) in sides.rows("--min-share", 5)


def test_the_table(sides: Sides) -> None:
    long_name = "app::Table<" + "std::vector<int>, " * 9 + "int>::find"
    sides.write([{long_name: 1000, "parse": 500, "tidy": 10}], [{long_name: 1500, "parse": 490}])
    lines = sides.text("--fail-above", 3, status=6, columns=80).splitlines()
    assert max(map(len, lines)) <= 80
    assert [line.split() for line in lines[4:9]] == [
        ["before", "after", "change", "noise", "%", "function"],
        ["1,510", "1,990", "+480", "±0", "+32%", "!", "(total)"],
        ["1,000", "1,500", "+500", "±0", "+50%", "!", "app::Table<…>::find"],
        ["500", "490", "-10", "±0", "-2.0%", "*", "parse"],
        ["10", "0", "-10", "±0", "gone", "*?", "tidy"],
    ]
    assert long_name in sides.text("-v", columns=80)


def test_names_stay_text(sides: Sides) -> None:
    cells = {"operator|": r"`operator\|`", r"a\|b": r"`a\\\|b`", "`x``": "``` `x`` ```",
             "<img src=x> @team": "`<img src=x> @team`", "\x1b[2Jx": "`\ufffd[2Jx`"}
    sides.write([dict.fromkeys(cells, 1)], [dict.fromkeys(cells, 2)])
    markdown = sides.text("--markdown", "--label", "by=@team")
    for cell in cells.values():
        assert f"\n| {cell} | 1 | 2 | **+1** | ±0 | +100% | yes |\n" in markdown
    outside_code = re.sub(r"(`+).*?(?<!`)\1(?!`)", "", markdown)
    assert not set(outside_code) & set("<@`\\")
    assert "\x1b" not in sides.text()
