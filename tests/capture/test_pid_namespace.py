"""pconv in a pid namespace whose /proc is another one's, where /proc/PID is the wrong process."""

import json
import os
import platform
import re
from pathlib import Path

import pytest

import perfdata as pd
from harness import PCONV, Result, folded, is_sanitized, json_lines, need_tool, parse_folded, run
from recorder import target, weight_under

UNSHARE = ["unshare", "--map-root-user", "--pid", "--fork"]


def need_namespaces(oldest: tuple[int, int] = (5, 4)) -> None:
    need_tool("unshare")
    if run(*UNSHARE, "true", status=None).returncode:
        pytest.skip("pid namespaces are not allowed here")
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < oldest:
        pytest.skip(f"translating ids takes Linux {oldest[0]}.{oldest[1]}")


def with_outer_proc(folder: Path, script: str) -> Result:
    """The shell is process 1, so its first child is 2: a kernel thread in the outermost /proc."""
    # The leak checker looks for its own threads in /proc/PID.
    options = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}
    return run(*UNSHARE, "sh", "-ec", script, PCONV, target(), cwd=folder, env=os.environ | options)


# Process 2. Its child, its thread and sleep are 3 to 5, in any order.
THREADS = '"$1" threads 60000 & sleep 1'


def test_record_describes_the_process_and_all_its_threads(tmp_path: Path) -> None:
    need_namespaces()
    with_outer_proc(tmp_path, f'{THREADS}; "$0" record -e cpu-clock:u -p 2 --duration 1')
    samples = json_lines("to-json", "--lines", tmp_path / "perf.data")
    assert {(sample["comm"], sample["pid"]) for sample in samples} == {("target", 2)}
    threads = {sample["tid"] for sample in samples}
    assert len(threads) == 2 and threads < {2, 3, 4, 5}
    assert weight_under(folded(tmp_path / "perf.data"), "spin;alpha;leaf")


def test_record_finds_a_thread(tmp_path: Path) -> None:
    need_namespaces((6, 9))
    script = f'{THREADS}; for t in 3 4 5; do "$0" record -t $t -o $t.data --duration 0.5 || :; done'
    assert with_outer_proc(tmp_path, script).stderr.count(b"there is no thread") == 1
    pids = [{sample["pid"] for sample in json_lines("to-json", "--lines", data)}
            for data in tmp_path.glob("*.data") if weight_under(folded(data), "spin;alpha;leaf")]
    assert len(pids) == 2 and pids.count({2}) == 1


def test_stat_counts_until_the_process_ends(tmp_path: Path) -> None:
    need_namespaces()
    script = '"$1" spin 1000 & "$0" stat --json -o - -e task-clock -p 2'
    assert 0.1e9 < json.loads(with_outer_proc(tmp_path, script).stdout)["count"] < 1.5e9


def test_files_and_jit_maps_are_found_in_a_running_container(tmp_path: Path) -> None:
    """Process 2 has a file and process 3, which calls itself 1, a map that nobody else sees."""
    need_namespaces()
    data = pd.Recording()
    data.string_feature(pd.HOSTNAME, platform.node())
    data.comm(2, "native")
    need_tool("readelf")
    facts = run("readelf", "--notes", "--symbols", target()).stdout.decode()
    build_id = bytes.fromhex(re.findall(r"Build ID: (\w+)", facts)[0])
    leaf = int(re.findall(r": (\w+) .* leaf\n", facts)[0], 16)
    data.mmap2(2, 0x100000, 0x100000, "/tmp/target", build_id=build_id)
    data.sample(pid=2, ip=0x100000 + leaf % 0x100000)
    data.comm(3, "jit")
    data.mmap2(3, 0x1000, 0x1000, "//anon")
    data.sample(pid=3, ip=0x1010)
    data.write(tmp_path / "perf.data")
    (tmp_path / "inside").write_text("""mount -t tmpfs none /tmp; cat <&3 >/tmp/target
        echo "1000 100 compiled" >/tmp/perf-1.map
        echo >&4; sleep 600""")
    script = """exec 3<"$1" 4<>ready
        unshare --mount --pid --fork sh -e inside & read -r _ <&4; "$0" to-folded"""
    os.mkfifo(tmp_path / "ready")
    done = with_outer_proc(tmp_path, script)
    assert parse_folded(done.stdout) == {"native;leaf": 1, "jit;compiled": 1}, done.stderr


@pytest.mark.parametrize("command", ["record", "stat"])
def test_a_proc_that_lacks_pconv_is_refused(tmp_path: Path, command: str) -> None:
    need_namespaces()
    if is_sanitized():
        pytest.skip("the sanitizers themselves need /proc/self")
    script = """mkfifo mounted; unshare --pid --fork sh -c 'mount -t proc proc /proc; echo $?
        exec sleep 600' >mounted & read -r failed <mounted; [ $failed = 0 ] || exit 77
        "$0" "$1" -p 1 --duration 0.1"""
    done = run(*UNSHARE, "--mount", "sh", "-c", script, PCONV, command, cwd=tmp_path, status=None)
    if done.returncode == 77:
        pytest.skip("mounting /proc is not allowed here")
    assert done.returncode == 125 and b"/proc is that of another pid namespace" in done.stderr
