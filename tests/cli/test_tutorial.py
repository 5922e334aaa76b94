"""Runs the commands of docs/tutorial.md."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import CORPUS, PCONV, ROOT, is_sanitized, need_feature, need_recording, need_tool, run


def test_the_tutorial_finds_the_line_and_checks_the_fix(tmp_path: Path) -> None:
    if is_sanitized():
        pytest.skip("a sanitized recorder can lose samples, and diff then refuses the runs")
    need_recording()
    need_feature("libdw")
    need_tool("cc")
    shutil.copy(CORPUS / "programs/visitors.c", tmp_path)
    steps = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    variables = os.environ | {"PATH": f"{PCONV.parent}:{os.environ['PATH']}", "COLUMNS": "120"}
    recorded, report, lines, _, compared = (
        run("sh", "-ec", step, cwd=tmp_path, env=variables).stdout.decode() for step in steps)

    assert recorded == "20000 visitors\n"
    assert re.search(r" function\n.* find_visitor\n", report)
    shares = re.findall(r"([\d.]+)% +\d+ +(.*)", lines)
    assert sum(float(share) for share, text in shares if "visitor->" in text) > 80
    assert compared.count("20000 visitors\n") == 10
    assert re.search(r" -([6-9]\d|100)% .*find_visitor\n", compared)
