"""Builds tests/programs/runtimes, where main calls outer, which calls inner, in each language."""

import contextlib
import functools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import ROOT, need_tool, run
from recorder import open_folder, wait_until

SOURCES = ROOT / "tests" / "programs" / "runtimes"
VARIABLES = ["PYTHONPERFSUPPORT", "NODE_OPTIONS", "JAVA_TOOL_OPTIONS", "DOTNET_PerfMapEnabled",
             "ERL_FLAGS"]
PLAIN = {name: value for name, value in os.environ.items() if name not in VARIABLES}


class Program(NamedTuple):
    command: list[object]  # takes a number of rounds, each a fraction of a millisecond
    inner: str  # a part of that function's name
    caller: str  # a part of a name that is always above it


def find_python(*versions: str) -> Path:
    """A version manager's stand-in may come first in PATH, and not work."""
    for version in versions:
        for folder in os.get_exec_path():
            if path := shutil.which(f"python{version}", path=folder):
                done = run(path, "-c", "import sys; print(sys.executable)", status=None)
                if not done.returncode:
                    return Path(done.stdout.decode().strip())
    pytest.skip(f"Python {' or '.join(versions)} is not installed")


def build_csharp(folder: Path) -> Path:
    """With the compiler alone, because `dotnet build` is slow and uses the network."""
    home = Path(shutil.which("dotnet") or "").resolve().parent
    compilers = sorted(home.glob("sdk/*/Roslyn/bincore/csc.dll"))
    if not compilers:
        pytest.skip("the .NET SDK is not installed")
    library = sorted(home.glob("shared/Microsoft.NETCore.App/*"))[-1]
    parts = "Private.CoreLib", "Runtime", "Console"
    run("dotnet", compilers[-1], "-optimize", f"-out:{folder}/Busy.dll", SOURCES / "Busy.cs",
        *[f"-r:{library}/System.{part}.dll" for part in parts], env=PLAIN)
    (folder / "Busy.runtimeconfig.json").write_text(
        '{"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", '
        f'"version": "{library.name}"}}}}}}')
    return folder / "Busy.dll"


@functools.cache
def program(runtime: str) -> Program:
    folder = Path(open_folder().name)
    if runtime == "Python":
        return Program([find_python("3.12"), SOURCES / "busy.py"], "py::inner:", "py::main:")
    if runtime == "Node.js":
        need_tool("node")
        script = shutil.copy(SOURCES / "busy.js", folder)  # out of reach of package.json
        return Program(["node", "--no-turbo-inlining", script], "inner ", "main ")
    if runtime == "Java":
        need_tool("java", "javac")
        run("javac", "-d", folder, SOURCES / "Busy.java", env=PLAIN)
        return Program(["java", "-XX:-Inline", "-cp", folder, "Busy"], "Busy.inner(", "JavaMain")
    if runtime == ".NET":
        need_tool("dotnet")
        # Once Outer is optimized it has no frame, which hides Main.
        return Program(["dotnet", build_csharp(folder)], "Busy::Inner(", "coreclr_execute")
    need_tool("erl", "erlc")
    if run("erl", "+JPperf", "false", "-noshell", "-s", "erlang", "halt", status=None).returncode:
        pytest.skip("this Erlang has no JIT compiler")
    run("erlc", "-o", folder, SOURCES / "busy.erl", env=PLAIN)
    return Program(["erl", "-noshell", "-pa", folder, "-run", "busy", "main"],
                   "busy:inner/2", "busy:main/1")


def wait_for_work(pid: int, ticks: int = 30) -> None:
    """Until it has run for that many more hundredths of a second."""
    def used() -> int:
        return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11])

    end = used() + ticks
    wait_until(lambda: used() > end)


def remove_names(pid: int) -> None:
    for name in f"perf-{pid}.map", f"perfinfo-{pid}.map", f"jit-{pid}.dump":
        Path("/tmp", name).unlink(missing_ok=True)


@contextlib.contextmanager
def removing_names(pid: int) -> Iterator[None]:
    try:
        yield
    finally:
        remove_names(pid)
