"""to-html: shaping in the page, modules, and one function's calls, lines and source."""

import json
import os
import random
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pytest
from browser import DOWN, ENTER, Browser
from harness import CORPUS, ROOT, folded, need_feature, pconv
from html_page import (cursor, number, pick, record_faults, record_touches, table, total,
                       write_page)
from named_stacks import NamedStacks
from reports import Weights, report, weigh_functions
from scheduled_stacks import ScheduledStacks

slow = pytest.mark.slow


@pytest.fixture
def stacks(tmp_path: Path) -> NamedStacks:
    return NamedStacks(tmp_path)


def show(browser: Browser, view: dict[str, str]) -> None:
    """Change the address of the open page."""
    browser.evaluate("return new Promise(done => { addEventListener('hashchange', () => done());"
                     "location.hash = 'merged=0&' + arguments[0] })", urlencode(view))


def flags_for(view: dict[str, str]) -> list[str]:
    return [f"--{key}={text}" if key != "collapse" else "--collapse-recursion"
            for key, text in view.items()]


def weights(browser: Browser) -> dict[Any, tuple[object, object]]:
    browser.evaluate("while (!more.hidden) more.click()")
    return {row[0]: (row[1], row[-1]) for row in table(browser)}


def listed(browser: Browser, section: str, name: str) -> list[tuple[Any, ...]]:
    """The name and the exact amounts of each row of a part of the function's panel."""
    rows = browser.evaluate(
        "document.querySelector(`${arguments[0]} .more`)?.click();"
        "return [...document.querySelectorAll(`${arguments[0]} li`)].map(row => "
        "[row.querySelector(arguments[1]), ...[...row.querySelectorAll('.amount')].map("
        "amount => amount.firstChild)].map(each => each ? each.title || each.textContent : '0'))",
        section, name)
    return [(row[0], *map(number, row[1:])) for row in rows]


def calls(browser: Browser, side: str) -> dict[str, int]:
    return dict(listed(browser, f"#{side}", ".name"))


def hot_lines(browser: Browser) -> list[tuple[Any, ...]]:
    return listed(browser, "#hot-lines", ".place")


def report_lines(function: str, *arguments: object) -> set[tuple[Any, ...]]:
    rows = json.loads(pconv("report", *arguments, "--by", "line", "--json").stdout)["rows"]
    return {(row["name"], row["self"], row["total"]) for row in rows if row["function"] == function}


def totals(rows: Weights) -> dict[str, int]:
    return {name: weight for name, (_, weight) in rows.items()}


@slow
def test_calls_count_a_stack_once_and_lead_on(browser: Browser, stacks: NamedStacks) -> None:
    stacks.add("main;walk;walk;walk;read", 250)
    stacks.add("main;walk;visit;walk", 350)
    stacks.add("walk;read;sys_read", 40)
    browser.open(write_page(stacks))
    pick(browser, "walk")
    assert list(calls(browser, "callers").items()) == [("main", 600), ("visit", 350), ("walk", 250)]
    assert calls(browser, "callees") == {"visit": 350, "read": 290, "walk": 250}
    assert browser.text("#callers p") == "40 (6.25%) has no caller in its stack"
    assert "None are known" in browser.text("#hot-lines")
    left, right = browser.evaluate("return [callers, callees].map(each => "
                                   "each.getBoundingClientRect().toJSON())")
    assert left["top"] == right["top"] and left["right"] < right["left"]

    browser.click("#callees li:nth-child(2) button")
    assert (browser.text("#inspected-name"), cursor(browser)) == ("read", ("read", 250))
    browser.click("#focus-function")
    assert total(browser) == 290
    browser.click("#hide-function")
    assert weights(browser) == {"walk": (250, 290), "sys_read": (40, 40), "main": (0, 250)}
    assert browser.texts("#inspector") == []


