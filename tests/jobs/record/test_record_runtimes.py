"""`pconv record` with real language runtimes."""

import contextlib
import re
import shlex
import signal
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import PCONV, Result, folded, json_lines, need_recording, need_tool, pconv, run
from recorder import ROOMY, running, weight_under
from runtimes import (PLAIN, SOURCES, VARIABLES, find_python, program, remove_names,
                      removing_names, wait_for_work)

ROUNDS, ENDLESS = 2000, 10**9
RUNTIMES = ["Python", "Node.js", *[pytest.param(name, marks=pytest.mark.slow)
                                   for name in ("Java", ".NET", "Erlang")]]


@pytest.fixture(autouse=True)
def recording_is_allowed() -> None:
    need_recording()


def record_to(output: object, *arguments: object) -> Result:
    return pconv("record", "-o", output, *ROOMY, *arguments, env=PLAIN)


def record_command(output: Path, runtime: str, *options: object, rounds: int = ROUNDS) -> str:
    """Gives what the recorder said, and leaves it the only one to know the names."""
    done = record_to(output, *options, "--", *program(runtime).command, rounds)
    remove_names(int(done.stdout))
    return done.stderr.decode()


def check_names(recording: Path, runtime: str, with_callers: bool = True) -> None:
    """Of the samples from the first to the last in `inner`, 90% of the busy thread's are right."""
    _, inner, caller = program(runtime)
    samples = json_lines("to-json", "--lines", recording)
    stacks = [[frame.get("symbol", "") for frame in sample["callchain"]] for sample in samples]
    hits = [i for i, stack in enumerate(stacks) if any(inner in name for name in stack)]
    assert len(hits) > max(50, len(samples) / 4)
    threads = [samples[i]["tid"] for i in hits]
    thread = max(set(threads), key=threads.count)
    hits = [i for i in hits if samples[i]["tid"] == thread]
    own = [i for i in range(hits[0], hits[-1] + 1) if samples[i]["tid"] == thread]
    if with_callers:
        hits = [i for i in hits if not samples[i]["callchain"][-1].get("truncated") and
                any(caller in name for name in stacks[i]) and
                all("symbol" in frame for frame in samples[i]["callchain"]
                    if "perf-" in frame.get("dso", ""))]
    assert len(hits) >= 0.9 * len(own)


def advice(errors: str) -> str:
    """Only a warning of losses may come between it and the totals."""
    match = re.search(r"no names.*\n +(.*)\n(?:pconv: warning: .* lost .*\n(?: .*\n)*)*"
                      r"pconv: \d+ samples.*\n$", errors)
    assert match, errors
    return match[1]


def test_the_users_variables_are_kept(tmp_path: Path) -> None:
    mine = {"NODE_OPTIONS": "--title=secret", "PYTHONPERFSUPPORT": "0",
            "JAVA_TOOL_OPTIONS": "-XX:-PreserveFramePointer", "ERL_FLAGS": "-extra word"}
    done = pconv("record", "-o", tmp_path / "a.data", "--runtimes", "--", "printenv", *mine,
                 "DOTNET_PerfMapEnabled", env=PLAIN | mine)
    node, python, java, erlang, dotnet = done.stdout.decode().splitlines()
    assert erlang.endswith("-extra word")
    assert node.startswith("--title=secret --perf-basic-prof") and (python, dotnet) == ("0", "1")
    assert "-XX:+PreserveFramePointer" not in java and "-XX:+DumpPerfMapAtExit" in java
    errors = done.stderr.decode()
    assert "DOTNET_PerfMapEnabled=1" in errors and "secret" not in errors


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_advice_for_a_command_gives_whole_named_stacks(tmp_path: Path, runtime: str) -> None:
    output = tmp_path / "a.data"
    errors = record_command(output, runtime)
    assert f" in {runtime}," in errors and advice(errors) == "record with --runtimes"
    assert "keep frame pointers" not in errors
    assert "no names" not in record_command(output, runtime, "--runtimes")
    check_names(output, runtime)


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["duration", "signal"])
def test_a_jvm_that_the_recorder_ends_has_its_names_stored(tmp_path: Path, ending: str) -> None:
    output = tmp_path / "a.data"
    limit = ["--duration", "3"] if ending == "duration" else []
    with running(PCONV, "record", "-o", output, "--runtimes", *ROOMY, *limit, "--",
                 *program("Java").command, ENDLESS, env=PLAIN) as recorder:
        assert recorder.stdout
        pid = int(recorder.stdout.readline())
        with removing_names(pid):
            if ending == "signal":
                wait_for_work(pid)
                recorder.send_signal(signal.SIGINT)
            recorder.communicate(timeout=60)
    check_names(output, "Java")


