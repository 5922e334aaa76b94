"""Builds the last release from git, as a peer for the present build."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMMIT = "45f8e4a"


class NoRelease(Exception):
    """Says why the release can't be had."""


def build_release(folder: Path) -> Path:
    """The release's pconv, built under `folder` unless it is there already."""
    source = folder / f"release-{COMMIT}"
    program = source / "build" / "pconv"
    if program.exists():
        return program
    if not shutil.which("git"):
        raise NoRelease("git is not installed")
    archive = subprocess.run(["git", "-C", str(ROOT), "archive", COMMIT], capture_output=True)
    if archive.returncode:
        raise NoRelease(f"git has no commit {COMMIT} here")

    print(f"building the release in {source}", file=sys.stderr)
    shutil.rmtree(source, ignore_errors=True)
    source.mkdir(parents=True)
    subprocess.run(["tar", "-x", "-C", str(source)], input=archive.stdout, check=True)
    for command in "meson setup build -Dtests=disabled", "ninja --quiet -C build pconv":
        subprocess.run(command.split(), cwd=source, check=True, stdout=sys.stderr)
    return program
