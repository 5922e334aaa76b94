"""to-html: the file itself, and what a browser makes of it."""

import random
import re
from pathlib import Path

import pytest
from browser import BACKSPACE, DOWN, END, ENTER, ESCAPE, LEFT, RIGHT, SHIFT, TAB, UP, Browser
from harness import CORPUS, folded, pconv
from html_page import colour_at, cursor, legend, table, total, write_page
from named_stacks import NamedStacks

MARKUP = "</script><b>"
SECOND = 10**9
slow = pytest.mark.slow


@pytest.fixture
def stacks(tmp_path: Path) -> NamedStacks:
    return NamedStacks(tmp_path)


@pytest.fixture
def page(stacks: NamedStacks) -> Path:
    """1,000 cycles over three seconds, and 7 instructions."""
    stacks.add("main;parse;read;sys_read", 100, time=1 * SECOND)
    stacks.add("main;walk;walk;walk;read", 250, time=2 * SECOND)
    stacks.add("main;walk", 350, time=3 * SECOND)
    stacks.add("main;parse", 7, event="instructions", time=3 * SECOND)
    stacks.add("[truncated];[app]", 100, comm="worker", tid=71, time=4 * SECOND)
    stacks.add("main;read", 200, comm="worker", tid=72, time=4 * SECOND)
    return write_page(stacks)


def test_names_nothing_outside_itself(page: Path) -> None:
    text = page.read_text()
    assert "content=\"default-src 'none';" in text and "unsafe-" not in text
    assert not re.search(r"https?:|\bsrc=|url\(|@import", text)


def test_markup_is_escaped_in_the_file(stacks: NamedStacks) -> None:
    stacks.add([MARKUP, "<!--<script>"], 1, comm=MARKUP)
    text = write_page(stacks, "--title", MARKUP, "--label", f"{MARKUP}={MARKUP}").read_text()
    assert (text.count("<script"), text.count("</script"), text.count("<b>")) == (2, 2, 0)


def test_bytes_do_not_depend_on_threads() -> None:
    files = [CORPUS / "recordings" / f"perf-{name}.data" for name in ("fp", "cxx", "processes")]
    pages = {pconv("to-html", *files, "--symfs", CORPUS / "symfs", "--jobs", jobs).stdout
             for jobs in (1, 2, 8)}
    assert len(pages) == 1


def test_refuses_wrong_uses_of_a_base(stacks: NamedStacks) -> None:
    base, recording = stacks.write("base.data"), stacks.write()
    kept = base.read_bytes()
    pconv("to-html", recording, "--base", base, "-o", base, status=2)
    assert base.read_bytes() == kept
    pconv("to-html", recording, "--normalize", status=2)
    pconv("to-html", recording, "--base", stacks.folder / "absent", status=1)


