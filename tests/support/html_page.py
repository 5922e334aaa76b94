"""Writes the page of to-html, and reads what it shows in a browser."""

import re
from pathlib import Path

from browser import Browser
from harness import pconv
from named_stacks import NamedStacks

Colour = tuple[int, ...]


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


def cursor(browser: Browser) -> tuple[str, int]:
    """The name and the first amount of the frame that the keyboard is on."""
    name, amount, *_ = browser.texts("#status > span")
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
