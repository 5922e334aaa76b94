"""to-html: the lanes of threads."""

import re
from collections.abc import Callable
from pathlib import Path

import pytest
from browser import DOWN, END, ENTER, ESCAPE, HOME, RIGHT, SHIFT, Browser, wait_for
from html_page import meaning, pixel, table, total, write_page
from scheduled_stacks import MS, START, ScheduledStacks

MARKUP = "</script><b>"
pytestmark = pytest.mark.slow


@pytest.fixture
def stacks(tmp_path: Path) -> ScheduledStacks:
    return ScheduledStacks(tmp_path)


def add_server(stacks: ScheduledStacks) -> None:
    """The client runs longer than any thread of the server, but not than all of them."""
    stacks.thread("server", 70, 70, ("block", "main;idle", 1000))
    stacks.thread("flusher", 70, 71, ("block", "main;nap", 400), ("run", "main;flush", 100))
    stacks.thread("worker", 70, 72, ("run", "main;parse", 200), ("preempt", "main;parse", 100),
                  ("block", "main;take_lock", 700))
    stacks.thread("client", 60, 60, ("block", "main;ask", 750), ("run", "main;show", 250))


@pytest.fixture
def page(stacks: ScheduledStacks) -> Path:
    add_server(stacks)
    return write_page(stacks, "--event", "wall")


def lanes(browser: Browser) -> list[str]:
    """The text of those in sight."""
    return list(browser.evaluate(
        "return [...document.querySelectorAll('.lane')].map(lane => [...lane.querySelectorAll("
        "'.who > *, .shares > *')].map(part => part.textContent).filter(Boolean).join(' '))"))


def chosen(browser: Browser) -> list[str]:
    return browser.texts(".lane[aria-selected=true] .comm")


def range_in_ms(browser: Browser) -> list[int]:
    return [int(ms) for ms in re.findall(r"(\d+) ms", browser.text(".range"))]


def test_lanes_come_busiest_first_with_their_shares(browser: Browser, page: Path) -> None:
    browser.open(page)
    assert lanes(browser) == [
        "server pid 70 12.00% 84.00% 4.00%", "worker tid 72 20.00% 70.00% 10.00%",
        "flusher tid 71 20.00% 80.00% 0.00%", "server tid 70 0.00% 100.00% 0.00%",
        "client pid 60 25.00% 75.00% 0.00%"]
    assert browser.text("#fold-lanes") == "4 threads, 2 processes"
    menu = browser.evaluate("return [...document.getElementById('thread')].map(each => each.text)")
    assert [text.split()[0] for text in menu] == ["All", "client", "worker", "flusher", "server"]


def test_many_waits_do_not_make_a_thread_busy(browser: Browser, stacks: ScheduledStacks) -> None:
    stacks.thread("ticker", 70, 71, *[("block", "main;nap", 1)] * 200)
    stacks.thread("worker", 70, 72, ("run", "main;parse", 20))
    browser.open(write_page(stacks, "--event", "wall"))
    menu = browser.evaluate("return [...document.getElementById('thread')].map(each => each.text)")
    assert [text.split()[0] for text in menu] == ["All", "worker", "ticker"]


def test_lane_shows_when_a_thread_ran_and_waited(browser: Browser, page: Path) -> None:
    browser.open(page)
    for lane, states in (1, ["Running", "Preempted", "Blocked", "Blocked"]), (
            2, ["Blocked", "Blocked", "Running", ""]):
        colours = [pixel(browser, f"#lane-{lane} canvas", share, 8)
                   for share in (0.107, 0.25, 0.456, 0.7)]
        assert [meaning(browser, colour) for colour in colours] == states
    strip, lane = (browser.evaluate(
        "const box = document.querySelector(arguments[0]).getBoundingClientRect();"
        "return [box.left, box.right]", each) for each in (".strip canvas", "#lane-1 canvas"))
    assert strip == lane


def test_click_chooses_a_thread_or_a_process(browser: Browser, page: Path) -> None:
    browser.open(page)
    assert browser.texts("#show-all") == []
    for lane, ms, names in [(2, 500, ["flusher"]), (4, 1000, ["client"]),
                            (0, 2500, ["server", "worker", "flusher", "server"])]:
        browser.click(f"#lane-{lane} .who")
        assert (total(browser), chosen(browser)) == (ms * MS, names)
    menu = browser.evaluate("return document.getElementById('thread').selectedOptions[0].text")
    assert menu == "server (pid 70, 3 threads)"
    browser.click("#show-all")
    assert (total(browser), chosen(browser)) == (3500 * MS, [])
    browser.choose("thread", "worker")
    assert chosen(browser) == ["worker"]


def test_drag_chooses_a_thread_and_a_range(browser: Browser, page: Path) -> None:
    browser.open(page)
    browser.point("#lane-1 canvas", 0.7, 8, release_at=0.55)
    start, end = range_in_ms(browser)
    assert (start, end) == (pytest.approx(550, abs=12), pytest.approx(700, abs=12))
    assert table(browser)[0][:2] == ("take_lock", (end - start) * MS)
    assert (total(browser), chosen(browser)) == ((end - start) * MS, ["worker"])
    assert lanes(browser)[1:3] == ["worker tid 72 0.00% 100.00% 0.00%", "flusher tid 71 – – –"]
    browser.click("#lane-4 .who")
    assert table(browser)[0][:2] == ("ask", (end - start) * MS)
    browser.click("#show-all")
    assert total(browser) == 3500 * MS


