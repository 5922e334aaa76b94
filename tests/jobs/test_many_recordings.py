"""The Spark job, and the queries that docs/many-recordings.md prints."""

import json
import os
import re
import runpy
import shutil
import sys
from pathlib import Path
from typing import Any

import perfdata
import pytest
from harness import PCONV, ROOT, Result, need_tool, parse_folded, pconv, run
from named_stacks import NamedStacks

PAGE = (ROOT / "docs" / "many-recordings.md").read_text()
JOB = ROOT / "spark" / "pconv_spark.py"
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


@pytest.mark.parametrize("arguments, message", [
    ([], "no recordings"), (["out.folded"], "is an input"), (["--list", "absent"], "can't read"),
    (["a.data", "--flags=--event cycles"], "can't be passed on"),
])
def test_job_refuses_wrong_usage(tmp_path: Path, arguments: list[str], message: str) -> None:
    done = run(sys.executable, JOB, "-o", "out.folded", *arguments, cwd=tmp_path, status=2)
    assert message in done.stderr.decode()


def test_job_takes_all_cores_of_a_hybrid_machine(tmp_path: Path) -> None:
    data = perfdata.Recording()
    events = data.event("cpu_core/cycles/", config=4 << 32), data.event("cpu_atom/cycles/")
    for event, period in zip(events, (3, 4)):
        data.sample(event=event, period=period)
    path = str(data.write(tmp_path / "perf.data"))
    converter = runpy.run_path(str(JOB))["Converter"](str(PCONV), ["--quiet"], None)
    assert converter.first_event(path) == ["cycles"]
    assert [weight for _, weight in converter.fold(path, "cycles")] == [7]


def submit(fleet: NamedStacks, master: str, *arguments: object, **options: Any) -> str:
    """Run the job on loopback, and return what it said."""
    need_tool("spark-submit", "java")
    program = Path(str(shutil.which("spark-submit"))).resolve()
    environment = {**os.environ, "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost",
                   "SPARK_LOCAL_DIRS": str(fleet.folder), "SPARK_SCALA_VERSION": "2.13",
                   "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}
    flags = " ".join(map(str, fleet.options))
    done = run(program, "--master", master, "--conf", "spark.ui.enabled=false",
               "--conf", "spark.scheduler.minRegisteredResourcesRatio=1",
               "--conf", "spark.scheduler.maxRegisteredResourcesWaitingTime=300s",
               JOB, "--pconv", PCONV, f"--flags={flags}", "-o", "merged.folded", *arguments,
               cwd=fleet.folder, env=environment, timeout=900, **options)
    return (done.stdout + done.stderr).decode()


@pytest.mark.slow
@pytest.mark.no_tsan
def test_two_executors_give_what_pconv_does(fleet: NamedStacks) -> None:
    fleet.add("main;alpha;leaf", 5, event="instructions")
    fleet.write("other-event.data")
    for name in "a", "a b", "a2;x", "a::b", "a;x", "größe":
        fleet.add(name, 2**55 + 1)
    pconv("pack", fleet.write("names.data"), *fleet.options, "-o", fleet.folder / "names.tar.zst")
    (fleet.folder / "cut.data").write_bytes((fleet.folder / "web1.data").read_bytes()[:700])
    good = ["web1.data", "web2.data", "names.tar.zst", "web2.data"]
    (fleet.folder / "list").write_text("\n".join([*good, "other-event.data", "absent.data"]))

    said = submit(fleet, "local-cluster[2,1,1024]", "cut.data", "--list", "list")
    merged = (fleet.folder / "merged.folded").read_bytes()
    assert merged == pconv("to-folded", *good, *fleet.options, cwd=fleet.folder).stdout
    assert parse_folded(merged)["app;main;alpha;leaf"] == 200 + 2 * 150
    assert set(re.findall(r"([\w.-]+): left out: pconv ended with status (\d)", said)) == {
        ("cut.data", "4"), ("absent.data", "1"), ("other-event.data", "2")}
    assert "merged cycles from 4 of 7 recordings" in said


@pytest.mark.slow
@pytest.mark.no_tsan
def test_strict_job_writes_nothing(fleet: NamedStacks) -> None:
    said = submit(fleet, "local[1]", "--strict", "-e", "cycles", "web1.data", "absent", status=1)
    assert "1 of 2 recordings failed" in said and not (fleet.folder / "merged.folded").exists()
