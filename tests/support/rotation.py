"""What the tests of rotation and of the flight recorder share."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from harness import folded, pconv

FAULTS = ["-e", "page-faults:u", "-c", "1", "-g"]
TOUCH = "fault;touch"


def finished(output: Path) -> list[Path]:
    pattern = re.escape(output.name) + r"\.\d{16}"
    return sorted(path for path in output.parent.iterdir() if re.fullmatch(pattern, path.name))


def check_whole(files: Iterable[Path]) -> list[Any]:
    lines = pconv("check", "--json", *files).stdout.splitlines()
    verdicts = [json.loads(line) for line in lines]
    assert all(verdict["ok"] and verdict["checksums"] for verdict in verdicts)
    return verdicts


def each_alone(files: Iterable[Path], *options: object) -> dict[str, int]:
    """The sum of their stacks, with no file helped by another."""
    total: Counter[str] = Counter()
    for file in files:
        total.update(folded(*options, file))
    return total


def info(file: Path) -> Any:
    return json.loads(pconv("info", "--json", file).stdout)
