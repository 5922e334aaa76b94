"""Builds the programs in tests/programs/go, with the system's Go or with the newest."""

import os
import shutil
from pathlib import Path

import pytest
from harness import ROOT, need_tool, run

SOURCES = ROOT / "tests" / "programs" / "go"
STRIP = "-ldflags=-s -w"

# The newest has to compile its own runtime first.
NEWEST = pytest.param("newest", marks=[pytest.mark.slow, pytest.mark.no_tsan])
TOOLCHAINS = ["system", NEWEST]


def go_command(toolchain: str) -> str:
    if toolchain == "system":
        need_tool("go")
        return "go"
    found = shutil.which(os.environ.get("PCONV_NEWEST_GO", ""))
    if not found:
        pytest.skip("PCONV_NEWEST_GO does not name a go command; .ci/run installs conda-forge's")
    return found


def build_go(toolchain: str, package: str, output: Path, *flags: str, **variables: str) -> Path:
    """C is left out unless the package or `variables` ask for it."""
    environment = {"CGO_ENABLED": "1" if package == "./mixed" else "0", "CC": "gcc",
                   "GOFLAGS": "-buildvcs=false", "GOTOOLCHAIN": "local", "GOPROXY": "off"}
    environment |= variables
    if environment["CGO_ENABLED"] == "1":
        need_tool(environment["CC"])
    run(go_command(toolchain), "build", "-o", output, *flags, package, cwd=SOURCES,
        env=os.environ | environment, timeout=900)
    return output
