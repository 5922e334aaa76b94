#!/usr/bin/env python3
"""Join the page's sources into one document, and write it as the C arrays of page.h.

usage: embed.py OUTPUT.c PAGE.html PAGE.css MODULE.js...

The modules become one by losing their imports and exports, so they come in order of dependency,
and their top-level names must differ.
"""

import base64
import hashlib
import re
import sys
from pathlib import Path


def join_modules(sources: list[str]) -> str:
    return re.sub(r"^import [^;]*;\n|^export ", "", "\n".join(sources), flags=re.MULTILINE)


def fill_in(template: str, parts: dict[str, str]) -> str:
    def part(marker: re.Match[str]) -> str:
        return parts[marker[1]]

    return re.sub(r"{{([a-z-]+)}}", part, template)


def policy_hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def c_array(name: str, text: str) -> str:
    data = text.encode() + b"\0"
    rows = (",".join(map(str, data[at : at + 24])) for at in range(0, len(data), 24))
    return f"const unsigned char {name}[] = {{\n" + ",\n".join(rows) + "\n};\n"


def main() -> None:
    page, style, *modules = (Path(name).read_text(encoding="utf-8") for name in sys.argv[2:])
    script = join_modules(modules)
    if re.search("</script|<!--", script, re.IGNORECASE):
        sys.exit("embed.py: a module holds text that would end its script element")
    parts = {
        "style": style,
        "script": script,
        "style-hash": policy_hash(style),
        "script-hash": policy_hash(script),
    }
    head, tail = (fill_in(half, parts) for half in page.split("{{data}}"))
    Path(sys.argv[1]).write_text(
        '#include "convert/html/page.h"\n'
        + c_array("html_before_data", head)
        + c_array("html_after_data", tail)
    )


if __name__ == "__main__":
    main()
