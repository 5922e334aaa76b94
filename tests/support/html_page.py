"""Writes the page of to-html, and reads what it shows in a browser."""

import re
from pathlib import Path

from browser import Browser
from harness import compile_program, need_feature, need_recording, pconv
from named_stacks import NamedStacks
from recorder import record

Colour = tuple[int, ...]

# Under measured(), touch() has 30 page faults where it is inlined, and 70 in its own copy.
TOUCH_PROGRAM = """\
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>
// Too far from any sample: hunter2
static volatile char *page;
static long size;

static inline __attribute__((always_inline)) void touch(long pages)
{
    for (; pages; pages--, page += size)
        *page = 1; // </script><b>
}

static void (*volatile touch_apart)(long) = touch;

__attribute__((noinline)) void measured(void)
{
    touch(30);
    touch_apart(70);
    page = 0;
}

int main(void)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    size = getpagesize();
    page = mmap(0, 100 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    measured();
}
"""


def record_faults(folder: Path, source: Path, *flags: str, compiler: str = "gcc") -> Path:
    need_recording()
    need_feature("libdw", "libiberty")
    program = compile_program(folder / "faults", source, "-O1", "-g", *flags, compiler=compiler)
    output = folder / "faults.data"
    # With small copies of the stack, all samples fit in the ring at once.
    flags = "-e", "page-faults:u", "-c", "1", "--call-graph", "auto,4096", "-m", "16M"
    assert not record(output, *flags, "--", program).lost
    return output


def record_touches(folder: Path) -> list[object]:
    """The arguments that give the faults of TOUCH_PROGRAM, which is built in `folder`/src."""
    source = folder / "src" / "touch.c"
    source.parent.mkdir()
    source.write_text(TOUCH_PROGRAM)
    return [record_faults(folder, source), "--focus", "^touch$"]


def write_page(stacks: NamedStacks, *options: object) -> Path:
    page = stacks.folder / "page.html"
    pconv("to-html", stacks.write(), *stacks.options, *options, "-o", page)
    return page


def number(text: str) -> int:
    return int(text.removesuffix(" ns").replace(",", "").replace("−", "-"))


def total(browser: Browser) -> int:
    return number(browser.text(".weight"))


def table(browser: Browser) -> list[tuple[object, ...]]:
    """Each function's name and exact amounts."""
    rows = browser.evaluate(
        "return [...document.querySelectorAll('tbody tr')].map(row => [...row.cells].map(cell => {"
        "const first = cell.querySelector('.name') ?? cell.firstChild;"
        "return first.title || first.textContent}))")
    return [(row[-1], *map(number, row[:-1])) for row in rows]


def pick(browser: Browser, name: str) -> None:
    """Click a row of the table."""
    row = [each[0] for each in table(browser)].index(name)
    browser.click(f"tbody tr:nth-child({row + 1}) td")


def cursor(browser: Browser) -> tuple[str, int]:
    """The name and the first amount of the frame that the keyboard is on."""
    name, amount = browser.evaluate(
        "const [name, amount] = document.getElementById('status').children;"
        "return [name.title, amount.textContent]")
    return name, number(re.findall(r"[\d,]+", amount)[0])


def pixel(browser: Browser, canvas: str, share: float, y: int) -> Colour:
    return tuple(browser.evaluate(
        "const canvas = document.querySelector(arguments[0]);"
        "return [...canvas.getContext('2d').getImageData("
        "arguments[1] * canvas.width, arguments[2], 1, 1).data]", canvas, share, y))


def colour_at(browser: Browser, share: float, depth: int) -> Colour:
    return pixel(browser, "#flame", share, depth * 18 + 2)


def legend(browser: Browser) -> dict[str, Colour]:
    entries = browser.evaluate(
        "return [...document.querySelectorAll('#legend li')].map(item => [item.textContent,"
        "getComputedStyle(item.firstChild).backgroundColor.match(/\\d+/g).map(Number)])")
    return {name: tuple(colour) for name, colour in entries}


def meaning(browser: Browser, colour: Colour) -> str:
    """What the legend says of exactly this colour, or "" where nothing is drawn."""
    return {(*rgb, 255): name for name, rgb in legend(browser).items()}[colour] if colour[3] else ""
