"""`pconv report`: its numbers, how it chooses a function, and what a terminal gets."""

import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import termios
import textwrap
from pathlib import Path

import pytest

import perfdata
from harness import CORPUS, PCONV, ROOT, folded, need_feature, pconv
from named_stacks import NamedStacks
from reports import report, weigh_functions
from scheduled_stacks import MS, ScheduledStacks

STRING = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
STACKS = {
    "main;parse;alloc;sys_brk": 300,
    "main;parse;parse;alloc": 200,
    "main;parse;parse": 40,
    "main;emit;alloc": 100,
    "main;emit;[app]": 351,
    "main;tiny": 4,
    "alloc": 5,
}
PLAIN = {key: value for key, value in os.environ.items()
         if key not in ("COLUMNS", "NO_COLOR", "PAGER", "TERM")}


def write(folder: Path, stacks: dict[str, int], **where: str) -> list[object]:
    named = NamedStacks(folder)
    for stack, period in stacks.items():
        named.add(stack, period, event=where.get("event", "cycles"))
    return [named.write(), *named.options]


@pytest.fixture
def recording(tmp_path: Path) -> list[object]:
    return write(tmp_path, STACKS)


def text(*arguments: object, **variables: str) -> list[str]:
    return pconv("report", *arguments, env=PLAIN | variables).stdout.decode().splitlines()


def words(lines: list[str]) -> list[str]:
    return [" ".join(line.split()) for line in lines]


def test_functions_and_modules(recording: list[object]) -> None:
    whole = json.loads(pconv("report", "--json", *recording).stdout)
    assert (whole["event"], whole["total"]) == ("cycles", 1000)
    assert list(report(*recording).items()) == [
        ("[app]", (351, 351)), ("alloc", (305, 605)), ("sys_brk", (300, 300)), ("parse", (40, 540)),
        ("tiny", (4, 4)), ("main", (0, 995)), ("emit", (0, 451))]
    assert list(report(*recording, "--sort", "total", "--limit", 2)) == ["main", "alloc"]
    assert report(*recording, "--by", "module") == {
        "app": (351, 351), "perf-70.map": (349, 1000), "[kernel.kallsyms]": (300, 300)}


def test_a_call_counts_each_sample_once(recording: list[object]) -> None:
    assert report(*recording, "--callers", "alloc") == {"parse": (200, 500), "emit": (100, 100)}
    assert report(*recording, "--callers", "parse") == {"main": (0, 540), "parse": (40, 240)}
    assert report(*recording, "--callees", "parse") == {"alloc": (200, 500), "parse": (40, 240)}
    assert report(*recording, "--callees", "tiny") == {}
    lines = words(text(*recording, "--callers", "alloc"))
    assert "82.6% 500 50.0% perf-70.map parse" in lines
    assert "In 0.8% of it, the stack has no caller above it." in lines


def test_the_tree_leaves_out_what_is_under_half_a_percent(recording: list[object]) -> None:
    assert text(*recording, "--tree")[2:] == [
        "total        self  function",
        "99.5%  995         ├ main",
        "54.0%  540         │ ├ parse",
        "30.0%  300         │ │ ├ alloc",
        "30.0%  300  30.0%  │ │ │ sys_brk",
        "24.0%  240   4.0%  │ │ └ parse",
        "20.0%  200  20.0%  │ │   alloc",
        "45.1%  451         │ └ emit",
        "35.1%  351  35.1%  │   ├ [app]",
        "10.0%  100  10.0%  │   └ alloc",
        " 0.5%    5   0.5%  └ alloc",
        "Calls under 0.5% are left out (--min-share sets that).",
    ]
    rows = json.loads(pconv("report", *recording, "--tree", "--json", "--min-share", 0).stdout)
    assert {"name": "tiny", "self": 4, "total": 4, "depth": 1} in rows["rows"]


def test_a_tree_with_many_forks_fits(tmp_path: Path) -> None:
    stacks = {";".join([*(f"f{i}" for i in range(depth)), "leaf"]): 1 for depth in range(100)}
    lines = text(*write(tmp_path, stacks), "--tree", COLUMNS="80")
    assert max(map(len, lines)) <= 80 and sum(line.endswith(" leaf") for line in lines) == 100


