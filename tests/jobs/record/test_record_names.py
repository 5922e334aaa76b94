"""A recording keeps the names of its sampled code."""

import os
import re
import select
import shutil
import signal
from collections.abc import Callable
from pathlib import Path

import pytest

from harness import (
    FRAME_POINTERS, PCONV, compile_program, folded, has_feature, json_lines, need_feature,
    need_recording, need_tool, parse_folded, pconv, run,
)
from recorder import ROOMY, record, records, running, target, wait_until

PROGRAM = """#include <time.h>
static volatile long sink;
static inline __attribute__((always_inline)) void inlined(void)
{ for (int i = 0; i < 300000; i++) sink++; }
__attribute__((noipa)) void NAME(void) { while (clock() < CLOCKS_PER_SEC / 10) inlined(); }
__attribute__((noipa)) void never_sampled(void) { sink = 1; }
int main(int count, char **words) { if (count > 1) never_sampled(); NAME(); return !words; }
"""
USER = ["-e", "cpu-clock:u"]


def build(folder: Path, name: str, *flags: str) -> Path:
    return compile_program(folder / "app", PROGRAM, "-O2", f"-DNAME={name}", *FRAME_POINTERS,
                           *flags)


def leaves(stacks: dict[str, int]) -> set[str]:
    return {stack.rpartition(";")[2] for stack in stacks}


def stream(output: Path, *arguments: object) -> None:
    need_recording()
    output.write_bytes(pconv("record", "-o", "-", *arguments).stdout)


@pytest.mark.parametrize("options, build_id", [
    ("", "sha1"), ("", "none"), ("-z", "sha1"), ("-g", "sha1"), ("--call-graph none", "sha1"),
    ("pipe", "sha1"), ("pipe -z", "none"),
])
def test_a_rebuild_changes_nothing(tmp_path: Path, options: str, build_id: str) -> None:
    app, path = build(tmp_path, "before", "-g", f"-Wl,--build-id={build_id}"), tmp_path / "a.data"
    words = [word for word in options.split() if word != "pipe"]
    (stream if "pipe" in options else record)(path, *USER, *words, "--", app)
    commands = [["to-folded"], ["to-json"], ["to-pprof", "-o", "-"]]
    first = [pconv(*command, path).stdout for command in commands]
    assert re.search(b";before;inlined " if has_feature("libdw") else b";before ", first[0])

    build(tmp_path, "after", "-g", f"-Wl,--build-id={build_id}")
    for elsewhere in [], ["--symfs", tmp_path / "nothing"]:
        (tmp_path / "nothing").mkdir(exist_ok=True)
        done = [pconv(*command, *elsewhere, path) for command in commands]
        assert [each.stdout for each in done] == first
        assert str(app).encode() not in done[0].stderr


def test_files_and_lines_are_kept(tmp_path: Path) -> None:
    need_feature("libdw")
    app = build(tmp_path, "work", "-g")
    record(tmp_path / "perf.data", *USER, "--", app)
    app.unlink()
    text = pconv("to-json", "--lines", tmp_path / "perf.data").stdout.decode()
    assert re.search(r'"inlined".{0,200}app\.c\W{1,12}(line\W+)?4\b', text)


def test_a_dwo_file_that_comes_later_adds_inlined_frames(tmp_path: Path) -> None:
    need_feature("libdw")
    app, path = build(tmp_path, "work", "-g", "-gsplit-dwarf"), tmp_path / "perf.data"
    [dwo] = tmp_path.glob("*.dwo")
    away = dwo.rename(tmp_path / "away")
    record(path, *USER, "--", app)
    done = pconv("to-folded", path)
    assert b"put its .dwo files" in done.stderr and "work" in leaves(parse_folded(done.stdout))
    away.rename(dwo)
    assert "inlined" in leaves(folded(path))


def test_nothing_is_stored_of_code_that_was_not_sampled(tmp_path: Path) -> None:
    stream(tmp_path / "perf.data", *USER, "--", build(tmp_path, "sampled_work"))
    contents = (tmp_path / "perf.data").read_bytes()
    assert b"sampled_work" in contents and b"never_sampled" not in contents


def test_names_precede_their_samples_in_a_stream(tmp_path: Path) -> None:
    app = build(tmp_path, "work")
    stream(tmp_path / "perf.data", *USER, "--", app)
    app.unlink()
    samples = json_lines("to-json", "--lines", "-", input=(tmp_path / "perf.data").read_bytes())
    own = [frame for sample in samples for frame in sample["callchain"]
           if frame.get("dso") == "app"]
    assert sum(frame.get("symbol") in ("work", "main") for frame in own) > len(samples)
    assert any("names" in line for line in records(tmp_path / "perf.data"))


