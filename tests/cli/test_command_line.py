"""What all commands share: help, wrong usage, failing input and output, signals, progress."""

import os
import pty
import resource
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest

import perfdata as pd
from harness import PCONV, is_sanitized, pconv

CONVERTERS = ["to-folded", "to-json", "to-pprof", "to-html", "to-firefox", "info", "report"]
COMMANDS = [*CONVERTERS, "annotate", "diff", "record", "stat", "list", "check", "repair", "pack"]


def some_samples() -> pd.Recording:
    data = pd.Recording()
    for pid in range(300):
        data.sample(pid=pid)
    return data


@pytest.fixture
def recording(tmp_path: Path) -> Path:
    return some_samples().write(tmp_path / "perf.data")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_an_example(command: str) -> None:
    text = pconv(command, "--help").stdout.decode()
    assert f"pconv {command}" in text.split("Examples:")[1]
    assert text == pconv("help", command).stdout.decode()
    assert f"\n  {command} " in pconv("--help").stdout.decode()


@pytest.mark.parametrize(
    "line, message",
    [
        ("", "name a command"),
        ("to-fodled", "did you mean 'to-folded'?"),
        ("folded", "did you mean 'to-folded'?"),
        ("--verison", "did you mean '--version'?"),
        ("to-json --line", "did you mean --lines?"),
        ("to-folded --salvge", "did you mean --salvage?"),
        ("to-folded -salvage", "did you mean --salvage?"),
        ("to-folded -Z", "unknown flag -Z"),
        ("to-folded -o", "needs a value"),
        ("to-folded --pid=7", "takes no value"),
        ("to-folded --weight time", "period or samples"),
        ("to-folded --jobs 0", "from 1 to"),
        ("to-folded --pids 3-1", "numbers and ranges"),
        ("to-folded --time 5", "--time takes"),
        ("to-folded --time 5,4", "ends before it starts"),
        ("to-folded --label x", "KEY=VALUE"),
        ("to-folded --normalize", "needs --base"),
        ("to-html --base a --base b", "not both 'a' and 'b'"),
        ("to-pprof -e cycles -e instructions", "takes one NAME"),
        ("to-folded --time +.,", "--time takes"),
        ("to-folded --time +.5,+.25", "ends before it starts"),
        ("to-folded - -", "only once"),
        ("to-folded - --base -", "only once"),
        ("to-json --records --pids 1", "takes no filters"),
        ("repair a b -o c", "one recording"),
        ("pack a b -o c", "one recording"),
        ("to-folded --pid 1", "did you mean --pids 1?"),
        ("to-folded --tid 7,8 a.data", "did you mean --tids 7,8?"),
        ("to-folded --pid=7", "use --pids LIST"),
        ("to-folded --focus (", "is no regular expression"),
        ("to-folded --hide=", "this one is empty"),
        ("to-folded --min-share 101", "from 0 to 100"),
        ("to-folded --min-share 0,5", "such as 0.5"),
        ("to-json --records --short-names", "takes no filters"),
        ("to-json --min-share 1 -", "can be read only once"),
        ("report --tree --callers main", "different views"),
        ("report --by line --tree", "different views"),
        ("report --by file", "--by takes function"),
        ("report --sort dso", "did you mean --by module?"),
        ("report --by symbol", "did you mean --by function?"),
        ("script", "pconv to-json --lines"),
        ("top", "pconv report"),
        ("archive", "pconv pack"),
        ("inject --jit", "no such step is needed"),
        ("report --stdio", "leave it out"),
        ("report --children", "use --sort total"),
        ("report -g", "use --tree"),
        ("report --percent-limit 1", "use --min-share"),
        ("to-json --pid 7", "use --pids"),
    ],
)
def test_wrong_usage(line: str, message: str) -> None:
    done = pconv(*line.split(), status=2)
    assert message in done.stderr.decode() and not done.stdout


def test_a_file_may_be_named_like_a_pid(recording: Path) -> None:
    expected = pconv("to-folded", "--pid", recording).stdout
    recording.rename(recording.with_name("70"))
    assert pconv("to-folded", "--pid", "70", cwd=recording.parent).stdout == expected


