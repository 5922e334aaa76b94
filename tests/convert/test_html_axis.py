"""The page's axis of time, for the files of a run and under --since or --until."""

from pathlib import Path

import pytest
from browser import END, RIGHT, Browser
from harness import pconv
from html_page import total
from run_files import BERLIN, SECOND, Run

pytestmark = pytest.mark.slow


def show(browser: Browser, folder: Path, *arguments: object) -> None:
    pconv("to-html", *arguments, "-o", folder / "page.html", env=BERLIN)
    browser.open(folder / "page.html")


def add(run: Run, weights: dict[int, int]) -> Path:
    data = run.begin(min(weights))
    for second, weight in weights.items():
        run.sample(data, second, weight)
    return run.end(data)


def test_a_run_is_one_recording(browser: Browser, tmp_path: Path) -> None:
    run = Run(tmp_path)
    paths = [add(run, weights) for weights in ({0: 1, 5: 2}, {60: 4}, {120: 8, 125: 16})]
    show(browser, tmp_path, *paths[::-1])
    assert (total(browser), browser.text(".duration")) == (31, "125 s recorded")
    assert browser.text(".start") == "2026-12-24 03:00:00 +01:00"
    browser.press("a" + RIGHT)
    assert (total(browser), browser.text(".range")) == (1, "03:00:00 to 03:00:01")
    browser.press(END)
    assert (total(browser), browser.text(".range")) == (16, "03:02:04 to 03:02:05")


def test_other_recordings_join_only_under_a_range(browser: Browser, tmp_path: Path) -> None:
    late = Run(tmp_path, "late", "2026-12-24 03:01+01:00", boot=SECOND, is_plain=True)
    paths = add(Run(tmp_path, is_plain=True), {0: 1, 10: 2, 30: 4}), add(late, {0: 8, 30: 16})
    show(browser, tmp_path, *paths)
    browser.press("a" + RIGHT)
    assert (total(browser), browser.text(".duration")[-16:]) == (9, " 30.0 s recorded")

    show(browser, tmp_path, *paths, "--since", "03:00:10")
    assert browser.text("#filters code") == "--since '03:00:10'"
    assert browser.text(".duration") == "80.0 s recorded"
    browser.press("a" + RIGHT)
    assert total(browser) == 2 and browser.text(".range").startswith("03:00:10 to")
    browser.press(END)
    assert total(browser) == 16
