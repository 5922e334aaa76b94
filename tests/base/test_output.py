"""Large output into a pipe: its pages never change afterwards, and a full pipe is waited for."""
import fcntl
import os
import select
import subprocess
import time
from pathlib import Path

import pytest

import perfdata as pd
from harness import PCONV, pconv

PIPE_SIZE = 1 << 20


def splice_onward(source: int) -> bytes:
    """Move the very pages to other pipes, and read them only when the writer has ended."""
    held: list[int] = []
    moved = 1
    while moved:
        read_end, write_end = os.pipe()
        held.append(read_end)
        fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, PIPE_SIZE)
        moved = os.splice(source, write_end, PIPE_SIZE)
        os.close(write_end)
    pieces = []
    for read_end in held:
        with open(read_end, "rb") as pipe:
            pieces.append(pipe.read())
    return b"".join(pieces)


@pytest.mark.parametrize("command", ["to-folded", "to-json"])
def test_a_reader_that_keeps_the_pages_gets_the_right_bytes(tmp_path: Path, command: str) -> None:
    data = pd.Recording()
    data.event(sample_type=pd.DEFAULT | pd.CALLCHAIN)
    for number in range(6000):
        data.sample(callchain=[pd.USER, *range(0x10000 + number, 0x10064 + number)])
    arguments = [command, *["--addrs"] * (command == "to-folded"), data.write(tmp_path / "in.data")]
    pconv(*arguments, "-o", tmp_path / "expected")
    expected = (tmp_path / "expected").read_bytes()
    assert len(expected) > 7 << 20  # the same addresses are given away several times

    with subprocess.Popen([PCONV, *arguments], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as process:
        assert process.stdout
        assert splice_onward(process.stdout.fileno()) == expected
    assert process.returncode == 0


@pytest.mark.parametrize("command, stream", [
    ("to-folded --addrs", "stdout"), ("to-json", "stdout"), ("repair -o -", "stdout"),
    ("to-folded", "stderr"),
])
def test_a_full_non_blocking_pipe_is_waited_for(tmp_path: Path, command: str, stream: str) -> None:
    data = pd.Recording()
    data.event(sample_type=pd.DEFAULT | pd.CALLCHAIN)
    for number in range(3000):
        data.sample(callchain=[pd.USER, *range(0x10000 + number, 0x10064 + number)])
    arguments = [*command.split(), data.write(tmp_path / "in.data")]
    expected = getattr(pconv(*arguments), stream)
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, False)
    filler = os.write(write_end, bytes(PIPE_SIZE))
    assert expected and not select.select([], [write_end], [], 0)[1]
    with (tmp_path / "other").open("wb") as other, subprocess.Popen(
            [PCONV, *arguments], **{"stdout": other, "stderr": other, stream: write_end}) as child:
        os.close(write_end)
        time.sleep(1)
        with open(read_end, "rb") as pipe:
            assert pipe.read()[filler:] == expected
    assert child.returncode == 0