def test_keys_choose_and_go_back(browser: Browser, page: Path) -> None:
    browser.open(page)
    browser.press("l" + DOWN * 2 + ENTER)
    assert total(browser) == 500 * MS
    browser.press(DOWN + RIGHT * 2)
    browser.press(RIGHT * 2, holding=SHIFT)
    assert range_in_ms(browser) == [8, 32]
    assert table(browser)[0][:2] == ("idle", 24 * MS) and total(browser) == 24 * MS
    browser.press(ESCAPE)
    assert total(browser) == 3500 * MS
    browser.press(HOME + " ")
    assert total(browser) == 2500 * MS


def test_lanes_without_waits_follow_the_event(browser: Browser, stacks: ScheduledStacks) -> None:
    stacks.add("main", 100, "early", tid=71, time=START)
    stacks.add("main", 300, "late", tid=72, time=START + 1000 * MS)
    stacks.add("main", 9, "early", tid=71, event="instructions", time=START)
    stacks.add("main", 1, "late", tid=72, event="instructions", time=START)
    browser.open(write_page(stacks))
    assert lanes(browser) == ["late tid 72 75.00%", "early tid 71 25.00%"]
    drawn = [[pixel(browser, f"#lane-{lane} canvas", share, y)[3] > 0
              for share in (0.004, 0.996) for y in (2, 14)] for lane in (0, 1)]
    assert drawn == [[False, False, True, True], [False, True, False, False]]
    browser.choose("event", "instructions")
    assert lanes(browser) == ["early tid 71 90.00%", "late tid 72 10.00%"]
    browser.click("#fold-lanes")
    assert browser.texts("#lanes") == []
    browser.press("l" + ENTER)
    assert total(browser) == 9


def test_renamed_thread_has_one_lane_and_its_name_stays_text(browser: Browser,
                                                             stacks: ScheduledStacks) -> None:
    stacks.thread("old", 70, 71, ("run", "main", 100), ("block", "main;nap", 300))
    stacks.data.comm(70, MARKUP, 71, time=START + 55 * MS)
    stacks.thread("app", 70, 70, ("run", "main", 10))
    browser.open(write_page(stacks, "--event", "wall"))
    assert browser.texts(".lane .comm") == [MARKUP, "app"]
    browser.click("#lane-0 .who")
    assert total(browser) == 400 * MS
    assert browser.text("#lanes-choice") == f"Only {MARKUP} (pid 70, tid 71), earlier old"
    assert browser.evaluate("return document.querySelectorAll('#timeline b, select b').length") == 0


def test_merged_recordings_share_lanes(browser: Browser, stacks: ScheduledStacks) -> None:
    stacks.thread("worker", 70, 72, ("run", "main;parse", 1000), ("block", "", 0))
    other = stacks.write("other.data")
    add_server(stacks)
    browser.open(write_page(stacks, other, "--event", "wall"))
    assert lanes(browser)[1] == "worker tid 72 60.00% 35.00% 5.00%"


def test_one_thread_needs_no_lane(browser: Browser, stacks: ScheduledStacks) -> None:
    stacks.thread("app", 70, 70, ("run", "main", 100))
    browser.open(write_page(stacks))
    browser.press("l" + ENTER)
    assert browser.texts("#lanes-panel") == [] and total(browser) == 100 * MS


def add_many(stacks: ScheduledStacks, pid_of: Callable[[int], int]) -> None:
    """The last of 600 threads runs longest."""
    for index in range(600):
        stacks.thread(f"t{index}", pid_of(index), 1000 + index, ("run", "main;work", index + 1),
                      ("block", "main;idle", 100))


@pytest.mark.parametrize("processes", [1, 600])
def test_many_threads_leave_room_for_the_graph(browser: Browser, stacks: ScheduledStacks,
                                               processes: int) -> None:
    add_many(stacks, lambda index: 1000 + index % processes)
    browser.open(write_page(stacks, "--event", "wall"))
    assert browser.texts(".lane .comm")[:2] == ["t599", "t598"] and len(lanes(browser)) < 12
    graph, page_height, window = browser.evaluate(
        "return [document.getElementById('graph').clientHeight,"
        "document.documentElement.scrollHeight, innerHeight]")
    assert graph > window / 4 and page_height == window
    browser.press("l" + END + ENTER)
    assert (chosen(browser), total(browser)) == (["t0"], 101 * MS)
    browser.choose("thread", "more…")
    browser.choose("thread", "t300 ")
    assert chosen(browser) == ["t300"]
    browser.evaluate("document.getElementById('lanes').scrollTop = 0")
    assert wait_for(lambda: browser.texts("#lane-0 .comm")) == ["t599"]


def test_large_process_does_not_hide_the_others(browser: Browser, stacks: ScheduledStacks) -> None:
    add_many(stacks, lambda index: 1000 if index < 599 else 1599)
    browser.open(write_page(stacks, "--event", "wall"))
    assert browser.texts(".lane .comm") == [
        "t0", "t598", "t597", "t596", "t595", "595 more threads", "t599"]
    browser.click(".lane.rest .who")
    assert (browser.text("#lane-6 .comm"), chosen(browser)) == ("t594", [])
    browser.press(ENTER)
    assert browser.text("#lane-6 .comm") == "t599"
    browser.choose("thread", "more…")
    browser.choose("thread", "t300 ")
    assert (chosen(browser), total(browser)) == (["t300"], 401 * MS)