def test_threads_and_processes(tmp_path: Path) -> None:
    stacks = NamedStacks(tmp_path)
    threads = ("db", 7, 7, 1), ("io", 7, 8, 4), ("io", 7, 9, 2), ("ui", 5, 5, 6)
    for comm, pid, tid, period in threads:
        stacks.add("main", period, comm, pid, tid)
    arguments = [stacks.write(), *stacks.options]
    assert report(*arguments, "--by", "thread") == {
        "ui-5/5": (6, 6), "io-7/8": (4, 4), "io-7/9": (2, 2), "db-7/7": (1, 1)}
    assert report(*arguments, "--by", "process") == {"io-7": (7, 7), "ui-5": (6, 6)}
    assert "46.2% 6 46.2% (thread) ui" in words(text(*arguments, "--hide", "main"))
    assert report(*arguments, "--hide", "main", "--by", "module") == {"[hidden]": (13, 13)}
    stacks.add("main", 1, event="instructions")
    assert text(*arguments, stacks.write("other.data"))[0].startswith("1 of 2 recordings: 13 ")
    assert "Threads: io 46.2%, ui 46.2%, db 7.7%" in text(*arguments)


@pytest.mark.parametrize("name", ["fp", "dwarf", "cxx", "processes"])
def test_real_recordings_agree_with_their_folded_stacks(name: str) -> None:
    arguments = [CORPUS / f"recordings/perf-{name}.data", "--symfs", CORPUS / "symfs"]
    assert report(*arguments) == weigh_functions(folded(*arguments, "--split-unnamed"))


@pytest.mark.parametrize("page", ["report.md", "commands.md"])
def test_the_manual_shows_what_its_commands_print(page: str) -> None:
    examples = re.findall(r"^    \$ pconv (.*)\n((?:    .*\n|\n(?=    ))*)",
                          (ROOT / "docs" / page).read_text(), re.MULTILINE)
    assert examples
    for command, shown in examples:
        printed = pconv(*command.split(), cwd=ROOT, env=PLAIN).stdout.decode()
        assert printed == textwrap.dedent(shown)


def test_lines_agree_with_folded_stacks() -> None:
    need_feature("libdw")
    arguments = [CORPUS / "recordings/perf-cxx.data", "--symfs", CORPUS / "symfs"]
    rows = json.loads(pconv("report", "--json", "--by", "line", *arguments).stdout)["rows"]
    assert sum("line" in row for row in rows) > 3
    assert {f"{row['function']}:{row['name']}" if "line" in row else row["name"]:
            (row["self"], row["total"]) for row in rows} == weigh_functions(
                folded(*arguments, "--split-unnamed", "--srcline"))


def test_a_wait_counts_for_the_code_that_asked(tmp_path: Path) -> None:
    stacks = ScheduledStacks(tmp_path)
    stacks.thread("app", 70, 70, ("run", "main;lock", 10), ("block", "main;lock;sys_futex", 1200),
                  ("preempt", "main;lock", 30))
    arguments = [stacks.write(), *stacks.options, "-e", "wall"]
    assert report(*arguments, "--limit", 1) == {"lock": (1240 * MS, 1240 * MS)}
    assert report(*arguments, "--callers", "lock") == {"main": (1240 * MS, 1240 * MS)}
    assert "100.0% 1.24 s 100.0% 10.0 ms 1.20 s 30.0 ms perf-70.map lock" in words(text(*arguments))


def test_warnings_weigh_a_wait_as_the_table_does(tmp_path: Path) -> None:
    stacks = ScheduledStacks(tmp_path)
    stacks.thread("app", 70, 70, ("run", "main", 500), ("block", "main;[app];sys_futex", 300),
                  ("block", "[truncated];lock;sys_futex", 200))
    arguments = [stacks.write(), *stacks.options, "-e", "wall"]
    assert report(*arguments)["[app]"] == (300 * MS, 300 * MS)
    errors = pconv("report", *arguments).stderr.decode()
    assert "30.0% /opt/app" in errors and "20.0% of the time" in errors


def test_unmarked_waits_do_not_pass_for_running(tmp_path: Path) -> None:
    stacks = ScheduledStacks(tmp_path)
    stacks.data.string_feature(perfdata.OSRELEASE, "4.9.0")
    stacks.thread("app", 70, 70, ("run", "main", 100), ("block", "main;lock;sys_futex", 500))
    arguments = [stacks.write(), *stacks.options, "-e", "wall"]
    assert report(*arguments, "--limit", 1) == {"lock": (500 * MS, 500 * MS)}
    assert "running" not in "".join(text(*arguments))
    (thread,) = json.loads(pconv("info", "--json", *arguments).stdout)["threads"]
    assert (thread["running_ns"], thread["unknown_ns"]) == (0, 600 * MS)


def test_the_first_screen(tmp_path: Path) -> None:
    stacks = {f"main;f{i}": 10**7 for i in range(100)} | {"main;hot": 1240 * MS}
    lines = words(text(*write(tmp_path, stacks, event="cpu-clock"), COLUMNS="80"))
    assert len(lines) < 24 and lines[0] == "perf.data: 2.24 s of cpu-clock in 101 samples"
    assert lines[5] == "55.4% 1.24 s 55.4% perf-70.map hot"
    assert "and 87 more, with 38.4% in all (--limit 0 shows them)" in lines


