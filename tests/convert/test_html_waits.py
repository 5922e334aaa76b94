"""to-html: running, blocked and preempted time."""

import itertools
import math
from pathlib import Path

import perfdata
import pytest
from browser import DOWN, RIGHT, Browser
from harness import pconv
from html_page import Colour, colour_at, legend, meaning, pixel, table, total, write_page
from scheduled_stacks import MS, START, ScheduledStacks

STATES = ["Running", "Blocked", "Preempted"]
slow = pytest.mark.slow

# Linear RGB as it is seen without each kind of cone: Machado, Oliveira and Fernandes, 2009.
VISIONS = {
    "usual": [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
    "protan": [(0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)],
    "deutan": [(0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969)],
    "tritan": [(1.256, -0.077, -0.179), (-0.078, 0.931, 0.148), (0.005, 0.691, 0.304)],
}


@pytest.fixture
def stacks(tmp_path: Path) -> ScheduledStacks:
    return ScheduledStacks(tmp_path)


def add_request(stacks: ScheduledStacks, lock_ms: int = 500) -> None:
    stacks.thread("app", 70, 70, ("run", "main;parse", 200),
                  ("preempt", "main;parse;sys_schedule", 100),
                  ("block", "main;take_lock;sys_futex;sys_schedule", lock_ms),
                  ("run", "main;take_lock;sys_futex", 50), ("block", "", 150))


@pytest.fixture
def page(stacks: ScheduledStacks) -> Path:
    """One second: 250 ms running, 650 ms blocked and 100 ms preempted."""
    add_request(stacks)
    return write_page(stacks, "--event", "wall")


def table_in_ms(browser: Browser) -> list[tuple[object, ...]]:
    return [(name, *(ns / MS for ns in amounts)) for name, *amounts in table(browser)]


def test_only_a_page_with_waits_has_their_data(stacks: ScheduledStacks) -> None:
    add_request(stacks)
    inputs = [stacks.write(), *stacks.options]
    for options, has_waits in ([], False), (["--event", "wall"], True):
        data = pconv("to-html", *inputs, *options).stdout.split(b'id="data">')[1].split(b"<")[0]
        assert (b'"waits"' in data) == has_waits


@slow
def test_header_splits_the_time(browser: Browser, page: Path) -> None:
    browser.open(page)
    assert (total(browser), browser.text("b.time")) == (1000 * MS, "1.00 s")
    assert browser.texts(".state") == [
        "Running 250 ms (25.00%)", "Blocked 650 ms (65.00%)", "Preempted 100 ms (10.00%)"]


@slow
def test_table_ranks_waits_by_who_asked(browser: Browser, page: Path) -> None:
    browser.open(page)
    assert browser.texts("th") == ["Self", *STATES, "Total", "Function"]
    assert table_in_ms(browser) == [
        ("take_lock", 500, 0, 500, 0, 550), ("parse", 300, 200, 0, 100, 300),
        ("[no stack]", 150, 0, 150, 0, 150), ("sys_futex", 50, 50, 0, 0, 550),
        ("main", 0, 0, 0, 0, 850), ("[blocked]", 0, 0, 0, 0, 650),
        ("sys_schedule", 0, 0, 0, 0, 600), ("[preempted]", 0, 0, 0, 0, 100)]
    split = browser.evaluate("return document.querySelector('tbody tr:nth-child(5) .parts').title")
    assert split == "Running 250 ms, Blocked 500 ms, Preempted 100 ms"
    browser.click("th:nth-child(2) button")
    assert [row[0] for row in table(browser)[:2]] == ["parse", "sys_futex"]


@slow
def test_wait_in_system_code_is_that_of_its_outermost_frame(browser: Browser,
                                                            stacks: ScheduledStacks) -> None:
    stacks.thread("flusher", 9, 9, ("block", "sys_worker;sys_schedule", 300),
                  ("run", "flusher", 20))
    browser.open(write_page(stacks, "--event", "wall"))
    assert table_in_ms(browser)[:2] == [("sys_worker", 300, 0, 300, 0, 300),
                                        ("flusher", 20, 20, 0, 0, 20)]
    assert browser.texts("tbody tr:nth-child(-n+2) .badge") == ["kernel"]


@slow
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_frames_and_strip_are_coloured_by_state(browser: Browser, page: Path, scheme: str) -> None:
    def row(depth: int, *shares: float) -> list[str]:
        return [meaning(browser, colour_at(browser, share, depth)) for share in shares]

    browser.open(page, scheme)
    assert row(0, 0.24, 0.26, 0.89, 0.91) == ["Running", "Blocked", "Blocked", "Preempted"]
    # [no stack], parse and take_lock have 15%, 30% and 55% of the width.
    assert row(3, 0.34, 0.36, 0.49, 0.51) == ["Running", "Preempted", "Running", "Blocked"]
    # The middles of slices of 8 ms, of which there are 126.
    strip = [pixel(browser, ".strip canvas", (ms // 8 + 0.4) / 126, 22) for ms in (100, 250, 500)]
    assert [meaning(browser, colour) for colour in strip] == ["Running", "Preempted", "Blocked"]
    browser.press("i")
    assert row(1, 0.49, 0.69, 0.71, 0.98) == ["Blocked", "Running", "Preempted", "Running"]
    assert row(2, 0.49, 0.69, 0.71) == ["Blocked", "Running", "Preempted"]


@slow
def test_graph_agrees_with_the_table(browser: Browser, page: Path) -> None:
    browser.open(page)
    browser.point("#flame", 0.7, 3 * 18 + 9)
    assert list(zip(browser.texts("#tooltip dt"), browser.texts("#tooltip dd")))[:4] == [
        ("Total", "550 ms (55.00%)"), ("Self", "500 ms (50.00%)"), ("Running", "50.0 ms"),
        ("Blocked", "500 ms")]
    browser.press("ig")
    for key, name, amount in (DOWN, "take_lock", "500 ms"), (RIGHT, "parse", "300 ms"):
        browser.press(key)
        assert browser.text("#status").startswith(f"{name}Total {amount}")


def as_seen(colour: Colour, vision: str) -> tuple[float, float, float]:
    """In CIELAB, where a distance of about 2 is just noticed."""
    def mix(matrix: list[tuple[float, float, float]], values: list[float]) -> list[float]:
        return [max(0, sum(a * b for a, b in zip(row, values))) for row in matrix]

    linear = [((value / 255 + 0.055) / 1.055) ** 2.4 for value in colour]
    to_xyz = [(0.434, 0.376, 0.190), (0.213, 0.715, 0.072), (0.018, 0.109, 0.873)]
    x, y, z = (value ** (1 / 3) for value in mix(to_xyz, mix(VISIONS[vision], linear)))
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


@slow
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_colour_blind_users_tell_states_apart(browser: Browser, page: Path, scheme: str) -> None:
    browser.open(page, scheme)
    colours = legend(browser)
    for vision, pair in itertools.product(VISIONS, itertools.combinations(STATES, 2)):
        assert math.dist(*(as_seen(colours[name], vision) for name in pair)) > 20, (vision, pair)


@slow
def test_choice_of_one_kind_of_time(browser: Browser, page: Path) -> None:
    browser.open(page)
    for ms, first in (250, "parse"), (650, "take_lock"), (100, "parse"), (1000, "take_lock"):
        browser.press("w")
        assert (total(browser), table(browser)[0][0]) == (ms * MS, first)
    browser.choose("state", "Blocked")
    assert "650 ms of wall, blocked only" in browser.text("#totals")
    assert "Running 250 ms" in browser.text("#totals")
    assert meaning(browser, colour_at(browser, 0.01, 0)) == "Blocked"
    assert meaning(browser, pixel(browser, ".strip canvas", 12.4 / 126, 22)) == ""


@slow
def test_waits_alone(browser: Browser, stacks: ScheduledStacks) -> None:
    add_request(stacks)
    browser.open(write_page(stacks, "--event", "offcpu-time"))
    assert browser.texts(".state") == ["Blocked 650 ms (86.67%)", "Preempted 100 ms (13.33%)"]
    assert table_in_ms(browser)[0] == ("take_lock", 500, 500, 0, 500)


@slow
@pytest.mark.parametrize("stack", ["main;take_lock;sys_schedule", ""])
@pytest.mark.parametrize("event, state", [("offcpu-time", "Waiting 500 ms (100.00%)"),
                                          ("wall", "Unknown 600 ms (100.00%)")])
def test_unmarked_waits_do_not_pass_for_running(browser: Browser, stacks: ScheduledStacks,
                                                stack: str, event: str, state: str) -> None:
    stacks.data.string_feature(perfdata.OSRELEASE, "4.14.0")
    stacks.thread("app", 70, 70, ("run", "main", 100), ("block", stack, 500))
    browser.open(write_page(stacks, "--event", event))
    assert (browser.texts(".state"), browser.texts("#state")) == ([state], [])
    assert table_in_ms(browser)[0] == ("take_lock" if stack else "[no stack]", 500, 500)


@slow
def test_time_with_lost_records_is_unknown(browser: Browser, stacks: ScheduledStacks) -> None:
    stacks.thread("app", 70, 70, ("run", "main", 100), ("block", "main;take_lock", 300))
    stacks.data.lost(1, time=START + 200 * MS)
    browser.open(write_page(stacks, "--event", "wall"))
    assert browser.texts(".state")[::3] == ["Running 100 ms (25.00%)", "Unknown 300 ms (75.00%)"]
    assert table_in_ms(browser)[0][0] == "[unknown state]"


@slow
def test_comparison_of_waits(browser: Browser, stacks: ScheduledStacks) -> None:
    add_request(stacks)
    base = stacks.write("base.data")
    add_request(stacks, lock_ms=900)
    stacks.thread("new", 70, 71, ("run", "main", 30))
    browser.open(write_page(stacks, "--event", "wall", "--base", base))
    assert table_in_ms(browser)[0] == ("take_lock", 400, 500, 900, 400)
    assert "Grew, or new" in legend(browser) and browser.texts("#lanes-panel") == []
    browser.choose("state", "Running")
    assert browser.texts("b.time") == ["250 ms", "280 ms"]


@slow
def test_times_are_readable(browser: Browser, stacks: ScheduledStacks) -> None:
    times = {1_234_567 * MS: "1,235 s", 1_244 * MS: "1.24 s", 999_600_000: "1.00 s",
             12_360_000: "12.4 ms", 1_000: "1.00 µs", 999: "999 ns"}
    for ns in times:
        stacks.add(f"f{ns}", ns, event="cpu-clock")
    browser.open(write_page(stacks))
    assert browser.texts("tbody td:first-child .muted") == list(times.values())
    assert total(browser) == sum(times)
    assert browser.texts(".state, #state") == []
