"""Every view gives the page faults of a program that is known to cause exactly so many."""

import json
from pathlib import Path

import pytest

from browser import Browser
from harness import ROOT, folded, pconv
from html_page import record_faults, table
from reports import report, weigh_functions

SOURCE = ROOT / "tests/programs/known_faults.cc"
OURS = ["--focus", "^measured$", "--hide", "^(_|main$|\\[|call_|measured$)"]
SHAPES = {
    "": {
        "work;fill<char>;touch": 10,
        "work;fill<int>;touch": 40,
        "work;descend;tidy;touch": 7,
        "work;descend;descend;tidy;touch": 7,
        "work;descend;descend;descend;tidy;touch": 7,
        "work;descend;descend;descend;touch": 300,
        "work;touch": 29,
    },
    "--no-inline --short-names": {
        "work": 29, "work;fill<…>": 50, "work;descend": 7, "work;descend;descend": 7,
        "work;descend;descend;descend": 307,
    },
    "--hide ^touch$ --collapse-recursion --ignore char": {
        "work": 29, "work;fill<int>": 40, "work;descend": 300, "work;descend;tidy": 21,
    },
    "--show ^(work|tidy|touch)$": {"work;touch": 379, "work;tidy;touch": 21},
    "--min-share 10": {
        "work": 39, "work;fill<int>;touch": 40, "work;descend": 7, "work;descend;descend": 7,
        "work;descend;descend;descend": 7, "work;descend;descend;descend;touch": 300,
    },
}


def record_with_growth(folder: Path, pages: int) -> Path:
    output = record_faults(folder, SOURCE, f"-DGROWTH={pages}", compiler="g++")
    return output.rename(folder / f"{pages}.data")


@pytest.fixture(scope="module")
def recordings(tmp_path_factory: pytest.TempPathFactory) -> tuple[Path, Path]:
    """The program is rebuilt in between, so the first has only its stored names."""
    folder = tmp_path_factory.mktemp("faults")
    return record_with_growth(folder, 129), record_with_growth(folder, 29)


def expected_stacks(shape: str) -> dict[str, int]:
    return {f"faults;{stack}": count for stack, count in SHAPES[shape].items()}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_terminals_views(recordings: tuple[Path, Path], shape: str) -> None:
    arguments = [recordings[1], *OURS, *shape.split()]
    functions = weigh_functions(expected_stacks(shape))
    assert folded(*arguments) == expected_stacks(shape)
    assert report(*arguments) == functions

    for name, (own, total) in functions.items():
        listing = json.loads(pconv("annotate", name, "--json", *arguments).stdout)
        assert (listing["function"], listing["self"], listing["total"]) == (name, own, total)
        assert sum(line["self"] for line in listing["lines"] if not line["inlined"]) == own

    rows = json.loads(pconv("diff", "--json", "--base", recordings[1], *arguments).stdout)["rows"]
    assert {row["name"]: row["after"] for row in rows if row["after"]} == {
        name: own for name, (own, _) in functions.items() if own}


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_the_page(browser: Browser, recordings: tuple[Path, Path], tmp_path: Path,
                  shape: str) -> None:
    pconv("to-html", recordings[1], *OURS, *shape.split(), "-o", tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    assert {name: (own, total) for name, own, total in table(browser)} == weigh_functions(
        expected_stacks(shape))


def test_a_growth_across_a_rebuild(recordings: tuple[Path, Path]) -> None:
    done = pconv("diff", "--json", "--base", *reversed(recordings), *OURS, "--hide", "touch",
                 "--fail-above", 24, status=6)
    assert [(row["name"], row["before"], row["after"]) for row in json.loads(done.stdout)["rows"]
            if row["significant"]] == [("work", 29, 129)]


def test_a_hidden_function_leaves_those_inlined_into_it(recordings: tuple[Path, Path]) -> None:
    assert folded(recordings[1], *OURS, "--hide", "descend|fill", "--inline") == {
        "faults;work;touch_[i]": 379, "faults;work;tidy_[i];touch_[i]": 21}


def test_the_line_that_faults(recordings: tuple[Path, Path]) -> None:
    lines = SOURCE.read_text().splitlines()
    number = 1 + next(i for i, line in enumerate(lines) if "the line that faults" in line)
    for recording, count in zip(recordings, (500, 400)):
        done = pconv("report", recording, *OURS, "--by", "line", "--json")
        rows = json.loads(done.stdout)["rows"]
        assert (rows[0]["name"], rows[0]["self"]) == (f"{SOURCE.name}:{number}", count)
