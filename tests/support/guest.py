"""Boots Debian's kernel under QEMU with pconv inside, for what a test may not do to its host.

Packages and cross builds are kept in $PCONV_GUESTS, or else in `guests` beside the tested pconv.
"""

import contextlib
import fcntl
import json
import os
import platform
import re
import shutil
import subprocess
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from cross import LIBRARIES, Target
from harness import PCONV, ROOT, folded, is_sanitized, json_lines, need_tool, run

SCRIPTS = ROOT / "tests" / "guest"
CACHE = Path(os.environ.get("PCONV_GUESTS", PCONV.parent / "guests")).resolve()
PACKAGES = ["busybox-static", *LIBRARIES]
PATIENCE = 1800  # seconds; emulation on a busy machine is slow


@dataclass(frozen=True)
class Machine(Target):
    qemu_flags: str
    console: str
    more_packages: tuple[str, ...] = ()


AMD64 = Machine(
    CACHE / "amd64", "amd64", "x86_64", "little", "-cpu max -smp 4", "ttyS0",
    ("coreutils", "dash", "systemd", "util-linux"),
)  # fmt: skip
ARM64 = Machine(
    CACHE / "arm64", "arm64", "aarch64", "little", "-M virt -cpu cortex-a57 -smp 2", "ttyAMA0"
)
S390X = Machine(CACHE / "s390x", "s390x", "s390x", "big", "-smp 2", "ttysclp0")


@dataclass
class Results:
    root: Path
    out: Path

    def status(self, step: str) -> int:
        return int((self.out / f"{step}.status").read_text())

    def messages(self, step: str, status: int = 0) -> str:
        text = (self.out / f"{step}.err").read_text()
        assert self.status(step) == status, text
        return text

    def output(self, step: str) -> str:
        self.messages(step)
        return (self.out / f"{step}.out").read_text()

    def counts(self, step: str) -> list[Any]:
        return [json.loads(line) for line in self.output(step).splitlines()]

    def recording(self, step: str) -> Path:
        self.messages(step)
        return self.out / f"{step}.data"

    def samples(self, step: str) -> list[Any]:
        return json_lines("to-json", "--lines", "--symfs", self.root, self.recording(step))

    def stacks(self, step: str, *options: object) -> dict[str, int]:
        return folded("--symfs", self.root, "--weight", "samples", *options, self.recording(step))


def unpack_kernel(package: Path, into: Path) -> None:
    """Only the image and the drivers of the disk that carries the results out."""
    into.mkdir()
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as deb:
        wanted = ["--wildcards", "*/vmlinuz-*", "*/virtio*.ko*"]
        run("tar", "-xC", into, "--transform=s,.*/,,", *wanted, stdin=deb.stdout, timeout=PATIENCE)
    next(into.glob("vmlinuz-*")).rename(into / "vmlinuz")


@contextlib.contextmanager
def locked(machine: Machine) -> Iterator[None]:
    """Files of tests run side by side, and may want the same machine."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with machine.home.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def fetch(machine: Machine) -> None:
    """The libraries with all that they depend on, and the kernel."""
    packages = [*PACKAGES, *machine.more_packages]
    if machine.has(packages):
        return
    with machine.fetching(packages) as apt:
        kernels = apt.run("apt-cache", "depends", f"linux-image-{machine.debian}")
        apt.run("apt-get", "download", re.findall(r"linux-image-\d\S+", kernels)[0])
        unpack_kernel(next(apt.state.glob("linux-image*.deb")), machine.home / "kernel")


def build_pconv(machine: Machine) -> Path:
    if machine.cpu == platform.machine() and not is_sanitized():
        return PCONV
    build, cross_file = machine.home / "build", machine.write_cross_file()
    options = ["-Dwerror=true", "-Dtests=disabled", "-Ddebuginfod=disabled"]
    options += ["-Doptimization=1", "-Ddebug=false"]  # builds sooner
    # Configuring again also finds the source files that have come since.
    again = ["--reconfigure"] if (build / "build.ninja").exists() else []
    for command in (
        ["meson", "setup", *again, "--cross-file", cross_file, *options, build, ROOT],
        ["ninja", "-C", build, f"-j{len(os.sched_getaffinity(0))}", "pconv"],
    ):
        done = run(*command, status=None, stderr=subprocess.STDOUT, timeout=PATIENCE)
        assert done.returncode == 0, done.stdout.decode()[-4000:]
    return build / "pconv"


def install_program(machine: Machine, program: Path, root: Path, folder: str = "bin") -> None:
    """Copy it into the guest's root with the libraries that it needs."""
    (root / folder).mkdir(parents=True, exist_ok=True)
    shutil.copy(program, root / folder)
    dynamic = run("readelf", "--dynamic", program).stdout.decode()
    for name in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
        install_library(machine, name, root)