@contextlib.contextmanager
def working(runtime: str, environment: dict[str, str]) -> Iterator[int]:
    with running(*program(runtime).command, ENDLESS, env=environment) as process:
        assert process.stdout
        with removing_names(pid := int(process.stdout.readline())):
            wait_for_work(pid)
            yield pid


def attach(output: Path, pid: int) -> str:
    return record_to(output, "-p", pid, "--duration", "1").stderr.decode()


def record_running(output: Path, runtime: str, environment: dict[str, str]) -> str:
    with working(runtime, environment) as pid:
        return attach(output, pid)


@pytest.mark.slow
def test_the_advice_for_a_running_jvm_names_the_same_recording(tmp_path: Path) -> None:
    need_tool("jcmd")
    output = tmp_path / "a.data"
    with working("Java", PLAIN) as pid:
        for has_old_map in False, True:
            errors = attach(output, pid)
            assert f"'jcmd {pid} Compiler.perfmap'" in advice(errors)
            assert ("since before the recording" in errors) == has_old_map
            run("jcmd", pid, "Compiler.perfmap", env=PLAIN)
            check_names(output, "Java", with_callers=False)


@pytest.mark.slow
def test_a_stream_gets_the_names_that_a_jvm_writes_at_its_exit(tmp_path: Path) -> None:
    done = record_to("-", "-z", "--runtimes", "--", *program("Java").command, ROUNDS)
    remove_names(int(re.findall(rb"^\d+$", done.stderr, re.MULTILINE)[0]))
    stacks = folded("-", input=done.stdout)
    assert weight_under(stacks, "long Busy.inner(int)") > sum(stacks.values()) / 4


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["Python", "Node.js", ".NET", "Erlang"])
def test_the_advice_for_a_running_process(tmp_path: Path, runtime: str) -> None:
    output = tmp_path / "a.data"
    name, value = setting(record_running(output, runtime, PLAIN))
    assert "no names" not in record_running(output, runtime, PLAIN | {name: value})
    check_names(output, runtime)


def setting(errors: str) -> list[str]:
    match = re.fullmatch(r"start it with (.*) in its environment, and record again", advice(errors))
    assert match, errors
    return shlex.split(match[1])[0].split("=", 1)


@pytest.mark.slow
def test_the_advice_for_a_jvm_that_has_ended(tmp_path: Path) -> None:
    def record_to_its_end(environment: dict[str, str]) -> str:
        with running(*program("Java").command, 4 * ROUNDS, env=environment) as process:
            assert process.stdout
            with removing_names(pid := int(process.stdout.readline())):
                return record_to(tmp_path / "a.data", "-p", pid).stderr.decode()

    name, value = setting(record_to_its_end(PLAIN))
    assert "no names" not in record_to_its_end(PLAIN | {name: value})
    check_names(tmp_path / "a.data", "Java")


def test_python_needs_more_than_frame_pointers(tmp_path: Path) -> None:
    errors = record_command(tmp_path / "a.data", "Python", "-g")
    assert advice(errors) == "record with --runtimes, using --call-graph auto"
    errors = record_command(tmp_path / "a.data", "Python", "-g", "--runtimes")
    assert re.search(r"end before the program's functions\n +record with --call-graph auto", errors)
    errors = record_command(tmp_path / "a.data", "Python", "--runtimes", "--call-graph", "auto")
    assert "program's functions" not in errors
    check_names(tmp_path / "a.data", "Python")