@slow
def test_keys_shape_and_keep_the_zoom(browser: Browser, stacks: NamedStacks) -> None:
    stacks.add("main;operator();operator();a+b[0]", 30)
    stacks.add("main;operator();c", 20)
    stacks.add("main;d", 10)
    browser.open(write_page(stacks))
    browser.press("g" + DOWN * 5 + ENTER + "c")
    assert cursor(browser) == ("a+b[0]", 30)
    browser.press("o")
    assert total(browser) == 30
    browser.press("h")
    assert cursor(browser) == ("operator()", 30)
    browser.press("h")
    assert weights(browser) == {"main": (30, 30)}
    show(browser, {"focus": "^app$"})
    assert browser.texts("#pattern-faults p, #empty") == [
        "Focus matches no frame.", "No samples have a frame that Focus matches."]


@slow
def test_patterns_mean_what_they_do_to_the_flags(browser: Browser, stacks: NamedStacks) -> None:
    names = ["libstdc++", "libstd", "a]b", "a\\b", "d1", "7", "f(x)", "ab ab", "x{2}", "xx", "é"]
    for index, name in enumerate(names):
        stacks.add([name], 2**index)
    browser.open(write_page(stacks))
    inputs = [stacks.folder / "perf.data", *stacks.options]
    for pattern in ["libstdc++", "stdc+?$", "[]]", "a[\\]b", "^\\d", "^[[:digit:]]", "x)", "f()",
                    "[^[:alnum:] ]", "(ab) \\1", " \\<a", "x{2}", "^x{,2}$", "x\\{", "é|7", "\\W"]:
        show(browser, {"focus": pattern})
        assert total(browser) == sum(folded(*inputs, "--focus", pattern).values()), pattern
    for pattern in "(", "[a", "[]", "*a", "a{", "[[:none:]]", "a\\", "(?:a)":
        show(browser, {"focus": pattern})
        assert "no regular expression" in browser.text("#pattern-faults"), pattern
        pconv("to-folded", *inputs, "--focus", pattern, status=2)


@slow
def test_shaped_waits_agree_with_the_terminal(browser: Browser, tmp_path: Path) -> None:
    stacks, generator = ScheduledStacks(tmp_path), random.Random(3)

    def stack() -> str:
        user = generator.choices(["app", "a", "a", "b", "c", "[app]"], k=generator.randrange(5))
        return ";".join(["[truncated]"] * (generator.random() < 0.2) + user +
                        generator.choices(["sys_a", "sys_b"], k=generator.randrange(not user, 3)))

    for tid, comm in (70, "app"), (71, "b"):
        stacks.thread(comm, 70, tid, *[(kind, stack(), generator.randrange(1, 4))
                                       for kind in ["run", "block", "run", "preempt"] * 40])
    browser.open(write_page(stacks, "--event", "wall"))
    inputs = [tmp_path / "perf.data", *stacks.options, "--event", "wall", "--split-unnamed"]
    for view in [{}, {"collapse": "1"}, {"hide": "."}, {"hide": "^(b|sys_a)$", "collapse": "1"},
                 {"focus": "^b|blocked", "hide": "b"}]:
        arguments = [*inputs, *flags_for(view)]
        show(browser, view | {"by-module": "1"})
        assert weights(browser) == report(*arguments, "--by", "module"), view
        show(browser, view | {"function": "a"})
        weighty = {name: row for name, row in report(*arguments).items() if any(row)}
        assert weights(browser) == weighty, view
        assert total(browser) == sum(folded(*arguments).values())
        for side in ["callers", "callees"] * ("a" in weights(browser)):
            assert calls(browser, side) == totals(report(*arguments, f"--{side}", "a")), view


@slow
def test_modules_agree_with_report(browser: Browser, tmp_path: Path) -> None:
    inputs = [CORPUS / "recordings/perf-cxx.data", "--symfs", CORPUS / "symfs"]
    pconv("to-html", *inputs, "-o", tmp_path / "page.html")
    browser.open(tmp_path / "page.html", fragment="#by-module=1")
    modules = report(*inputs, "--by", "module")
    assert weights(browser) == modules
    heaviest = next(iter(modules))
    pick(browser, heaviest)
    assert browser.text("#matched") == f"{modules[heaviest][1] / total(browser):.2%} matched"
    browser.press("b")
    rows = json.loads(pconv("report", *inputs, "--json").stdout)["rows"]
    assert set(weights(browser)) == {row["name"] for row in rows if row.get("module") == heaviest}