@slow
@pytest.mark.parametrize("name", ["fp", "dwarf", "cxx", "processes", "group"])
def test_totals_equal_the_folded_ones(browser: Browser, tmp_path: Path, name: str) -> None:
    inputs = [CORPUS / "recordings" / f"perf-{name}.data", "--symfs", CORPUS / "symfs"]
    pconv("to-html", *inputs, "-o", tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    lines = [(stack.split(";")[1:], weight)
             for stack, weight in folded(*inputs, "--split-unnamed").items()]
    assert total(browser) == sum(weight for _, weight in lines)
    assert set(table(browser)) == {
        (function, sum(weight for stack, weight in lines if stack[-1] == function),
         sum(weight for stack, weight in lines if function in stack))
        for frames, _ in lines for function in frames}


@slow
def test_total_is_exact_past_what_a_double_holds(browser: Browser, stacks: NamedStacks) -> None:
    stacks.add("main;large", 2**63 + 1)
    stacks.add("main;small", 2)
    browser.open(write_page(stacks))
    assert total(browser) == 2**63 + 3
    assert browser.texts("tbody td:first-child .muted")[:2] == ["≈9,223,372,036,854,776,000", "2"]


@slow
def test_table_counts_recursion_once_and_sorts(browser: Browser, page: Path) -> None:
    browser.open(page)
    assert table(browser) == [
        ("read", 450, 550), ("walk", 350, 600), ("[app]", 100, 100), ("sys_read", 100, 100),
        ("main", 0, 900), ("[truncated]", 0, 100), ("parse", 0, 100)]
    browser.click("th:nth-child(2) button")
    assert [row[0] for row in table(browser)[:3]] == ["main", "walk", "read"]


@slow
@pytest.mark.parametrize("query, result, listed", [
    ("WALK", "60.00% matched", 1), ("read", "55.00% matched", 2),
    ("/^(walk|read)$/", "90.00% matched", 2), ('"sys_read"', "10.00% matched", 7),
    ("[app]", "10.00% matched", 1), ("absent", "No match", 0), ("/(/", "Not a valid pattern", 7),
])
def test_search_counts_a_stack_once(browser: Browser, page: Path, query: str, result: str,
                                    listed: int) -> None:
    browser.open(page)
    browser.press("/" + query)
    assert (browser.text("#matched"), len(table(browser))) == (result, listed)
    browser.press(ESCAPE)
    assert (browser.text("#matched"), len(table(browser))) == ("", 7)


@slow
def test_keys_visit_every_match(browser: Browser, page: Path) -> None:
    browser.open(page)
    browser.press("t" + ENTER)
    assert browser.text("#matched") == "55.00% matched"
    assert cursor(browser) == ("read", 250)
    for view, weights in ("", [200, 100, 250]), ("i", [450, 100, 450]):
        browser.press(view)
        for weight in weights:
            browser.press("n")
            assert cursor(browser) == ("read", weight)
        browser.press("n", holding=SHIFT)
        assert cursor(browser) == ("read", weights[-2])


@slow
def test_keys_move_and_zoom(browser: Browser, page: Path) -> None:
    browser.open(page)
    for keys, frame in [("g" + DOWN, ("app", 700)), (RIGHT, ("worker", 300)),
                        (LEFT + DOWN * 2, ("walk", 600)), (LEFT, ("parse", 100))]:
        browser.press(keys)
        assert cursor(browser) == frame
    browser.press(ENTER)
    browser.point("#flame", 0.9, 5 * 18 + 9)
    assert browser.text("#tooltip .name") == "sys_read"
    browser.press(BACKSPACE)
    assert cursor(browser) == ("main", 700)
    browser.press(UP + ESCAPE)
    assert cursor(browser) == ("all", 1000)
    browser.press("m" + DOWN)
    assert cursor(browser) == ("main", 900)


@slow
def test_tab_reaches_every_part(browser: Browser, page: Path) -> None:
    browser.open(page)
    reached = set()
    for _ in range(30):
        browser.press(TAB)
        reached.add(browser.evaluate("const e = document.activeElement;"
                                     "return e.id || e.className || e.tagName"))
    assert reached >= {"event", "thread", "inverted", "merged", "search", "strip", "lanes", "graph",
                       "TR", "whole-names", "collapse", "focus", "hide", "by-module"}
    browser.click("#theme")
    browser.press("g?")
    assert "Zoom to the frame" in browser.text("#help")


@slow
def test_mouse_shows_and_zooms(browser: Browser, page: Path) -> None:
    browser.open(page)
    browser.point("#flame", 0.5, 3 * 18 + 9)
    assert browser.text("#tooltip .name") == "walk"
    assert browser.texts("#tooltip dd") == ["600 (60.00%)", "350 (35.00%)", "2", "JIT"]
    browser.point("#flame", 0.95, 18 + 9, release_at=0.95)
    browser.point("#flame", 0.1, 3 * 18 + 9)
    assert browser.text("#tooltip .name") == "[app]"
    browser.click("#reset-zoom")
    assert cursor(browser) == ("all", 1000)


@slow
def test_inverted_view_starts_from_leaves(browser: Browser, page: Path) -> None:
    browser.open(page)
    browser.press("ig")
    for keys, frame in [(DOWN, ("read", 450)), (DOWN, ("walk", 250)), (LEFT, ("main", 200)),
                        (DOWN, ("worker", 200))]:
        browser.press(keys)
        assert cursor(browser) == frame


@slow
def test_choice_of_event_and_thread(browser: Browser, page: Path) -> None:
    browser.open(page)
    for select, option, weight in [
        ("thread", "worker (2 threads)", 300), ("thread", "tid 72", 200), ("thread", "app", 700),
        ("event", "instructions", 7), ("thread", "tid 71", 0),
    ]:
        browser.choose(select, option)
        assert total(browser) == weight
    assert browser.text("#empty").startswith("No samples match")


@slow
def test_range_of_time(browser: Browser, page: Path) -> None:
    browser.open(page)
    browser.point(".strip canvas", 0.2, 10, release_at=0.8)
    assert total(browser) == 600
    browser.point(".strip canvas", 0.5, 10, release_at=0.5)
    assert total(browser) == 1000
    browser.press("a" + RIGHT)
    assert total(browser) == 100
    browser.press(RIGHT)
    browser.press(END, holding=SHIFT)
    assert total(browser) == 900
    browser.press(ESCAPE)
    assert total(browser) == 1000


@slow
def test_axis_spans_what_a_range_on_the_clock_left(browser: Browser, page: Path,
                                                   stacks: NamedStacks) -> None:
    """Merged recordings have no common clock, so the axis starts at the first sample left."""
    twice = [stacks.folder / "perf.data"] * 2
    pconv("to-html", *twice, *stacks.options, "--time", "1.5,3.5", "-o", page)
    browser.open(page)
    browser.press("a" + RIGHT)
    assert (total(browser), browser.text("#filters code")) == (500, "--time 1.5,3.5")
    browser.press(END)
    assert total(browser) == 700


@slow
def test_kinds_and_themes_differ_in_colour(browser: Browser, page: Path) -> None:
    places = {"Thread": (0.5, 1), "JIT": (0.5, 2), "Kernel": (0.09, 5), "Cut stack": (0.79, 2),
              "User": (0.79, 3)}
    colours = set()
    for scheme in "light", "dark":
        browser.open(page, scheme)
        swatches = legend(browser)
        for kind, place in places.items():
            colour = colour_at(browser, *place)
            colours.add(colour)
            distances = {name: sum((a - b) ** 2 for a, b in zip(colour, swatch))
                         for name, swatch in swatches.items()}
            assert distances[kind] == min(distances.values()), (scheme, kind)
    assert len(colours) == 2 * len(places)
    dark = colour_at(browser, 0.5, 2)
    browser.press("d")
    assert sum(colour_at(browser, 0.5, 2)) > sum(dark)


@slow
def test_markup_stays_text(browser: Browser, stacks: NamedStacks) -> None:
    stacks.add([MARKUP], 1, comm=MARKUP)
    browser.open(write_page(stacks, "--title", MARKUP, "--label", f"host={MARKUP}"))
    browser.press("g" + DOWN * 2)
    browser.point("#flame", 0.5, 2 * 18 + 9)
    assert browser.texts(".name") == [MARKUP] * 3
    assert (browser.text("h1"), browser.text("#labels li")) == (MARKUP, f"host {MARKUP}")
    assert browser.evaluate("return document.querySelectorAll('b:not([class])').length") == 0


@slow
def test_a_long_name_keeps_the_function_in_sight(browser: Browser, stacks: NamedStacks) -> None:
    long = "x" * 400
    drawn = {
        f"ns::Map<{long}, std::less<int> >::find": "ns::Map<…>::find",
        f"{long}::Stream<char>::operator<< <int>": "…Stream<…>::operator<< <…>",
        f"<{long} as Future>::poll": "…poll",
        f"{long}::run::{{lambda(std::string)#1}}": "…run::{lambda(…)#1}",
        "short<int>::name": "short<int>::name",
    }
    stacks.add([*drawn, f"<{long}>"], 1)
    browser.open(write_page(stacks))
    browser.evaluate("window.drawn = [];"
                     "CanvasRenderingContext2D.prototype.fillText = text => drawn.push(text)")
    browser.press("i")
    texts = browser.evaluate("return drawn")
    assert set(drawn.values()) <= set(texts)
    assert any(re.fullmatch("<x+…", text) for text in texts)
    assert set(browser.texts("tbody .name")) == {*drawn.values(), f"<{long}>"}


@slow
def test_shows_what_is_missing(browser: Browser, stacks: NamedStacks) -> None:
    stacks.add("[app]", 1)
    stacks.data.lost(3)
    browser.open(write_page(stacks, "--quiet"))
    assert browser.text(".lost") == "3 samples lost (75.00%)"
    browser.click("#notices summary")
    assert "/opt/app" in browser.text("#notices li")

    browser.open(write_page(stacks))
    assert browser.text("#empty").startswith("There are no samples")
    browser.press("/n" + "gtai")


@slow
def test_comparison_keeps_vanished_stacks(browser: Browser, stacks: NamedStacks) -> None:
    for stack, weight in ("main;gone", 30), ("main;same", 20):
        stacks.add(stack, weight, pid=50)
    base = stacks.write("base.data")
    for stack, weight in ("main;new", 80), ("main;same", 20):
        stacks.add(stack, weight)
    browser.open(write_page(stacks, "--base", base))
    assert browser.texts(".weight") == ["50", "100"]
    assert table(browser) == [("new", 80, 0, 80, 80), ("gone", -30, 30, 0, -30),
                              ("main", 0, 0, 0, 50), ("same", 0, 20, 20, 0)]
    assert browser.texts(".badge") == ["new", "gone"]
    gone, new, same = (colour_at(browser, share, 3) for share in (0.15, 0.5, 0.95))
    assert gone[2] - gone[0] > 100 and new[0] - new[2] > 100 and abs(same[0] - same[2]) < 20
    for widths, leftmost in ("After", "new"), ("Before + after", "gone"):
        browser.choose("width", widths)
        browser.point("#flame", 0.1, 3 * 18 + 9)
        assert browser.text("#tooltip .name") == leftmost

    pconv("to-html", stacks.folder / "perf.data", *stacks.options, "--base", base, "--normalize",
          "-o", stacks.folder / "scaled.html")
    browser.open(stacks.folder / "scaled.html")
    assert table(browser) == [("new", 80, 0, 80, 80), ("gone", -60, 60, 0, -60),
                              ("same", -20, 40, 20, -20), ("main", 0, 0, 0, 0)]


@slow
def test_base_of_another_event_is_compared_with_a_warning(browser: Browser,
                                                          stacks: NamedStacks) -> None:
    stacks.add("main", 5, event="instructions")
    base = stacks.write("base.data")
    stacks.add("main", 8)
    browser.open(write_page(stacks, "--base", base))
    assert "5 instructions" in browser.text("#totals") and "8 cycles" in browser.text("#totals")
    browser.click("#notices summary")
    assert "share no event" in browser.text("#notices li")


@slow
def test_many_stacks_and_a_deep_one(browser: Browser, stacks: NamedStacks) -> None:
    generator = random.Random(1)
    for index in range(100_000):
        callees = [f"f{generator.randrange(3000)}" for _ in range(8)]
        stacks.add(["main", *(f"level{digit}" for digit in f"{index:05}"), *callees], 10)
    stacks.add(["deep"] * 5000 + ["needle"], 1)
    page = write_page(stacks)
    assert page.stat().st_size < 8_000_000
    browser.open(page)
    assert total(browser) == 1_000_001
    browser.press("/needle" + ENTER)
    assert (cursor(browser), browser.text("#matched")) == (("needle", 1), "<0.01% matched")
