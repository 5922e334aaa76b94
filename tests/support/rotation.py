"""What the tests of rotation and of the flight recorder share."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pytest

from harness import PCONV, Result, folded, need_recording, need_tool, pconv, run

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


def record_on_small_disk(folder: Path, kilobytes: int, *arguments: object) -> Result:
    """It writes disk/a.data, and what it leaves there is copied to `folder`."""
    need_recording()
    need_tool("unshare")
    unshare = ["unshare", "-rm" if os.geteuid() else "-m"]
    if run(*unshare, "mount", "-t", "tmpfs", "none", folder, status=None).returncode:
        pytest.skip("mount namespaces are not allowed here")
    (folder / "disk").mkdir()
    script = f'mount -t tmpfs -o size={kilobytes}k none disk; "$@"; end=$?; cp disk/* .; exit $end'
    return run(*unshare, "sh", "-c", script, "sh", PCONV, "record", "-o", "disk/a.data", *arguments,
               cwd=folder, status=None)