@pytest.mark.parametrize("options", [["--no-names"], ["--call-graph", "dwarf"]])
def test_names_can_be_left_out(tmp_path: Path, options: list[str]) -> None:
    app = build(tmp_path, "work")
    record(tmp_path / "perf.data", *USER, *options, "--", app)
    assert "work" in leaves(folded(tmp_path / "perf.data"))
    app.unlink()
    assert "work" not in leaves(folded(tmp_path / "perf.data"))
    assert b"pconv names" not in (tmp_path / "perf.data").read_bytes()


def test_a_file_that_tells_more_is_used(tmp_path: Path) -> None:
    need_tool("strip")
    app = build(tmp_path, "work", "-Wl,--build-id")
    (tmp_path / "kept").mkdir()
    shutil.copy(app, tmp_path / "kept")
    run("strip", app)
    record(tmp_path / "perf.data", *USER, "--", app)
    assert "[app]" in leaves(folded(tmp_path / "perf.data"))
    assert "work" in leaves(folded("--symfs", tmp_path / "kept", tmp_path / "perf.data"))


def test_the_kernels_names_need_no_kallsyms(tmp_path: Path) -> None:
    need_tool("strace")
    path = tmp_path / "perf.data"
    record(path, *ROOMY, "--", target(), "faults", 40000)
    with open("/proc/kallsyms") as symbols:
        if not int(symbols.readline().split()[0], 16) + int(symbols.readlines()[-1].split()[0], 16):
            pytest.skip("the kernel hides its addresses")
    if ":u" in json_lines("to-json", "--lines", path)[0]["event"]:
        pytest.skip("the kernel can't be sampled here")
    done = run("strace", "-f", "-e", "trace=openat", "-o", tmp_path / "calls", PCONV, "to-folded",
               path, env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"})
    assert re.search(rb";touch;.*handle_mm_fault", done.stdout)
    assert "kallsyms" not in (tmp_path / "calls").read_text()


@pytest.mark.parametrize("write", [record, stream])
def test_perf_opens_it_without_a_word(tmp_path: Path, write: Callable[..., object]) -> None:
    need_tool("perf")
    write(tmp_path / "perf.data", *USER, "--", build(tmp_path, "work", "-g"))
    done = run("perf", "script", "-F", "ip,sym", "-i", tmp_path / "perf.data")
    assert b" work\n" in done.stdout and not done.stderr


def test_each_changed_byte_of_the_names_is_noticed(tmp_path: Path) -> None:
    path = tmp_path / "perf.data"
    record(path, *USER, "--", build(tmp_path, "work"))
    contents = path.read_bytes()
    start = contents.rindex(b"pconv names")
    for at in start, start + 13, start + 17, start + 30, len(contents) - 1:
        path.write_bytes(contents[:at] + bytes([contents[at] ^ 1]) + contents[at + 1 :])
        assert pconv("check", path, status=None).returncode in (3, 4)
        assert "work" in leaves(folded("--salvage", path, status=None))


def test_a_killed_stream_has_the_names_so_far(tmp_path: Path) -> None:
    app = Path(shutil.copy(target(), tmp_path))
    path = tmp_path / "perf.data"
    with path.open("wb") as output, running("cat", stdout=output) as copier, \
            running(PCONV, "record", "-o", "-", *USER, "--", app, "spin", 60000,
                    stdout=copier.stdin) as recorder:
        wait_until(lambda: b"alpha" in path.read_bytes())
        size = path.stat().st_size
        wait_until(lambda: path.stat().st_size > size)
        recorder.kill()
    app.unlink()
    assert "leaf" in leaves(folded("--salvage", path, status=None))


def test_ctrl_c_finishes_the_file_without_the_rest(tmp_path: Path) -> None:
    """A preloaded library makes the reading of DWARF last for ever."""
    need_recording()
    slow = compile_program(tmp_path / "slow.so", r"""
        #include <unistd.h>
        void *dwarf_begin_elf(void *elf, int command, void *group) { for (;;) pause(); }
        """, "-shared", "-fPIC")
    need_feature("libdw")
    app, path = build(tmp_path, "work", "-g"), tmp_path / "perf.data"
    environment = os.environ | {"LD_PRELOAD": str(slow), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    with running(PCONV, "record", "-o", path, *USER, "--", app, env=environment) as recorder:
        said = b""
        while b"Ctrl-C finishes the file without the rest" not in said:
            assert select.select([recorder.stderr], [], [], 60)[0]
            piece = recorder.stderr.read(4096)
            assert piece, said
            said += piece
        recorder.send_signal(signal.SIGINT)
        said = recorder.communicate(timeout=60)[1]
    assert recorder.returncode == 0 and b"stopped storing names" in said
    assert any(";work" in stack for stack in parse_folded(pconv("to-folded", path).stdout))