def install_library(machine: Machine, name: str, root: Path) -> None:
    if not (root / "lib" / name).exists():
        folders = [*machine.library_folders, machine.library_folders[-1] / "systemd"]
        found = [folder / name for folder in folders if (folder / name).exists()]
        install_program(machine, found[0], root, "lib")


def make_root(machine: Machine, root: Path) -> None:
    """Fill `root` with busybox, pconv and the scripts; skip the test if a tool is missing."""
    need_tool("apt-get", "cpio", "meson", f"qemu-system-{machine.cpu}", machine.compiler)
    if "ID=debian" not in Path("/etc/os-release").read_text().split():
        pytest.skip("the guests are made of Debian's packages, and this is not Debian")
    with locked(machine):
        fetch(machine)
        program = build_pconv(machine)
    shutil.copytree(SCRIPTS, root, dirs_exist_ok=True)
    shutil.copytree(machine.home / "kernel", root / "modules", ignore=lambda *_: ["vmlinuz"])
    install_program(machine, next(machine.sysroot.glob("**/bin/busybox")), root)
    install_program(machine, program, root)
    install_library(machine, "libarchive.so.13", root)  # pconv loads it on demand
    (root / "lib64").symlink_to("lib")


def add_systemd(machine: Machine, root: Path) -> None:
    """Have the guest run its script under systemd, with Debian's tools where busybox's differ."""
    for name in "dash", "setpriv", "sort", "systemctl", "systemd-sysusers", "tail":
        install_program(machine, next(machine.sysroot.glob(f"**/bin/{name}")), root)
    (root / "bin" / "sh").symlink_to("dash")
    install_program(machine, next(machine.sysroot.glob("**/lib/systemd/systemd")), root,
                    "lib/systemd")
    units = root / "etc" / "systemd" / "system"
    units.mkdir(parents=True)
    shutil.copy(SCRIPTS / "checks.service", units)
    for name in "basic", "multi-user", "shutdown", "sysinit":
        (units / f"{name}.target").write_text("[Unit]\nDefaultDependencies=no\n")


def boot(machine: Machine, root: Path, script: str) -> Results:
    """Run a script of tests/guest in the guest, and unpack what it left in /out beside `root`."""
    results = root.parent / "out"
    results.mkdir()
    initrd, disk = results / "initrd", results / "disk"
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    with initrd.open("wb") as archive:
        run("cpio", "-o", "-Hnewc", "-R0:0", input=names.encode(), stdout=archive, cwd=root)
    with disk.open("wb") as image:
        image.truncate(512 << 20)
    console = run(
        f"qemu-system-{machine.cpu}", *machine.qemu_flags.split(),
        *"-accel tcg -m 1G -nic none -nographic -no-reboot".split(),
        "-kernel", machine.home / "kernel" / "vmlinuz", "-initrd", initrd,
        "-append", f"console={machine.console} quiet panic=-1 checks={script}",
        "-drive", f"file={disk},format=raw,if=virtio",
        timeout=PATIENCE,
    ).stdout.decode(errors="replace")  # fmt: skip
    with tarfile.open(disk) as tar:
        assert "./finished" in tar.getnames(), f"the guest did not finish:\n{console[-4000:]}"
    run("tar", "-xf", disk, "-C", results, "--no-same-owner")
    (results / "console").write_text(console)
    initrd.unlink()
    disk.unlink()
    return Results(root, results)
