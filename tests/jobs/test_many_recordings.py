"""The queries that docs/many-recordings.md prints."""

import json
import os
import re
from pathlib import Path

import pytest
from harness import PCONV, ROOT, Result, need_tool, parse_folded, run
from named_stacks import NamedStacks

PAGE = (ROOT / "docs" / "many-recordings.md").read_text()
SECOND = 10**9

DUCKDB_ANSWERS = {
    "Self weight of each function": [
        ["cycles", "leaf", 900], ["cycles", "beta", 80], ["cycles", "app", 20],
        ["instructions", "leaf", 7]],
    "Total weight, counting recursion once": [
        ["cycles", "main", 980], ["cycles", "leaf", 900], ["cycles", "alpha", 600],
        ["cycles", "beta", 380], ["instructions", "leaf", 7]],
    "Callers of a function": [
        ["cycles", "alpha", 600], ["cycles", "beta", 300], ["instructions", None, 7]],
    "The share of a function on each host": [
        ["cycles", "web2", 80], ["cycles", "web1", 40], ["instructions", "web1", 0]],
    "Activity of each thread name by the second": [
        ["cycles", "app", 1, 600], ["cycles", "app", 2, 300], ["cycles", "worker", 3, 100],
        ["instructions", "app", 2, 7]],
}
JQ_ANSWERS = {
    "Weight of each event and thread name": [
        {"cycles": {"app": 900, "worker": 100}, "instructions": {"app": 7}}],
    "The ten hottest functions of an event": [{"leaf": 900, "beta": 80, "app": 20}],
    "When a function was on the stack": [[2 * SECOND, 70], [3 * SECOND, 71]],
}


def code_blocks(section: str) -> dict[str, str]:
    """The code under each subheading of a section, and under "" what comes before them."""
    text = PAGE.split(f"\n## {section}\n")[1].split("\n## ")[0]
    parts = (part.split("\n", 1) for part in text.split("\n### "))
    return {title: "".join(re.findall(r"```\w+\n(.*?)```", body, re.DOTALL))
            for title, body in parts}


@pytest.fixture
def fleet(tmp_path: Path) -> NamedStacks:
    stacks = NamedStacks(tmp_path)
    stacks.add("main;alpha;leaf", 200, time=SECOND)
    stacks.add("main;beta;leaf", 300, time=2 * SECOND)
    stacks.add("leaf", 7, event="instructions", time=2 * SECOND)
    stacks.write("web1.data")
    stacks.add("main;alpha;leaf", 150, time=SECOND)
    stacks.add("main;alpha;alpha;leaf", 250, time=SECOND)
    stacks.add("main;beta", 80, comm="worker", tid=71, time=3 * SECOND)
    stacks.add("[app]", 20, comm="worker", tid=71, time=3 * SECOND)
    stacks.write("web2.data")
    return stacks


def run_block(fleet: NamedStacks, code: str) -> Result:
    """Run shell commands from the page, with a pconv that finds the fleet's names."""
    prelude = 'options=("$@"); pconv() { "$PCONV" "$@" "${options[@]}"; }\n'
    return run("bash", "-ec", prelude + code, "bash", *fleet.options, cwd=fleet.folder,
               env={**os.environ, "PCONV": str(PCONV)})


def test_every_query_has_an_answer() -> None:
    assert set(code_blocks("DuckDB")) == {"", *DUCKDB_ANSWERS}
    assert set(code_blocks("jq")) == {"", *JQ_ANSWERS}


def test_merging(fleet: NamedStacks) -> None:
    run_block(fleet, code_blocks("Merging")[""])
    assert parse_folded((fleet.folder / "web.folded").read_bytes()) == {
        "app;main;alpha;leaf": 350, "app;main;alpha;alpha;leaf": 250, "app;main;beta;leaf": 300,
        "worker;main;beta": 80, "worker;[app]": 20}


@pytest.mark.parametrize("title", DUCKDB_ANSWERS)
def test_duckdb_query(fleet: NamedStacks, title: str) -> None:
    need_tool("duckdb")
    run_block(fleet, code_blocks("Labels")[""])
    blocks = code_blocks("DuckDB")
    query = f"SELECT json_array(*COLUMNS(*)) FROM ({blocks[title].rstrip().rstrip(';')});"
    script = "SET autoinstall_known_extensions = false;" + blocks[""] + query
    done = run("duckdb", "-list", "-noheader", "-c", script, cwd=fleet.folder,
               env={**os.environ, "HOME": str(fleet.folder)})
    assert [json.loads(line) for line in done.stdout.splitlines()] == DUCKDB_ANSWERS[title]


@pytest.mark.parametrize("title", JQ_ANSWERS)
def test_jq_query(fleet: NamedStacks, title: str) -> None:
    need_tool("jq")
    done = run_block(fleet, code_blocks("Labels")[""] + code_blocks("jq")[title])
    lines = run("jq", "-c", ".", input=done.stdout).stdout.splitlines()
    assert [json.loads(line) for line in lines] == JQ_ANSWERS[title]