@slow
def test_lines_follow_the_thread_and_the_range(browser: Browser, tmp_path: Path) -> None:
    need_feature("libdw")
    inputs = [CORPUS / "recordings/perf-processes.data", "--symfs", CORPUS / "symfs"]
    pconv("to-html", *inputs, "-o", tmp_path / "page.html")
    browser.open(tmp_path / "page.html", fragment="#function=merge")
    everywhere = hot_lines(browser)
    show(browser, {"function": "merge", "thread": "//sorter", "time": "0,0.2"})
    rows = report_lines("merge", *inputs, "--comms", "sorter", "--time", ",+0.199999999")
    assert set(hot_lines(browser)) == rows and set() != rows != set(everywhere)
    show(browser, {"function": "merge", "thread": "//queen solver"})
    assert (hot_lines(browser), browser.text("#address-faults")) == ([], "")


@slow
def test_known_faults(browser: Browser, tmp_path: Path) -> None:
    source = ROOT / "tests/programs/known_faults.cc"
    recording = record_faults(tmp_path, source, "-DGROWTH=29", compiler="g++")
    pconv("to-html", recording, "-o", tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    ours = {"focus": "^measured$", "hide": "^(_|main$|\\[|call_|measured$)"}
    show(browser, ours | {"function": "descend"})
    assert weights(browser) == weigh_functions({
        "faults;work;fill<char>;touch": 10, "faults;work;fill<int>;touch": 40,
        "faults;work;descend;tidy;touch": 21, "faults;work;descend;touch": 300,
        "faults;work;touch": 29})
    assert calls(browser, "callees") == {"descend": 314, "touch": 300, "tidy": 21}
    at = {text.strip(): f"{source.name}:{line}"
          for line, text in enumerate(source.read_text().splitlines(), 1)}
    assert hot_lines(browser) == [(at["descend(depth - 1);"], 0, 314), (at["touch(300);"], 0, 300),
                                  (at["tidy();"], 0, 21)]

    view = {"focus": ours["focus"], "hide": "^touch$", "collapse": "1"}
    show(browser, view | {"function": "descend"})
    assert hot_lines(browser) == [(at["touch(300);"], 300, 300), (at["tidy();"], 0, 21)]
    assert set(hot_lines(browser)) == report_lines("descend", recording, *flags_for(view))


@pytest.fixture
def touches(tmp_path: Path) -> list[object]:
    return record_touches(tmp_path)


def test_source_is_in_a_page_only_on_request(touches: list[object], tmp_path: Path) -> None:
    plain, with_source = (pconv("to-html", *touches, *flag).stdout for flag in ([], ["--source"]))
    assert b"touch.c" in plain and b"*page = 1" not in plain and b"*page = 1" in with_source
    assert b"hunter2" not in with_source and bytes(tmp_path / "src") not in with_source
    pconv("to-html", *touches, "--source-prefix", "/a=/b", status=2)
    pconv("to-html", *touches, "--source", "--no-inline", status=2)


@slow
def test_source_stays_text_and_says_when_it_is_wrong(browser: Browser, touches: list[object],
                                                     tmp_path: Path) -> None:
    def open_with(*flags: str) -> str:
        done = pconv("to-html", *touches, "--source", *flags, "-o", tmp_path / "page.html")
        browser.open(tmp_path / "page.html", fragment="#function=touch")
        assert hot_lines(browser) == [("touch.c:11", 100, 100)]
        return done.stderr.decode()

    moved = (tmp_path / "src").rename(tmp_path / "moved")
    assert "--source-prefix" in open_with()
    assert browser.texts(".source h3, .source li") == ["touch.c is missing"]

    prefix = f"--source-prefix={tmp_path}/src={moved}"
    open_with(prefix)
    assert browser.texts(".source .number") == [str(line) for line in range(8, 15)]
    assert browser.text(".source .sampled .code").endswith("*page = 1; // </script><b>")
    assert browser.text(".source h3") == "touch.c"

    os.utime(moved / "touch.c", (time.time() + 60,) * 2)
    assert "may have changed" in open_with(prefix)
    assert "newer" in browser.text(".source h3")
