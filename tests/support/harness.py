"""Runs pconv, perf and compilers for the command-line tests."""

import functools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[2]
CORPUS = ROOT / "corpus"
PCONV = Path(os.environ.get("PCONV", ROOT / "build" / "pconv")).resolve()
FRAME_POINTERS = ["-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer"]
# perf's own rings hold 60 samples with a stack. Only root may always have larger ones.
PERF_ROOMY = [] if os.geteuid() else ["-m", "8M"]

Result = subprocess.CompletedProcess[bytes]


def run(*command: object, status: int | None = 0, timeout: float = 120, **options: Any) -> Result:
    """Run a command and expect `status`, or any status if it is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    done = subprocess.run([str(word) for word in command], timeout=timeout, **options)
    errors = (done.stderr or b"").decode(errors="replace")
    assert "Sanitizer" not in errors and "runtime error:" not in errors, errors
    assert status is None or done.returncode == status, f"exit {done.returncode}: {errors}"
    return done


def pconv(*arguments: object, **options: Any) -> Result:
    return run(PCONV, *arguments, **options)


def parse_folded(text: bytes) -> dict[str, int]:
    pairs = [line.rsplit(" ", 1) for line in text.decode().split("\n")[:-1]]
    stacks = {stack: int(weight) for stack, weight in pairs}
    assert len(stacks) == len(pairs), "a stack is repeated"
    return stacks


def folded(*arguments: object, **options: Any) -> dict[str, int]:
    return parse_folded(pconv("to-folded", *arguments, **options).stdout)


def json_lines(*arguments: object, **options: Any) -> list[Any]:
    return [json.loads(line) for line in pconv(*arguments, **options).stdout.splitlines()]


@functools.cache
def has_feature(name: str) -> bool:
    """Whether pconv was built with an optional library."""
    rows = [line.split() for line in pconv("--version").stdout.decode().splitlines()]
    return [name, "yes"] in [row[:2] for row in rows]


@functools.cache
def is_sanitized() -> bool:
    """Sanitizers reserve terabytes of addresses, so such a build can't run under a memory cap."""
    image = PCONV.read_bytes()
    return b"__asan_init" in image or b"__tsan_init" in image


def need_feature(*names: str) -> None:
    for name in names:
        if not has_feature(name):
            pytest.skip(f"pconv was built without {name}")


def need_tool(*names: str) -> None:
    for name in names:
        if not shutil.which(name):
            pytest.skip(f"{name} is not installed")


@functools.cache
def recording_refusal() -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        done = pconv("record", "-o", Path(folder) / "probe.data", "--", "true", status=None)
    message = done.stderr.decode()
    if done.returncode == 125 and "perf_event" in message:
        return message
    assert done.returncode == 0, message
    return None


def need_recording() -> None:
    if refusal := recording_refusal():
        pytest.skip(f"the kernel forbids recording here: {refusal}")


def perf_record(output: Path, *arguments: object, **options: Any) -> Path:
    """Record with perf, leaving the user's build-id cache alone."""
    need_tool("perf")
    need_recording()
    run("perf", "record", "--no-buildid-cache", "-o", output, *arguments, **options)
    return output


def compile_program(
    output: Path, source: str | Path, *flags: object, compiler: str = "gcc"
) -> Path:
    """Compile a file, or source text, which is C++ if the compiler's name says so."""
    need_tool(compiler)
    if isinstance(source, str):
        text, source = source, output.with_name(output.name + (".cc" if "++" in compiler else ".c"))
        source.write_text(text)
    run(compiler, "-o", output, source, *flags)
    return output
