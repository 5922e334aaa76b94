"""pconv diff on recordings of programs that are rebuilt between the sides."""

import json
import os
import re
from pathlib import Path
from typing import Any

import pytest

from harness import PCONV, ROOT, compile_program, folded, need_feature, need_recording, pconv, run

# TOUCH causes exactly one fault a page, after warm_up() has taken those of the code and the stack.
FAULTS = r"""
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>
#define APART __attribute__((noinline))
#define FRAME __asm__ volatile("" : : "r"(__builtin_frame_address(0)))
#define TOUCH(pages) FRAME; for (long i = 0; i < (pages); i++, next += size) *next = 1
static volatile char *volatile next;
static volatile long size;
extern const volatile char __executable_start[], etext[];
#ifdef SHIFTED
APART void shift(void) { TOUCH(1); TOUCH(2); }
#endif
static APART void load(long pages, long unused) { TOUCH(pages); }
static inline __attribute__((HELPER)) void helper(void) { TOUCH(100); }
APART void parse(void) { TOUCH(PARSE); helper(); }
APART void work(void) { load(700, 0); parse(); }
APART void measured(void) { work(); }
APART void warm_up(void) {
    volatile char deep[8192];
    for (int i = 0; i < 8192; i += 256) deep[i] = 0;
    for (const volatile char *at = __executable_start; at < etext; at++) deep[0] = *at;
}
int main(void) {
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    size = sysconf(_SC_PAGESIZE);
    next = mmap(0, 2000 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    warm_up();
    measured();
}
"""
# Without copies of the stack, all samples fit the ring, however late the recorder reads it.
EACH_FAULT = "-g -e page-faults:u -c 1"
FOCUS = ["--focus", "^measured$"]


def record(folder: Path, side: str, *flags: str, parse: int = 200,
           helper: str = "noinline") -> None:
    """Each build replaces the last, so only the stored names tell of the old one."""
    need_recording()
    app = compile_program(folder / "app", FAULTS, "-O1", "-fno-optimize-sibling-calls",
                          "-fno-omit-frame-pointer", "-Wl,--build-id", f"-DPARSE={parse}",
                          f"-DHELPER={helper}", *flags)
    for number in range(2):
        pconv("record", *EACH_FAULT.split(), "-o", folder / f"{side}{number}.data", "--", app)


def diff(folder: Path, *flags: object, status: int = 0) -> Any:
    done = pconv("diff", "--base", folder / "old*.data", *sorted(folder.glob("new*.data")),
                 "--json", "--fail-above", 3, *flags, status=status)
    return json.loads(done.stdout) if done.stdout else done.stderr.decode()


def weights(found: Any) -> dict[str, tuple[float, float]]:
    return {row["name"]: (row["before"], row["after"]) for row in found["rows"]}


def test_known_faults(tmp_path: Path) -> None:
    record(tmp_path, "old")
    record(tmp_path, "new", "-O3", "-DSHIFTED", parse=260)
    assert any(";load.constprop" in stack for stack in folded(tmp_path / "new0.data"))

    found = diff(tmp_path, *FOCUS, status=6)
    assert weights(found) == {"parse": (200, 260), "load": (700, 700), "helper": (100, 100)}
    assert [(row["significant"], row["noise"]) for row in found["rows"]] == [
        (True, 0), (False, 0), (False, 0)]
    assert (found["total"]["before"], found["total"]["after"], found["notes"]) == (1000, 1060, [])
    assert weights(found).items() <= weights(diff(tmp_path, status=6)).items()

    assert weights(diff(tmp_path, *FOCUS, "--hide", "^(load|helper)$", status=6)) == {
        "parse": (300, 360), "work": (700, 700)}
    assert weights(diff(tmp_path, *FOCUS, "--min-share", 20, status=6)) == {
        "parse": (300, 360), "load": (700, 700)}
    assert weights(diff(tmp_path, *FOCUS, "--ignore", "parse")) == {"load": (700, 700)}

    # What else the program faults on is not known in advance, but every view has the same.
    first = tmp_path / "old0.data"
    one_run = json.loads(pconv("diff", "--json", "--base", first, tmp_path / "old1.data").stdout)
    report = json.loads(pconv("report", "--json", first).stdout)
    assert one_run["total"]["before"] == report["total"] == sum(folded(first).values())
    assert sorted(row["before"] for row in one_run["rows"] if row["before"] >= 50) == sorted(
        row["self"] for row in report["rows"] if row["self"] >= 50) == [100, 200, 700]

    mixed = pconv("diff", "--json", "--base", tmp_path / "old0.data", tmp_path / "new0.data",
                  tmp_path / "old1.data")
    assert b"app is the base's build in some of the new runs" in mixed.stdout


def test_inlining(tmp_path: Path) -> None:
    need_feature("libdw")
    record(tmp_path, "old", "-g")
    record(tmp_path, "new", "-g", helper="always_inline")
    assert weights(diff(tmp_path, *FOCUS))["helper"] == (100, 100)

    record(tmp_path, "old", helper="always_inline")
    found = diff(tmp_path, *FOCUS, status=6)
    assert {row["name"] for row in found["rows"] if row["may_have_moved"]} == {"helper", "parse"}
    assert "lacks debug information" in found["notes"][1] and "--no-inline" in found["notes"][1]
    assert weights(diff(tmp_path, *FOCUS, "--no-inline"))["parse"] == (300, 300)


def test_stripped_programs(tmp_path: Path) -> None:
    record(tmp_path, "old", "-s")
    record(tmp_path, "new", "-s")
    rows = weights(diff(tmp_path))
    assert {(700, 700), (200, 200), (100, 100)} <= {
        rows[name] for name in rows if re.fullmatch(r"\[app\+0x\w+\]", name)}

    record(tmp_path, "new", "-s", "-DSHIFTED")
    assert "such as [app]," in diff(tmp_path, status=5)
    record(tmp_path, "old", "-DSHIFTED")
    assert "new0.data is in unnamed code" in diff(tmp_path, status=5)


@pytest.mark.parametrize("parse, status", [(200, 0), (500, 6)])
def test_the_manuals_recipe(tmp_path: Path, parse: int, status: int) -> None:
    """Its recorder counts faults here, because time would make the test fail by chance."""
    need_recording()
    for name, pages in ("old", 200), ("new", parse):
        compile_program(tmp_path / name, FAULTS, f"-DPARSE={pages}", "-DHELPER=noinline")
    recipe = (ROOT / "docs/comparing.md").read_text().split("```sh\n")[1].split("```")[0]
    summary = tmp_path / "summary.md"
    run("sh", "-c", recipe.replace("pconv record", f"pconv record {EACH_FAULT}"),
        cwd=tmp_path, status=status,
        env={**os.environ, "PATH": f"{PCONV.parent}:{os.environ['PATH']}",
             "GITHUB_STEP_SUMMARY": str(summary)})
    assert summary.read_text().startswith("**Failed: " if status else "**Passed: ")