def test_a_recording_without_samples(tmp_path: Path) -> None:
    arguments = write(tmp_path, {})
    assert text(*arguments) == text(*arguments, "--tree") == ["perf.data: no samples"]
    assert report(*arguments) == {}


def test_long_names_keep_the_functions_own(tmp_path: Path) -> None:
    arguments = write(tmp_path, {f"{STRING}::_M_replace": 3, "很长" * 12 + "::的名字": 2})
    for columns, shown in ((160, STRING), (80, " std::__cxx11::basic_string<…>"),
                           (60, " …basic_string<…>")):
        lines = text(*arguments, COLUMNS=str(columns))
        assert any(line.endswith(shown + "::_M_replace") for line in lines)
        assert all(len(line) + len(re.findall("[很长的名字]", line)) <= columns for line in lines)
    assert STRING in "".join(text(*arguments, "-v", COLUMNS="60"))
    info = pconv("info", *arguments).stdout.decode()
    assert " std::__cxx11::basic_string<…>::_M_replace\n" in info


CHOICES = ["parse", "parse_all", "ns::Lexer::next", "ns::Lexer::next_line", f"{STRING}::append",
           "sort<int>", "sort<long>", "py::fib:/srv/app/maths.py", "py::fib_slow:/srv/app/maths.py"]


@pytest.mark.parametrize("typed, meant", [
    ("parse", 0), ("_all", 1), ("next", 2), ("Lexer::next", 2), ("…Lexer::next_line", 3),
    ("append", 4), ("basic_string::append", 4), ("std::__cxx11::basic_string<…>::append", 4),
    ("basic_string<...>::append", 4), ("char_traits", 4), ("sort<int>", 5), ("long", 6), ("fib", 7),
    ("py::fib:…/maths.py", 7),
])
def test_a_function_by_a_part_of_its_name(tmp_path: Path, typed: str, meant: int) -> None:
    arguments = write(tmp_path, {f"main;{name}": 1 for name in CHOICES})
    done = pconv("report", "--json", "--callers", typed, *arguments)
    assert json.loads(done.stdout)["function"] == CHOICES[meant]


def test_an_ambiguous_name_lists_the_choices(tmp_path: Path) -> None:
    arguments = write(tmp_path, {f"main;{name}": 1 + i for i, name in enumerate(CHOICES)})
    done = pconv("report", "--callers", "sort", *arguments, status=2)
    assert b"sort<long>\n    sort<int>\n" in done.stderr and b"--short-names" in done.stderr
    for typed in "sort", "sort<int>":
        assert report("--callers", typed, *arguments, "--short-names") == {"main": (13, 13)}
    assert b"did you mean 'parse'" in pconv("report", "--callees", "prase", *arguments,
                                            status=2).stderr


def on_terminal(*arguments: object, rows: int = 24, **variables: str) -> str:
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, 70, 0, 0))
    with subprocess.Popen([str(word) for word in (PCONV, "report", "-q", *arguments)],
                          stdout=theirs, env=PLAIN | variables) as process:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as screen, pytest.raises(OSError):  # at its end
            while True:
                shown += screen.read(4096)
    assert process.returncode == 0
    return shown.decode()


def test_colour_and_width_on_a_terminal(tmp_path: Path) -> None:
    arguments = write(tmp_path, {f"{STRING}::append": 3, "evil\x1b[2J": 1})
    coloured, plain = on_terminal(*arguments), on_terminal(*arguments, NO_COLOR="1")
    assert "\x1b[31m75.0%" in coloured and re.sub(r"\x1b\[\d*m", "", coloured) == plain
    assert "\x1b" not in plain and plain.splitlines() == text(*arguments, COLUMNS="70")
    assert on_terminal(*arguments, TERM="dumb") == plain


def test_only_a_long_report_on_a_terminal_is_paged(recording: list[object]) -> None:
    pager = {"PAGER": "sed 's/^/> /'", "NO_COLOR": "1"}
    lines = text(*recording, **pager, COLUMNS="70")
    assert on_terminal(*recording, rows=40, **pager).splitlines() == lines
    assert on_terminal(*recording, rows=5, **pager).splitlines() == [f"> {line}" for line in lines]
    missing = on_terminal(*recording, rows=5, PAGER="no-such-pager", NO_COLOR="1")
    assert missing.splitlines() == lines


def test_a_pager_may_quit_early(tmp_path: Path) -> None:
    arguments = write(tmp_path, {f"function_{i}": 1 for i in range(4000)})
    assert on_terminal(*arguments, "--limit", 0, PAGER="head -n 1").count("\n") == 1
