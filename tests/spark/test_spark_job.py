"""The Spark job."""

import os
import re
import runpy
import shutil
import sys
from pathlib import Path
from typing import Any

import perfdata
import pytest
from harness import PCONV, ROOT, need_tool, parse_folded, pconv, run
from named_stacks import NamedStacks

JOB = ROOT / "spark" / "pconv_spark.py"
SECOND = 10**9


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
