"""Builds the workloads and records them. A file that exists is never made again, because
recordings name their binaries by path and build id."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from release import ROOT
from repeat import repeat

WORKLOADS = ROOT / "bench" / "workloads"

FP = ["-fno-omit-frame-pointer"]
if platform.machine() in ("x86_64", "aarch64"):
    FP.append("-mno-omit-leaf-frame-pointer")
NO_FP = ["-fomit-frame-pointer"]
CC = ["gcc", "-O2", "-g", "-pthread"]
CXX = ["g++", "-std=c++17", "-O2", "-g", "-pthread"]
PROGRAMS: dict[str, list[object]] = {
    "stacks-fp": [*CXX, *FP, WORKLOADS / "stacks.cpp"],
    "stacks-nofp": [*CXX, *NO_FP, WORKLOADS / "stacks.cpp"],
    "known-fp": [*CC, *FP, "-fno-builtin", WORKLOADS / "known.c"],
    "maze": [*CC, *FP, WORKLOADS / "maze.c"],
    "demo-fp": [*CC, *FP, ROOT / "corpus" / "programs" / "demo.c"],
    "demo-nofp": [*CC, *NO_FP, ROOT / "corpus" / "programs" / "demo.c"],
}
LARGE_UNITS = 48

# Only root can count on sampling the kernel, and on a ring that holds a burst of stack copies.
IS_ROOT = os.geteuid() == 0
PERF_ACCESS = [] if IS_ROOT else ["--user-callchains"]
DWARF = ["--call-graph", "dwarf", *(["-m", "1024"] if IS_ROOT else [])]


def call(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True, stdin=subprocess.DEVNULL)


def record(output: Path, *arguments: object) -> None:
    perf = ["perf", "record", "-e", "cpu-clock", "--no-buildid-cache", *PERF_ACCESS]
    call(*perf, "-o", output, *arguments)


def build_large_program(output: Path) -> None:
    """Link many copies of stacks.cpp, each in a namespace of its own, of which a third run.

    Compiling each would take a quarter of an hour, so one object file is copied with the
    namespace's name replaced by another of the same length."""
    names = [f"part{number:04}" for number in range(LARGE_UNITS)]
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        model = Path(scratch, "model.o")
        renames = ["-Dsvc=partNNNN", "-Dmain=run_partNNNN"]
        call(*CXX, *FP, *renames, "-c", WORKLOADS / "stacks.cpp", "-o", model)
        objects = [Path(scratch, f"{name}.o") for name in names]
        for name, path in zip(names, objects):
            path.write_bytes(model.read_bytes().replace(b"partNNNN", name.encode()))
        main = Path(scratch, "main.cpp")
        main.write_text(
            "".join(f"int run_{name}(int, char **);\n" for name in names)
            + "int main(int argc, char **argv) {\n"
            + "".join(f"run_{name}(argc, argv);\n" for name in names[::3])
            + "}\n"
        )
        call(*CXX, *FP, main, *objects, "-o", output)


def record_build(output: Path, compilations: int) -> None:
    """Each compilation is three processes: gcc, cc1 and as."""
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        Path(scratch, "unit.c").symlink_to(WORKLOADS / "unit.c")
        goals = " ".join(f"unit{number + 1}.o" for number in range(compilations))
        Path(scratch, "Makefile").write_text(
            f"all: {goals}\nunit%.o: unit.c\n\tgcc -O2 -DSEED=$* -c $< -o $@\n"
        )
        record(output, "-F", 7993, "-g", "--", "make", "-s", "-j2", "-C", scratch)


class Recordings:
    """A folder of programs and recordings, each made when first asked for."""

    def __init__(self, folder: Path, scale: float = 1) -> None:
        self.folder = folder.resolve()
        self.scale = scale

    def file(self, name: str, make: Callable[[Path], object]) -> Path:
        path = self.folder / name
        if not path.exists():
            print(f"making {path}", file=sys.stderr)
            self.folder.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(name + ".part")
            shutil.rmtree(partial, ignore_errors=True)
            partial.unlink(missing_ok=True)
            make(partial)
            partial.rename(path)
        return path

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def program(self, name: str) -> Path:
        if name == "large":
            return self.file(name, build_large_program)
        return self.file(name, lambda output: call(*PROGRAMS[name], "-o", output))

    def recording(self, name: str) -> Path:
        def of(program: str, length: object, *options: object) -> Callable[[Path], None]:
            return lambda output: record(output, *options, "--", self.program(program), length)

        recipes: dict[str, Callable[[Path], None]] = {
            "fp": of("stacks-fp", 17.5 * self.scale, "-F", 19997, "-g"),
            "zstd": of("stacks-fp", 17.5 * self.scale, "-F", 19997, "-g", "-z"),
            "dwarf": of("stacks-nofp", 10 * self.scale, "-F", 1999, *DWARF),
            "build": lambda output: record_build(output, self.scaled(100)),
            "long": lambda output: repeat(self.recording("fp"), output, 10),
            "distinct": of("maze", self.scaled(10000), "-F", 19997, "-g"),
            "large": of("large", 0.1, "-F", 3997, "-g"),
            "tiny": of("maze", 100, "-F", 999, "-g", "--all-user"),
        }
        return self.file(f"{name}.data", recipes[name])
