"""Code whose mapping does not say what it is."""

from pathlib import Path

import pytest

from harness import PCONV, ROOT, compile_program, folded, need_recording, need_tool, pconv, run
from recorder import ROOMY, running, weight_under
from runtimes import PLAIN, removing_names, wait_for_work


def build(folder: Path, *flags: str) -> Path:
    need_recording()
    return compile_program(folder / "app", ROOT / "tests" / "programs" / "moved_text.c", "-O2",
                           "-fomit-frame-pointer", *flags)


def record_moving(program: Path, how: str, *options: str, name: str = "") -> dict[str, int]:
    output = program.with_name("perf.data")
    with running(PCONV, "record", "-o", output, *ROOMY, *options, "--", program, how,
                 cwd=program.parent) as recorder:
        assert recorder.stdout
        pid, address = recorder.stdout.readline().decode().split()
        with removing_names(int(pid)):
            if name:
                Path(f"/tmp/perf-{pid}.map").write_text(f"{address} 100 {name}\n")
            wait_for_work(int(pid), 100 if how == "late" else 30)
            _, errors = recorder.communicate(timeout=60)
    assert recorder.returncode == 0, errors
    return folded(output)


def share(stacks: dict[str, int], frames: str) -> float:
    return weight_under(stacks, frames) / sum(stacks.values())


@pytest.mark.parametrize("flags", ["-pie", "-no-pie", "-static", "-Wl,--build-id=none",
                                   "-Wl,-z,noseparate-code"])
def test_moved_text_keeps_its_names_and_rules(tmp_path: Path, flags: str) -> None:
    program = build(tmp_path, flags)
    stacks = record_moving(program, "protect")
    assert share(stacks, "main;work") > 0.8 and share(stacks, "[truncated]") < 0.1
    program.unlink()
    assert share(folded(tmp_path / "perf.data"), "main;work") > 0.8


def test_pages_that_are_filled_late(tmp_path: Path) -> None:
    assert share(record_moving(build(tmp_path), "late"), "main;work") > 0.5


def test_other_bytes_do_not_get_the_files_names(tmp_path: Path) -> None:
    stacks = record_moving(build(tmp_path), "change")
    assert not share(stacks, "work")
    assert sum(weight for stack, weight in stacks.items() if "[perf-" in stack)


def test_perf_and_later_unwinding_see_the_move(tmp_path: Path) -> None:
    assert share(record_moving(build(tmp_path), "protect", "--call-graph", "dwarf"),
                 "main;work") > 0.8
    need_tool("perf")
    names = run("perf", "script", "-G", "-F", "ip,sym", "-i", tmp_path / "perf.data").stdout
    assert names.count(b" work\n") > 0.8 * names.count(b"\n")


def test_text_that_was_moved_before_the_recording(tmp_path: Path) -> None:
    with running(build(tmp_path), "protect") as process:
        assert process.stdout and process.stdout.readline()
        pconv("record", "-o", tmp_path / "perf.data", "-p", process.pid, "--duration", "0.5")
    assert share(folded(tmp_path / "perf.data"), "main;work") > 0.8


def test_generated_code_in_a_private_mapping_of_a_file(tmp_path: Path) -> None:
    assert share(record_moving(build(tmp_path), "file", name="compiled"), "compiled") > 0.8


@pytest.mark.slow
def test_node_with_large_pages(tmp_path: Path) -> None:
    """It runs for seconds, so that even a slow recorder sees the move early."""
    need_tool("node")
    need_recording()
    output = tmp_path / "perf.data"
    pconv("record", "-o", output, *ROOMY, "--", "node", "--use-largepages=silent", "-e",
          "for (let i = 0; i < 4e6; i++) JSON.parse('[1.5, {\"a\": \"b\"}]')", env=PLAIN)
    stacks = folded(output)
    leaves = sum(weight for stack, weight in stacks.items() if stack.endswith(".map]"))
    assert leaves < 0.3 * sum(stacks.values())