@pytest.mark.parametrize("runtime", RUNTIMES[1:])
def test_a_wrapper_that_drops_the_environment(tmp_path: Path, runtime: str) -> None:
    def record_wrapped(*kept: str) -> str:
        dropped = [f"--unset={name}" for name in VARIABLES]
        done = record_to(tmp_path / "a.data", "--runtimes", "--", "env", *dropped, *kept,
                         *program(runtime).command, ROUNDS)
        remove_names(int(done.stdout))
        return done.stderr.decode()

    match = re.match(r"see that (.*) reaches it", advice(record_wrapped()))
    assert match
    assert "no names" not in record_wrapped(*shlex.split(match[1]))
    check_names(tmp_path / "a.data", runtime)


def test_a_node_that_compiles_nothing(tmp_path: Path) -> None:
    node, *script = program("Node.js").command
    done = record_to(tmp_path / "a.data", "--runtimes", "--", node, "--jitless", *script, 30)
    remove_names(int(done.stdout))
    assert "without --jitless" in advice(done.stderr.decode())


def test_a_python_that_ignores_its_environment(tmp_path: Path) -> None:
    python, script = program("Python").command

    def record_isolated(*options: str) -> str:
        done = record_to(tmp_path / "a.data", "--runtimes", "--", python, "-I", *options, script,
                         ROUNDS)
        remove_names(int(done.stdout))
        return done.stderr.decode()

    assert "the option -X perf" in advice(record_isolated())
    assert "no names" not in record_isolated("-X", "perf")
    check_names(tmp_path / "a.data", "Python")


def test_pythons_own_jitdump(tmp_path: Path) -> None:
    done = record_to(tmp_path / "a.data", "--", find_python("3.13"), "-X", "perf_jit",
                     SOURCES / "busy.py", ROUNDS)
    remove_names(int(done.stdout))
    check_names(tmp_path / "a.data", "Python")


def test_ocaml(tmp_path: Path) -> None:
    need_tool("ocamlopt")
    (tmp_path / "busy.ml").write_text("""
        let[@inline never] inner n =
          let sum = ref 0 in for i = 1 to n do sum := !sum + (i lxor 5) done; !sum
        let[@inline never] ( *? ) a n = a * inner n
        let () = print_int (3 *? 300_000_000)
    """)
    run("ocamlopt", "-o", "busy", "busy.ml", cwd=tmp_path)
    pconv("record", "--", "./busy", cwd=tmp_path)
    stacks = folded(tmp_path / "perf.data")
    whole = re.compile(r"busy;_start;.*;main;.*;Busy\.\*\?_\d+;Busy\.inner_\d+$")
    assert sum(n for stack, n in stacks.items() if whole.match(stack)) > 0.8 * sum(stacks.values())


@pytest.mark.parametrize("flags", [[], ["--runtimes"]])
def test_an_old_python_is_told_to_be_newer(tmp_path: Path, flags: list[str]) -> None:
    done = record_to(tmp_path / "a.data", *flags, "--", find_python("3.11", "3.10", "3.9"),
                     SOURCES / "busy.py", 500)
    assert advice(done.stderr.decode()) == "use Python 3.12 or later, and record with --runtimes"


def test_forked_workers_count_and_other_programs_do_not(tmp_path: Path) -> None:
    def record_script(script: str) -> str:
        return record_to(tmp_path / "a.data", "--", find_python("3.12"), "-Sc",
                         "import os\n" + script).stderr.decode()

    assert advice(record_script("os.wait() if os.fork() else sum(range(10**7))"))
    burner = ["sh", "-c", "i=0; while [ $i -lt 300000 ]; do i=$((i + 1)); done"]
    assert "no names" not in record_script(f"os.execvp('sh', {burner})")
    assert "no names" not in record_script(f"os.spawnvp(os.P_WAIT, 'sh', {burner})")


@pytest.mark.slow
def test_precompiled_dotnet_code_is_named(tmp_path: Path) -> None:
    output = tmp_path / "a.data"
    command = program(".NET").command
    if b"NETCore.App 10." in run("dotnet", "--list-runtimes").stdout:
        pytest.skip("the jitdumps of .NET 10 lack all methods")
    done = record_to(output, "--runtimes", "-F", 5000, "--", *command, ROUNDS)
    remove_names(int(done.stdout))
    stacks = "\n".join(folded(output))
    assert "[PreJIT]" in stacks and ".dll]" not in stacks
