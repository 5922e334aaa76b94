"""to-html: finding one's way in the page and sharing a view, in Chromium and in Firefox."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from browser import DOWN, ENTER, ESCAPE, SHIFT, Browser, wait_for
from harness import pconv
from html_page import cursor, pick, record_touches, table, total, write_page
from marionette import start_firefox
from named_stacks import NamedStacks
from scheduled_stacks import MS, ScheduledStacks

SECOND = 10**9
VECTOR = "std::vector<int, std::allocator<int> >::push"
THREAD_MENU = "return [...document.getElementById('thread')].map(each => each.text.trim())"
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def firefox() -> Iterator[Browser]:
    with start_firefox() as started:
        yield started


@pytest.fixture(params=["chromium", "firefox"])
def browser(request: pytest.FixtureRequest) -> Iterator[Browser]:
    started = request.getfixturevalue(request.param)
    yield started
    assert started.errors() == []


@pytest.fixture
def stacks(tmp_path: Path) -> NamedStacks:
    return NamedStacks(tmp_path)


def add_samples(stacks: NamedStacks) -> None:
    """1,000 cycles in four seconds, and 7 instructions."""
    stacks.add("main;parse;alloc", 100, time=1 * SECOND)
    stacks.add(["main", "walk", "walk", VECTOR], 250, time=2 * SECOND)
    stacks.add("main;walk;alloc_big", 350, time=3 * SECOND)
    stacks.add("main;parse", 7, event="instructions", time=3 * SECOND)
    stacks.add("main;serve;alloc", 120, comm="a&b #1", tid=71, time=4 * SECOND)
    stacks.add("main;walk", 180, comm="a&b #1", tid=71, time=5 * SECOND)


@pytest.fixture
def page(stacks: NamedStacks) -> Path:
    add_samples(stacks)
    return write_page(stacks)


def address(browser: Browser) -> str:
    return str(browser.evaluate("return location.hash"))


def zoomed(browser: Browser) -> str:
    """The last frame in sight that is at both edges of the graph."""
    return str(browser.evaluate("""
        const box = flame.getBoundingClientRect();
        function nameAt(clientX, clientY) {
            flame.dispatchEvent(new MouseEvent("mousemove", {clientX, clientY}));
            return tooltip.hidden ? "" : tooltip.firstChild.textContent;
        }
        for (let y = box.bottom - 1; y > box.top; y -= 9) {
            const name = nameAt(box.left + 2, y);
            if (name && name === nameAt(box.right - 2, y)) return name;
        }"""))


def view(browser: Browser) -> list[Any]:
    """All that the controls say, and the numbers."""
    controls = browser.evaluate(
        "return [...document.querySelectorAll('select, input')].map("
        "each => each.type === 'checkbox' ? each.checked : each.value)")
    shown = "#totals, .range, #matched, #match-place, th[aria-sort], .marked, #inspector, #status"
    return [controls, browser.texts(shown), table(browser)]


def go(browser: Browser, direction: str) -> None:
    before = address(browser)
    browser.evaluate(f"history.{direction}()")
    wait_for(lambda: address(browser) != before)


def test_address_holds_the_whole_view(browser: Browser, page: Path) -> None:
    browser.open(page)
    browser.choose("thread", "app")
    browser.point(".strip canvas", 0.1, 10, release_at=0.6)
    browser.click("#hide")
    browser.press("^main$" + ENTER)
    browser.click("th:nth-child(2) button")
    browser.press("cm")
    pick(browser, "walk")
    browser.press("g" + ENTER + "/alloc")
    browser.click("#whole-names")
    browser.press("nn")
    assert (total(browser), cursor(browser)) == (600, (VECTOR, 250))
    expected, fragment = view(browser), address(browser)
    assert "zoom=" in fragment and "match=2" in fragment
    browser.call("refresh")
    assert view(browser) == expected
    copy = page.with_name("elsewhere.html")
    copy.write_bytes(page.read_bytes())
    browser.open(copy, fragment=fragment)
    assert (view(browser), browser.text("#address-faults")) == (expected, "")


def test_back_undoes_a_zoom_and_a_whole_search(browser: Browser, page: Path) -> None:
    browser.open(page)
    browser.press("g" + DOWN * 3 + ENTER + DOWN * 2 + ENTER)
    browser.press("/walk")
    assert zoomed(browser) == "alloc_big"
    for direction, frame, matched in [("back", "alloc_big", ""), ("back", "walk", ""),
                                      ("back", "main", ""), ("forward", "walk", "")]:
        go(browser, direction)
        assert (zoomed(browser), browser.text("#matched")) == (frame, matched)


def test_stale_address_restores_what_it_can(browser: Browser, page: Path) -> None:
    browser.open(page)
    browser.choose("thread", "a&b")
    browser.press("g" + DOWN * 2 + ENTER)
    browser.open(page, fragment=address(browser) + ".zzzzz&event=<b>x</b>&time=90,99&inverted=2"
                 "&function=gone&sort=constructor&match=4&__proto__=1&%zz&hide=(")
    assert (total(browser), cursor(browser)) == (300, ("main", 300))
    faults = browser.text("#address-faults")
    for part in ("all of the zoom", "event=<b>x</b>", "time=90,99", "inverted=2", "function=gone",
                 "sort=constructor", "match=4", "__proto__=1"):
        assert part in faults
    assert "thread" not in faults and browser.texts("#address-faults *") == []
    assert browser.text("#pattern-faults").startswith("Hide is no regular expression")
    browser.press("m")
    assert browser.text("#address-faults") == ""


def test_controls_and_numbers_agree_after_back_and_forward(browser: Browser,
                                                           stacks: NamedStacks) -> None:
    stacks.add("main;parse", 40)
    stacks.add("main;parse", 14, event="instructions")
    base = stacks.write("base.data")
    add_samples(stacks)
    page = write_page(stacks, "--base", base)
    browser.open(page)
    fresh = view(browser)
    browser.choose("event", "instructions")
    browser.choose("thread", "app")
    browser.click("#inverted")
    browser.click("#normalize")
    chosen = view(browser)
    assert ("parse", 0, 7, 7, 0) in table(browser)
    # A listener for this keeps a browser from holding the page alive.
    browser.evaluate("addEventListener('unload', () => {})")
    browser.call("url", url="about:blank")
    browser.call("back")
    assert view(browser) == chosen
    for _ in range(4):
        go(browser, "back")
    assert view(browser) == fresh


def test_search_matches_what_is_shown(browser: Browser, page: Path) -> None:
    browser.open(page)
    for query, matched in [("alloc", "57.00% matched"), ("allocator", "Only in whole names"),
                           ("vector<int", "25.00% matched"), ("/<…>::push/", "25.00% matched")]:
        browser.press("/" + query)
        assert browser.text("#matched") == matched
        browser.press(ESCAPE)
    browser.press("/alloc")
    browser.click("#whole-names")
    assert (browser.text("#matched"), len(table(browser))) == ("82.00% matched", 3)


def test_matches_come_heaviest_first(browser: Browser, page: Path) -> None:
    browser.open(page)
    browser.press("/alloc" + ENTER)
    steps = [(cursor(browser), browser.text("#match-place"))]
    for button in "next", "next", "next", "previous":
        browser.click(f"#{button}-match")
        steps.append((cursor(browser), browser.text("#match-place")))
    heaviest, lightest = (("alloc_big", 350), "1 of 3"), (("alloc", 100), "3 of 3")
    assert steps == [heaviest, (("alloc", 120), "2 of 3"), lightest, heaviest, lightest]
    browser.press("n", holding=SHIFT)
    assert browser.text("#match-place") == "2 of 3"


def test_click_in_the_table_reveals_the_heaviest_frame(browser: Browser,
                                                       stacks: NamedStacks) -> None:
    stacks.add("main;busy", 100_000)
    stacks.add("main;a;needle", 20)
    stacks.add(["main", *(f"z{depth}" for depth in range(60)), "needle"], 30)
    browser.open(write_page(stacks))
    pick(browser, "needle")
    assert (cursor(browser), browser.text("#match-place")) == (("needle", 30), "1 of 2")
    assert zoomed(browser) == "needle"


@pytest.fixture(scope="module")
def touches(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("touches")
    pconv("to-html", *record_touches(folder), "-o", folder / "page.html")
    return folder / "page.html"


def test_inverted_joins_inlined_and_separate_copies(browser: Browser, touches: Path) -> None:
    browser.open(touches)
    browser.press("ig" + DOWN)
    assert (cursor(browser), table(browser)[0]) == (("touch", 100), ("touch", 100, 100))


def test_table_keeps_its_rows_and_sorts_from_the_top(browser: Browser, stacks: NamedStacks) -> None:
    for index in range(1, 80):
        stacks.add(f"main;{'odd' if index % 2 else 'even'}{index}", index)
    browser.open(write_page(stacks))
    browser.press("/odd")
    rows = table(browser)
    pick(browser, "odd21")
    focused = "return document.activeElement.querySelector('.name').title"
    assert (table(browser), browser.evaluate(focused)) == (rows, "odd21")
    assert (browser.text(".marked .name"), cursor(browser)) == ("odd21", ("odd21", 21))
    browser.press(DOWN + ENTER)
    assert (browser.text(".marked .name"), browser.evaluate(focused)) == ("odd19", "odd19")

    scrolled = "return document.getElementById('table-panel').scrollTop"
    assert browser.evaluate(scrolled) > 100
    browser.click("th:nth-child(2) button")
    assert browser.evaluate(scrolled) == 0


@pytest.mark.parametrize("width", [800, 1280])
def test_search_box_stays_in_place(browser: Browser, page: Path, width: int) -> None:
    browser.resize(width)
    browser.open(page)
    places = set()
    for keys in "/", "alloc", ENTER, "ator", "x":
        browser.press(keys)
        places.add(browser.evaluate(
            "return JSON.stringify(['search', 'timeline'].map("
            "id => document.getElementById(id).getBoundingClientRect()))"))
    overflows = browser.evaluate("return document.documentElement.scrollWidth > innerWidth")
    browser.resize(1280)
    assert (len(places), overflows) == (1, False)


def test_keys_work_in_a_menu(browser: Browser, page: Path) -> None:
    browser.open(page)
    browser.evaluate("document.getElementById('event').focus()")
    browser.press("i")
    assert (address(browser), total(browser)) == ("#inverted=1", 1000)
    browser.press("/walk")
    assert browser.text("#matched") == "78.00% matched"


def test_merging_threads_keeps_the_zoom(browser: Browser, page: Path) -> None:
    browser.open(page)
    browser.press("g" + DOWN * 3 + ENTER)
    for weight in 780, 600:
        browser.press("m")
        assert (zoomed(browser), cursor(browser)) == ("walk", ("walk", weight))


@pytest.mark.parametrize("times", ["+1.5,+3.25", "2.5,4.25"])
def test_filtered_page_says_so(browser: Browser, stacks: NamedStacks, times: str) -> None:
    add_samples(stacks)
    stacks.data.lost(2, time=2 * SECOND)
    stacks.data.lost(5, time=3 * SECOND)
    browser.open(write_page(stacks, "--time", times, "--pids", "70,81-90", "--ignore", "<b>",
                            "--collapse-recursion", "--min-share", "0.05"))
    assert browser.texts("#filters code") == [
        f"--time {times}", "--pids 70,81-90", "--ignore '<b>'", "--collapse-recursion",
        "--min-share 0.05"]
    assert browser.text(".duration") == "1.75 s of 4.00 s recorded"
    assert browser.text(".lost") == "5 samples lost in this range, of 7 in all"
    browser.point(".strip canvas", 0.001, 10, release_at=0.5)
    assert (total(browser), browser.text(".range")[:8]) == (350, "1.5 s to")


def test_header_follows_the_selection(browser: Browser, stacks: NamedStacks) -> None:
    add_samples(stacks)
    for i in range(3000):  # more than are kept apart
        stacks.data.lost(1, time=SECOND + i * SECOND // 4000)
    stacks.data.lost(2, time=3 * SECOND)
    stacks.data.lost_samples(3006, time=0)  # the recorder's total, which has 4 more
    page = write_page(stacks)
    browser.open(page)
    assert browser.texts(".duration, #filters") == ["4.00 s recorded"]
    browser.choose("thread", "a&b")
    assert browser.texts(".duration, .lost") == [
        "1.02 s of 4.00 s recorded", "3,006 samples lost in the whole recording (99.80%)"]
    browser.open(page, fragment="#time=0.96,2.24")
    assert browser.texts(".weight, .duration, .lost") == [
        "600", "1.28 s of 4.00 s recorded", "2 to 6 samples lost in this range, of 3,006 in all"]


def test_menu_and_duration_follow_the_range(browser: Browser, page: Path) -> None:
    browser.open(page, fragment="#time=0,3.2")
    assert [text.split(" · ")[1] for text in browser.evaluate(THREAD_MENU)[1:]] == [
        "85.37%", "14.63%"]
    browser.choose("thread", "a&b")
    assert browser.text(".duration") == "224 ms of 4.00 s recorded"


def test_a_function_with_its_threads_name(browser: Browser, stacks: NamedStacks) -> None:
    stacks.add("main;app", 1)
    stacks.add("main", 3)
    browser.open(write_page(stacks))
    pick(browser, "app")
    assert browser.text("#matched") == "25.00% matched"


def test_a_picked_function_takes_the_place_of_a_picked_module(browser: Browser, page: Path) -> None:
    browser.open(page)
    browser.press("b")
    pick(browser, "perf-70.map")
    browser.press("b")
    pick(browser, "alloc")
    assert browser.text("#matched") == "22.00% matched"


def test_the_address_keeps_a_row_picked_in_a_search(browser: Browser, page: Path) -> None:
    browser.open(page, fragment="#search=alloc")
    pick(browser, "alloc")
    assert cursor(browser) == ("alloc", 120)
    browser.open(page, fragment=browser.evaluate("return location.hash"))
    assert cursor(browser) == ("alloc", 120)


def test_a_click_that_applies_a_pattern_counts_too(browser: Browser, page: Path) -> None:
    browser.open(page)
    browser.click("#hide")
    browser.press("big")
    pick(browser, "alloc")
    wait_for(lambda: "alloc_big" not in [row[0] for row in table(browser)])
    assert browser.text("#inspected-name") == "alloc"


def test_warnings_of_two_recordings_come_by_size(browser: Browser, stacks: NamedStacks) -> None:
    for name, event, cut in ("base.data", "instructions", 60), ("perf.data", "cycles", 20):
        stacks.add("[truncated];main", cut, event=event)
        stacks.add("main", 100 - cut, event=event)
        if name == "base.data":
            base = stacks.write(name)
    browser.open(write_page(stacks, "--base", base))
    browser.click("#notices summary")
    first, second, third = browser.texts("#notices li")
    assert "share no event" in first and "base.data" in second and "perf.data" in third


def test_normalized_header_shows_no_growth(browser: Browser, stacks: NamedStacks) -> None:
    stacks.add("main", 100)
    base = stacks.write("base.data")
    stacks.add("main", 477)
    browser.open(write_page(stacks, "--base", base, "--normalize"))
    assert "no change" in browser.text("#status") and "%" not in browser.text("#totals")
    browser.click("#normalize")
    assert "+377.00%" in browser.text("#status") and browser.text("b.change") == "+377.00%"


def test_menu_of_many_threads_is_short_and_has_shares(browser: Browser, tmp_path: Path) -> None:
    stacks = ScheduledStacks(tmp_path)
    for index in range(100):
        stacks.thread("cc1", 1000 + index, 1000 + index, ("run", "main", 105 if index == 7 else 5))
        stacks.thread(f"sh{index:02}", 2000 + index, 2000 + index, ("run", "main", 4))
    browser.open(write_page(stacks))
    menu = browser.evaluate(THREAD_MENU)
    assert menu[:4] == ["All", "cc1 (100 threads) · 60.00%", "cc1 (pid 1007) · 10.50%",
                        "sh00 (pid 2000) · 0.40%"]
    assert (len(menu), menu[-1]) == (27, "List 176 more…")
    browser.choose("thread", "more…")
    assert (len(browser.evaluate(THREAD_MENU)), total(browser)) == (202, 1000 * MS)
    browser.choose("thread", "sh99")
    assert total(browser) == 4 * MS


def test_largest_warning_comes_first(browser: Browser, stacks: NamedStacks) -> None:
    for stack, count in ("[app]", 60), ("[truncated];main", 30), ("main", 9):
        for _ in range(count):
            stacks.add(stack, 1)
    stacks.data.lost(1)
    browser.open(write_page(stacks))
    browser.click("#notices summary")
    first, second, third = browser.texts("#notices li")
    assert "60.6% /opt/app" in first and "cut stack" in second and "lost" in third
