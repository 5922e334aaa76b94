"""--user-callchains and --kernel-callchains, on page faults that the kernel takes in read()."""

from pathlib import Path

import pytest
from harness import (FRAME_POINTERS, compile_program, folded, json_lines, need_recording, need_tool,
                     pconv, run)
from recorder import ROOMY

PAGES = 50
SOURCE = r"""
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((noipa)) long fill(int fd, char *pages, long page)
{
    long total = 0;
    for (int i = 0; i < PAGES; i++)
        total += syscall(SYS_read, fd, pages + i * page, 1); /* read()'s frames vary by libc */
    return total;
}

__attribute__((noipa)) int nap(void)
{
    return !usleep(100000);
}

int main(int argc, char **argv)
{
    long page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(0, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, PAGES * page, MADV_NOHUGEPAGE);
    return fill(open(argv[0], O_RDONLY), pages, page) != PAGES || (argc > 1 && !nap());
}
"""
MODES = ["auto", "fp", "dwarf"]
FAULTS = ["-e", "page-faults", "-c", 1, *ROOMY]


@pytest.fixture(scope="module")
def reader(tmp_path_factory: pytest.TempPathFactory) -> Path:
    need_recording()
    if pconv("stat", "-e", "page-faults:k", "true", status=None).returncode:
        pytest.skip("this user may not sample the kernel")
    return compile_program(tmp_path_factory.mktemp("halves") / "reader", SOURCE, "-O1",
                           f"-DPAGES={PAGES}", *FRAME_POINTERS)


def in_kernel(frame: str) -> bool:
    return frame.endswith("_[k]")


def stacks_of(data: Path) -> list[tuple[list[str], int]]:
    stacks = folded("--kernel", "--no-inline", data)
    return [(stack.split(";")[1:], weight) for stack, weight in stacks.items()]


def expect_no_complaint(data: Path) -> None:
    messages = pconv("to-folded", data).stderr
    assert b"cut stack" not in messages and b"no callers" not in messages


@pytest.mark.parametrize("mode", MODES)
def test_user_frames_alone(tmp_path: Path, reader: Path, mode: str) -> None:
    data = tmp_path / "perf.data"
    pconv("record", "-o", data, *FAULTS, "--call-graph", mode, "--user-callchains", reader)
    reads = [(frames, n) for frames, n in stacks_of(data) if frames[-1] == "syscall"]
    assert PAGES <= sum(n for _, n in reads) <= PAGES + 2
    for frames, _ in reads:
        assert "main" in frames and "[truncated]" not in frames
        assert not any(map(in_kernel, frames))


@pytest.mark.parametrize("mode", MODES)
def test_kernel_frames_alone(tmp_path: Path, reader: Path, mode: str) -> None:
    data = tmp_path / "perf.data"
    done = pconv("record", "-o", data, *FAULTS, "--call-graph", mode, "--kernel-callchains", reader)
    assert b"warning" not in done.stderr
    expect_no_complaint(data)
    stacks = stacks_of(data)
    # A sample of user mode keeps its own address.
    assert all(len(frames) == 1 or all(map(in_kernel, frames)) for frames, _ in stacks)
    assert sum(n for frames, n in stacks if len(frames) > 2) >= PAGES
    samples = json_lines("to-json", "--lines", data)
    assert data.stat().st_size < 200_000 + 1000 * len(samples), "stacks were copied"


@pytest.mark.parametrize("flag, bit", [("--user-callchains", b"exclude_callchain_kernel"),
                                       ("--kernel-callchains", b"exclude_callchain_user")])
def test_the_event_is_as_perfs(tmp_path: Path, reader: Path, flag: str, bit: bytes) -> None:
    need_tool("perf")
    pconv("record", "-o", tmp_path / "ours", "-g", flag, reader)
    run("perf", "record", "-N", "-o", tmp_path / "theirs", "-g", flag, reader)
    for name in "ours", "theirs":
        attr = run("perf", "evlist", "-v", "-i", tmp_path / name).stdout.splitlines()[0]
        assert bit in attr and attr.count(b"exclude_callchain") == 1


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("side", ["user", "kernel"])
def test_waits_keep_the_same_half(tmp_path: Path, reader: Path, mode: str, side: str) -> None:
    data = tmp_path / "perf.data"
    pconv("record", "-o", data, "--wall", *ROOMY, "--call-graph", mode, f"--{side}-callchains",
          reader, "nap")
    waits = [each for each in stacks_of(data) if each[0][-1] == "[blocked]"]
    frames = max(waits, key=lambda each: each[1] * ("[no stack]" not in each[0]))[0][:-1]
    assert {in_kernel(frame) for frame in frames} == {side == "kernel"}
    assert "[truncated]" not in frames and "[no stack]" not in frames
    assert side == "kernel" or mode == "fp" or "nap" in frames


def test_flags_that_leave_no_frame(tmp_path: Path) -> None:
    need_recording()
    done = pconv("record", "--user-callchains", "--kernel-callchains", "true", status=125,
                 cwd=tmp_path)
    assert b"leave no frame" in done.stderr
    done = pconv("record", "--all-user", "--kernel-callchains", "true", cwd=tmp_path)
    assert b"will hold no callers" in done.stderr