@pytest.mark.parametrize("line, message", [("record -b true", "record with perf"),
                                           ("stat --timeout 9 true", "use --duration")])
def test_perfs_flags_for_running_a_program(line: str, message: str) -> None:
    assert message in pconv(*line.split(), status=125).stderr.decode()


def test_ways_to_name_the_input(recording: Path) -> None:
    expected = pconv("to-folded", recording).stdout
    assert expected.count(b"\n") == 300
    assert pconv("to-folded", cwd=recording.parent).stdout == expected
    assert pconv("to-folded", "-qi", recording).stdout == expected
    assert pconv("to-folded", f"--input={recording}", "-o-").stdout == expected
    assert pconv("to-folded", "--", "-", input=recording.read_bytes()).stdout == expected


@pytest.mark.parametrize("command", CONVERTERS)
def test_a_bad_input_leaves_the_output_file_alone(recording: Path, command: str) -> None:
    whole, output = recording.read_bytes(), recording.with_name("output")
    output.write_text("earlier")
    cases = [(b"", (3, 4), "empty"), (b"some text, not a recording", (3,), "not"),
             (whole[: len(whole) // 2], (4,), "--salvage"), (None, (1,), "No such file")]
    for contents, statuses, cause in cases:
        if contents is None:
            recording.unlink()
        else:
            recording.write_bytes(contents)
        done = pconv(command, recording, "-o", output, status=None)
        assert done.returncode in statuses
        assert cause in done.stderr.decode() and str(recording) in done.stderr.decode()
        assert output.read_text() == "earlier"
    assert os.listdir(output.parent) == ["output"]


@pytest.mark.parametrize("command", CONVERTERS)
def test_a_full_disk_is_named(recording: Path, command: str) -> None:
    with open("/dev/full", "wb") as full:
        assert b"No space left" in pconv(command, recording, stdout=full, status=1).stderr

    def limit_file_size() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    done = pconv(command, recording, "-o", recording.with_name("output"), status=1,
                 preexec_fn=limit_file_size)
    assert b"output: can't write: File too large" in done.stderr
    assert os.listdir(recording.parent) == ["perf.data"]


@pytest.mark.parametrize("command", CONVERTERS)
def test_a_closed_pipe_ends_quietly(recording: Path, command: str) -> None:
    reader, writer = os.pipe()
    os.close(reader)
    done = pconv(command, recording, stdout=writer, status=1)
    os.close(writer)
    assert done.stderr == b""


def test_a_fifo_or_link_is_written_through(recording: Path, tmp_path: Path) -> None:
    expected = pconv("to-folded", recording).stdout
    os.mkfifo(tmp_path / "fifo")
    reader = os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK)
    pconv("to-folded", recording, "-o", tmp_path / "fifo")
    assert os.read(reader, 1 << 16) == expected
    os.close(reader)
    assert stat.S_ISFIFO((tmp_path / "fifo").stat().st_mode)

    (tmp_path / "link").symlink_to("target")
    pconv("to-folded", recording, "-o", tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "target").read_bytes() == expected


def test_an_input_is_never_overwritten(recording: Path) -> None:
    assert b"is an input" in pconv("to-json", recording, "-o", recording, status=2).stderr
    with recording.open("rb") as source:
        pconv("to-json", "-", "-o", recording, stdin=source, status=2)


def test_progress_on_a_terminal_and_no_output_after_ctrl_c(tmp_path: Path) -> None:
    data = some_samples()
    stream, more = data.pipe(), b"".join(data.records) * 40
    terminal, seen_by_pconv = pty.openpty()
    os.set_blocking(terminal, False)
    command = [PCONV, "to-json", "-", "-o", tmp_path / "output"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=seen_by_pconv, bufsize=0) as child:
        assert child.stdin
        child.stdin.write(stream)
        shown, deadline = b"", time.monotonic() + 60
        while b"pconv: reading" not in shown and time.monotonic() < deadline:
            child.stdin.write(more)
            time.sleep(0.1)
            try:
                shown += os.read(terminal, 4096)
            except BlockingIOError:
                pass
        child.send_signal(signal.SIGINT)
        assert child.wait(60) == -signal.SIGINT
    os.close(terminal)
    os.close(seen_by_pconv)
    assert b"pconv: reading" in shown
    assert os.listdir(tmp_path) == []


def test_text_from_a_recording_cannot_drive_the_terminal(tmp_path: Path) -> None:
    data = pd.Recording()
    data.event("\x1b[2Jevent")
    data.string_feature(pd.HOSTNAME, "\x1b[2Jhost")
    data.comm(1, "\x1b[2Jcomm")
    data.mmap2(1, 0x1000, 0x1000, "/\x1b[2Jpath")
    data.sample()
    data.sample(event=data.event("other"))
    for command in "to-folded", "info":
        done = pconv(command, data.write(tmp_path / "perf.data"))
        assert b"[2Jpath" in done.stdout and b"\x1b" not in done.stdout + done.stderr


@pytest.mark.parametrize("command", ["to-folded", "to-json", "to-json --records", "info",
                                     "info --json", "check"])
def test_no_text_turns_the_direction_of_writing(tmp_path: Path, command: str) -> None:
    marks = "".join(map(chr, [0x61C, 0x200E, 0x200F, *range(0x202A, 0x202F),
                              *range(0x2066, 0x206A)]))
    data = pd.Recording()
    data.event(f"event{marks}")
    data.string_feature(pd.HOSTNAME, f"host{marks}")
    data.comm(1, "comm\u202e")
    data.mmap2(1, 0x1000, 0x1000, f"/\u05d0{marks}")
    data.sample()
    done = pconv(*command.split(), data.write(tmp_path / "a\u202e.data"))
    shown = (done.stdout + done.stderr).decode()
    assert not set(marks) & set(shown) and ("\u05d0" in shown or command == "check")


@pytest.mark.parametrize("command", ["pack", "repair"])
@pytest.mark.parametrize("replaces", [False, True])
def test_a_copy_of_a_recording_is_private(recording: Path, command: str, replaces: bool) -> None:
    copy, text = recording.with_name("copy"), recording.with_name("text")
    if replaces:
        copy.touch(0o644)
    pconv(command, recording, "-o", copy, umask=0o022)
    pconv("to-folded", recording, "-o", text, umask=0o022)
    assert (stat.S_IMODE(copy.stat().st_mode), stat.S_IMODE(text.stat().st_mode)) == (0o600, 0o644)


@pytest.mark.parametrize("flag", ["--kallsyms", "--vmlinux"])
def test_a_missing_kernel_file_is_refused_even_if_unneeded(recording: Path, flag: str) -> None:
    assert b"absent" in pconv("to-folded", flag, "absent", recording, status=1).stderr


def test_many_jobs_fit_under_a_memory_cap(recording: Path) -> None:
    if is_sanitized():
        pytest.skip("a sanitizer can't start under a cap on address space")

    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))

    done = pconv("to-folded", "--jobs", 64, *[recording] * 64, preexec_fn=cap)
    assert done.stdout.count(b" 64\n") == 300


@pytest.mark.parametrize("relay", ["cat", "splice"])
def test_large_output_survives_a_slow_pipe(tmp_path: Path, relay: str) -> None:
    """A reader that splices keeps pconv's very pages, long after pconv has written more."""
    data = pd.Recording()
    data.event(sample_type=pd.DEFAULT | pd.CALLCHAIN)
    for index in range(4000):
        data.sample(callchain=range(index << 12, (index << 12) + 100))
    path = data.write(tmp_path / "perf.data")
    pconv("to-json", path, "-o", tmp_path / "expected")
    expected = (tmp_path / "expected").read_bytes()

    kept, keeper = os.pipe()
    command = [PCONV, "to-json", "-q", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as child:
        assert child.stdout
        start = b""
        while len(start) < 2 << 20:
            start += child.stdout.read(1 << 16)
        held = os.splice(child.stdout.fileno(), keeper, 4096) if relay == "splice" else 0
        rest = child.stdout.read()
    os.close(keeper)
    assert len(expected) > 7 << 20 and start + os.read(kept, held) + rest == expected
    os.close(kept)
