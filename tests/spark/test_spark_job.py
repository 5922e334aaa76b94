"""The Spark job: its parts without Spark, and the whole on a cluster of two executors."""

import importlib.util
import json
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any

import perfdata
import pytest
from harness import CORPUS, PCONV, ROOT, need_tool, parse_folded, pconv, run
from named_stacks import NamedStacks
from run_files import Run
from scheduled_stacks import MS, START, ScheduledStacks
from web_hdfs import serving

JOB = ROOT / "spark" / "pconv_spark.py"
PAGE = (ROOT / "docs" / "fleet.md").read_text()
SECOND = 10**9
NIGHT = 1798773000  # 2027-01-01 03:10:00 UTC
ROTATED = "perf.data.2027010103100000"

spec = importlib.util.spec_from_file_location("pconv_spark", JOB)
job = sys.modules["pconv_spark"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(job)


def write(stacks: NamedStacks, name: str, host: str | bytes | None = None,
          zero: int | None = None) -> Path:
    """`zero` is the time of day, in nanoseconds, at which the recording's clock showed 0."""
    if host:
        stacks.data.string_feature(perfdata.HOSTNAME, host)
    if zero:
        stacks.data.features[perfdata.CLOCK_DATA] = stacks.data.pack("IIQQ", 1, 1, zero + 5, 5)
    (stacks.folder / name).parent.mkdir(parents=True, exist_ok=True)
    return stacks.write(name)


def write_directory(path: Path) -> Path:
    data = perfdata.Recording()
    data.event("cycles")
    data.comm(9, "parts", time=1)
    for period in 30, 4:
        data.sample(period=period, pid=9, tid=9)
    parts = [[data.records.pop()], [data.records.pop()]]
    return data.write_directory(path, parts)


def flags_of(stacks: NamedStacks, *more: str) -> str:
    return "--flags=" + " ".join(map(str, [*stacks.options, *more]))


# Without Spark.

@pytest.mark.parametrize("arguments, message", [
    ("-o out", "no recordings"), ("-o out out", "is an input"), ("a", "name an output"),
    ("-o out --list absent", "can't read"), ("-o out a --flags=--event=x", "can't be passed on"),
    ("--parquet p a --flags=--time=1,2", "with --parquet"), ("-o hdfs://nn/out a", "not a URL"),
    ("--parquet p a --bucket 0s", "such as 10s"), ("-o out a --bucket 1h", "needs --parquet"),
    ("-o out a --by-host --flags=--label=host=x", "both set"), ("-o . a", "is a folder"),
])
def test_wrong_usage(tmp_path: Path, arguments: str, message: str) -> None:
    done = run(sys.executable, JOB, *arguments.split(), cwd=tmp_path, status=2)
    assert message in done.stderr.decode()


@pytest.mark.parametrize("arguments, message", [
    ("--parquet {0}/kept a", "exists: remove it"), ("--parquet file://{0} a", "exists: remove it"),
    ("-o {0}/kept {0}/k*", "is an input"), ("-o {0}/kept file://{0}/kept", "is an input"),
])
def test_outputs_destroy_nothing(tmp_path: Path, arguments: str, message: str) -> None:
    (tmp_path / "kept").touch()
    with pytest.raises(job.Failure, match=message):
        job.merge(None, job.parse_arguments(arguments.format(tmp_path).split()), tmp_path)


TREE = ["a/p.1", "a/_p", "a/.p", "a/*", "a/x,y: [1]*", "a/\udcff", "b/p.1",
        "b/d/data", "b/d/data.0", "b/d/data.1",
        "b/d/kcore_dir/kcore", "b/d/data.2027010103100000"]
PARTS = "b/d/data+b/d/data.0+b/d/data.1"


@pytest.mark.parametrize("text, expected", [
    ("*/p.?", ["a/p.1", "b/p.1"]),
    ("{b,a,c}/p.[0-9]", ["b/p.1", "a/p.1", "no file matches it"]),
    ("a", ["a/*", "a/.p", "a/_p", "a/p.1", "a/x,y: [1]*", "a/\udcff"]),
    ("a/x,y: [1]*", ["a/x,y: [1]*"]),
    ("file://ROOT/a/x%2Cy%3A%20%5B1%5D%2A", ["a/x,y: [1]*"]),
    ("file:ROOT/a/%FF", ["a/\udcff"]),
    ("b/", [PARTS, "b/d/data.2027010103100000", "b/p.1"]),
    ("b/d/data", [PARTS]),
    ("b/d/data*", [PARTS, "b/d/data.2027010103100000"]),
    ("a/q*", ["no file matches it"]),
    ("file://ROOT/absent/p", ["no file matches it"]),
    ("empty", ["the folder has no files"]),
    ("loop", ["it is a link to a folder that it is in"]),
])
def test_inputs(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, text: str,
                expected: list[str]) -> None:
    monkeypatch.chdir(tmp_path)
    for path in map(Path, TREE):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    os.mkdir("empty")
    os.mkdir("loop")
    os.symlink(".", "loop/again")
    finder = job.Finder(None)
    finder.take_input(text.replace("ROOT", str(tmp_path)))
    assert [each.problem or "+".join(map(os.path.relpath, each.files))
            for each in finder.recordings] == expected


def convert(path: Path, *arguments: str, only: str | None = None) -> dict[Any, Any]:
    """What an executor makes of a recording: weights by event, bucket and stack, or "left out"."""
    options = job.parse_arguments([str(path), "--pconv", str(PCONV), *arguments])
    results = job.convert(job.Recording(0, [str(path)]), options, only)
    found = {(*key[1:3], key[3].decode()): weight for key, weight in results if key[0] == job.STACK}
    return found | {"left out": key[1] for key, _ in results if key[0] == job.LEFT_OUT}


def test_all_cores_of_a_hybrid_machine_are_one_event(tmp_path: Path) -> None:
    data = perfdata.Recording()
    events = data.event("cpu_core/cycles/", config=4 << 32), data.event("cpu_atom/cycles/")
    for event, period in zip(events, (3, 4)):
        data.sample(event=event, period=period)
    rows = convert(data.write(tmp_path / "perf.data"), "--parquet=p")
    assert [(key[0], weight) for key, weight in rows.items()] == [("cycles", 7)]


@pytest.mark.parametrize("first, second, is_added", [
    ("cycles", "cycles:ppp", True), ("cycles:ppu", "cycles:uH", True),
    ("cycles", "cycles:u", False), ("cycles:u", "cycles:k", False),
    ("cpu/event=1/p", "cpu/event=1/", True), ("cycles", "instructions", False),
])
def test_events_are_added_as_pconv_adds_them(tmp_path: Path, first: str, second: str,
                                             is_added: bool) -> None:
    for name, event, period in ("1", first, 1), ("2", second, 2):
        data = perfdata.Recording()
        data.sample(event=data.event(event), period=period)
        data.write(tmp_path / name)
    merged = parse_folded(pconv("to-folded", tmp_path / "1", tmp_path / "2").stdout)
    assert sum(merged.values()) == 1 + 2 * is_added
    [(only, _, _)] = convert(tmp_path / "1", "--parquet=p")
    rows = convert(tmp_path / "2", "-o", "out", only=only)
    assert list(rows.values()) == [2] if is_added else list(rows) == ["left out"]


def test_buckets_part_at_the_nanosecond(tmp_path: Path) -> None:
    stacks = NamedStacks(tmp_path)
    for period, time in (1, 100), (2, 3 * SECOND - 8), (4, 3 * SECOND - 7), (8, 23 * SECOND - 7):
        stacks.add("main", period, time=time)
    stacks.add("main", 16, event="instructions", time=4 * SECOND)
    path = write(stacks, "perf.data", b"a;\xff", (NIGHT - 3) * SECOND + 7)
    stack = "host=a:\ufffd;app;main"
    assert convert(path, "--parquet=p", "--bucket=10s", flags_of(stacks)) == {
        ("cycles", NIGHT - 10, stack): 3, ("cycles", NIGHT, stack): 4,
        ("cycles", NIGHT + 20, stack): 8, ("instructions", NIGHT, stack): 16}


def test_since_and_until(tmp_path: Path) -> None:
    stacks = NamedStacks(tmp_path)
    for period, second in (1, 10), (2, 50), (4, 70), (8, 130):
        stacks.add("main", period, time=second * SECOND)
    path = write(stacks, "perf.data", "h", NIGHT * SECOND)
    flags = flags_of(stacks, "--since '2027-01-01 03:10:30 UTC' --until=2027-01-01T03:12:00Z")
    assert convert(path, "--parquet=p", flags) == {
        ("cycles", NIGHT, "host=h;app;main"): 2, ("cycles", NIGHT + 60, "host=h;app;main"): 4}
    later = "--flags=--since 2027-01-02T00:00Z"
    assert convert(path, "--parquet=p", later) == {}
    assert convert(path, "-o", "out", later, only="cycles") == {}


def test_the_fullest_copy_of_a_runs_file_counts(tmp_path: Path) -> None:
    early, late = Run(tmp_path), Run(tmp_path)
    part = early.add(0, [1], finished=False).rename(tmp_path / "out")
    whole = late.add(0, [1, 2])
    options = job.parse_arguments(["a", "--pconv", str(PCONV), "--parquet=p", "--flags=--salvage"])
    found = [row for number, path in enumerate([part, whole, whole])
             for row in job.convert(job.Recording(number, [str(path)]), options, None)
             if row[0][0] == job.RUN_FILE]
    [key] = {key for key, _ in found}
    assert job.repeats_in([(key, [each for _, own in found for each in own])]) == {0, 2}


def test_too_many_buckets(tmp_path: Path) -> None:
    stacks = NamedStacks(tmp_path)
    stacks.add("main", 1, time=SECOND)
    stacks.add("main", 1, time=20_000 * SECOND)
    path = write(stacks, "perf.data", zero=NIGHT * SECOND)
    assert "longer --bucket" in convert(path, "--parquet=p", "--bucket=1s")["left out"]
    assert len(convert(path, "--parquet=p", "--bucket=1h")) == 2


def test_a_wait_is_shared_among_its_buckets(tmp_path: Path) -> None:
    stacks = ScheduledStacks(tmp_path)
    stacks.thread("app", 70, 70, ("run", "main", 500), ("block", "main;read", 2000),
                  ("run", "main", 10))
    path = write(stacks, "perf.data", "h", NIGHT * SECOND - START - 1)
    rows = convert(path, "--parquet=p", "--bucket=1s", "-e", "wall", flags_of(stacks))
    assert {key[:2]: weight for key, weight in rows.items() if "[blocked]" in key[2]} == {
        ("wall", NIGHT): 500 * MS, ("wall", NIGHT + 1): 1000 * MS, ("wall", NIGHT + 2): 500 * MS}
    assert sum(rows.values()) == 2510 * MS


def test_wall_is_the_first_event_of_a_wall_recording() -> None:
    [path] = (CORPUS / "waits").glob("*.data")
    options = job.parse_arguments([str(path), "--pconv", str(PCONV), "-o", "out"])
    [(_, events)] = job.events_of(job.Recording(0, [str(path)]), options)
    rows = convert(path, "-o", "out", only=events[0])
    assert {key[2]: weight for key, weight in rows.items()} == parse_folded(
        pconv("to-folded", path).stdout)


def test_greatest_weight(tmp_path: Path) -> None:
    stacks = NamedStacks(tmp_path)
    stacks.add("main", 2**64 - 1)
    assert convert(stacks.write(), "--parquet=p", flags_of(stacks)) == {
        ("cycles", None, "host=[unknown];app;main"): 2**64 - 1}


def test_by_host(tmp_path: Path) -> None:
    stacks = NamedStacks(tmp_path)
    stacks.add("main", 3)
    path = write(stacks, "perf.data", "web7")
    assert convert(path, "-o", "out", "--by-host", flags_of(stacks, "--label=a=b"),
                   only="cycles") == {("cycles", None, "host=web7;a=b;app;main"): 3}


def test_a_time_without_a_date_gets_a_warning(capsys: pytest.CaptureFixture[str]) -> None:
    job.parse_arguments(["a", "-o", "out", "--flags=--since '2027-01-01 03:10' --until 03:15"])
    assert not capsys.readouterr().err
    job.parse_arguments(["a", "-o", "out", "--flags=--since=03:10"])
    assert "'03:10' has no date" in capsys.readouterr().err


# With Spark.

def submit(stacks: NamedStacks, master: str, *arguments: object, status: int = 0) -> str:
    """Run a copy of the one file on loopback, and return what it said."""
    need_tool("spark-submit", "java")
    program = Path(str(shutil.which("spark-submit"))).resolve()
    environment = {**os.environ, "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost",
                   "SPARK_LOCAL_DIRS": str(stacks.folder), "SPARK_SCALA_VERSION": "2.13",
                   "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}",
                   "LC_ALL": "C.UTF-8", "TZ": "Asia/Tokyo",
                   "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}  # starts sooner
    done = run(program, "--master", master, "--conf", "spark.ui.enabled=false",
               "--conf", "spark.scheduler.minRegisteredResourcesRatio=1",
               "--conf", "spark.scheduler.maxRegisteredResourcesWaitingTime=300s",
               shutil.copy(JOB, stacks.folder), "--pconv", PCONV, *arguments,
               cwd=stacks.folder, env=environment, timeout=900, status=None)
    said = (done.stderr + done.stdout).decode(errors="replace")
    assert done.returncode == status, said
    return said


def query(folder: Path, sql: str) -> list[Any]:
    script = ("SET autoinstall_known_extensions = false;"
              f"SELECT json_array(*COLUMNS(*)) FROM ({sql.rstrip().rstrip(';')});")
    done = run("duckdb", "-list", "-noheader", "-c", script, cwd=folder,
               env={**os.environ, "HOME": str(folder), "TZ": "UTC"})
    return [json.loads(line) for line in done.stdout.splitlines()]


def write_fleet(stacks: NamedStacks) -> list[Path]:
    """Write good and bad recordings, and return the good ones."""
    good = []
    for host, late in ("web1", 0), ("web2", 60):
        if host == "web1":
            stacks.data.run_part(bytes(range(16)), 7, SECOND)
        stacks.add("main;alpha", 200, time=SECOND)
        stacks.add("main;alpha", 30, time=61 * SECOND)
        good.append(write(stacks, f"hdfs/{host}/{ROTATED}", host, (NIGHT + late) * SECOND))
    good.append(Path(shutil.copy(good[0], stacks.folder / "hdfs/web1/perf.data.uploaded-again")))
    for name in "_first", ".dot", "a b,c", "x[1]*{2}+%41", "größe", "*":
        stacks.add("main;odd", 2**len(good))
        good.append(write(stacks, f"hdfs/odd/{name}", "odd"))
    for _ in range(30_000):  # several pieces long
        stacks.add("main;long", 1)
    good.append(write(stacks, "hdfs/odd/long", "odd"))
    good.append(write_directory(stacks.folder / "hdfs/odd/threads"))
    for name in "a", "a !", "a b", "a2;x", "a::b", "a;x", "größe":
        stacks.add(name, 2**55 + 1)
    stacks.add("heavy", 2**63 + 1)
    good.append(stacks.folder / "names 1:2.tar.zst")
    pconv("pack", write(stacks, "names.data", "packed"), *stacks.options, "-o", good[-1])
    stacks.add("main;bytes", 5)
    good.append(write(stacks, "disk/\udcff:.data", b"\xff"))

    stacks.add("main;alpha", 5, event="instructions")
    write(stacks, "hdfs/wrong/other-event")
    (stacks.folder / "hdfs/wrong/cut").write_bytes(good[0].read_bytes()[:700])
    (stacks.folder / "hdfs/wrong/empty").touch()
    (stacks.folder / "hdfs/wrong/private").touch(0o200)
    return good


@pytest.mark.slow
@pytest.mark.no_tsan
def test_two_executors_give_what_pconv_does(tmp_path: Path) -> None:
    need_tool("duckdb")
    stacks = NamedStacks(tmp_path)
    good = write_fleet(stacks)
    (tmp_path / "list").write_text(f"disk/*.data\nabsent.data\n{good[1].as_uri()}\n")
    with serving(tmp_path) as server:
        said = submit(stacks, "local-cluster[2,1,1024]", flags_of(stacks, "--label", "tier=web"),
                      "-o", "merged.folded", "--parquet", "rows", "--list", "list",
                      f"webhdfs://{server}/hdfs/web*/perf.data.*", f"webhdfs://{server}/hdfs/odd",
                      f"webhdfs://{server}/hdfs/wrong/*", f"webhdfs://{server}/hdfs/none*",
                      f"http://{server}/names%201:2.tar.zst", f"http://{server}/gone")

    merged = pconv("to-folded", *good, good[1], *stacks.options, "--label", "tier=web").stdout
    assert (tmp_path / "merged.folded").read_bytes() == merged, said
    assert parse_folded(merged)["tier=web;app;main;alpha"] == 3 * 230
    rows = query(tmp_path, "SELECT 'tier=' || labels['tier'] || ';' || stack, sum(weight)::VARCHAR "
                           "FROM 'rows/*.parquet' WHERE event = 'cycles' GROUP BY 1")
    assert {stack: int(weight) for stack, weight in rows} == parse_folded(merged)
    assert query(tmp_path, "SELECT DISTINCT labels['host'] FROM 'rows/*.parquet' "
                           "WHERE bucket IS NULL ORDER BY 1") == [
        ["[unknown]"], ["odd"], ["packed"], ["\ufffd"]]
    [over_time] = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)
    assert query(tmp_path, over_time) == [
        ["web1", "2027-01-01 03:10:00+00", 200], ["web1", "2027-01-01 03:11:00+00", 30],
        ["web2", "2027-01-01 03:11:00+00", 400], ["web2", "2027-01-01 03:12:00+00", 60]]

    reasons = dict(re.findall(r"([^/\n]+): left out: (.*)", said))
    expected = {"cut": "status 4", "empty": "status 3", "other-event": "status 2",
                "private": "not yours", "none*": "no file matches", "gone": "FileNotFound",
                "absent.data": "status 1"}
    assert reasons.keys() == expected.keys(), said
    assert all(expected[name] in reason for name, reason in reasons.items()), reasons
    assert "merged cycles from 14 of 21 recordings" in said
    assert "uploaded-again is counted once" in said


@pytest.mark.slow
@pytest.mark.no_tsan
def test_strict_job_writes_nothing(tmp_path: Path) -> None:
    stacks = NamedStacks(tmp_path)
    stacks.add("main", 1)
    path = stacks.write()
    said = submit(stacks, "local[1]", "--strict", "--parquet", "rows", path, path.as_uri(),
                  "absent", status=1)
    assert "1 of 3 recordings failed" in said and "perf.data is named 2 times" in said
    assert not (tmp_path / "rows").exists()
