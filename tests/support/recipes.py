"""The recipes of docs/deployment.md, so that tests run them as they are written."""

import re

from harness import ROOT


def recipe(part: str) -> str:
    """The one block of code that has `part` in it."""
    page = (ROOT / "docs" / "deployment.md").read_text()
    (block,) = [text for text in re.findall(r"```\w+\n(.*?)```", page, re.DOTALL) if part in text]
    return block
