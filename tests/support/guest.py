"""Boots Debian's kernel under QEMU with pconv inside, for what a test may not do to its host.

Packages and cross builds are kept in $PCONV_GUESTS, or else in `guests` beside the tested pconv.
"""

import os
import platform
import re
import shutil
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from cross import LIBRARIES, Target
from harness import PCONV, ROOT, is_sanitized, need_tool, run

SCRIPTS = ROOT / "tests" / "guest"
CACHE = Path(os.environ.get("PCONV_GUESTS", PCONV.parent / "guests")).resolve()
PACKAGES = ["busybox-static", *LIBRARIES]
PATIENCE = 1800  # seconds; emulation on a busy machine is slow


@dataclass(frozen=True)
class Machine(Target):
    qemu_flags: str
    console: str


AMD64 = Machine(CACHE / "amd64", "amd64", "x86_64", "little", "-cpu max -smp 4", "ttyS0")
ARM64 = Machine(
    CACHE / "arm64", "arm64", "aarch64", "little", "-M virt -cpu cortex-a57 -smp 2", "ttyAMA0"
)
S390X = Machine(CACHE / "s390x", "s390x", "s390x", "big", "-smp 2", "ttysclp0")


def unpack_kernel(package: Path, into: Path) -> None:
    """Only the image and the drivers of the disk that carries the results out."""
    into.mkdir()
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as deb:
        wanted = ["--wildcards", "*/vmlinuz-*", "*/virtio*.ko*"]
        run("tar", "-xC", into, "--transform=s,.*/,,", *wanted, stdin=deb.stdout, timeout=PATIENCE)
    next(into.glob("vmlinuz-*")).rename(into / "vmlinuz")


def fetch(machine: Machine) -> None:
    """The libraries with all that they depend on, and the kernel."""
    if machine.has(PACKAGES):
        return
    with machine.fetching(PACKAGES) as apt:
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
        found = [path / name for path in machine.library_folders if (path / name).exists()]
        install_program(machine, found[0], root, "lib")


def make_root(machine: Machine, root: Path) -> None:
    """Fill `root` with busybox, pconv and the scripts; skip the test if a tool is missing."""
    need_tool("apt-get", "cpio", "meson", f"qemu-system-{machine.cpu}", machine.compiler)
    if "ID=debian" not in Path("/etc/os-release").read_text().split():
        pytest.skip("the guests are made of Debian's packages, and this is not Debian")
    fetch(machine)
    shutil.copytree(SCRIPTS, root, dirs_exist_ok=True)
    shutil.copytree(machine.home / "kernel", root / "modules", ignore=lambda *_: ["vmlinuz"])
    install_program(machine, next(machine.sysroot.glob("**/bin/busybox")), root)
    install_program(machine, build_pconv(machine), root)
    install_library(machine, "libarchive.so.13", root)  # pconv loads it on demand
    (root / "lib64").symlink_to("lib")


def boot(machine: Machine, root: Path, results: Path) -> None:
    """Run the machine's script in the guest, and unpack what it left in /out into `results`."""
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
        "-append", f"console={machine.console} quiet panic=-1 checks={machine.debian}",
        "-drive", f"file={disk},format=raw,if=virtio",
        timeout=PATIENCE,
    ).stdout.decode(errors="replace")  # fmt: skip
    with tarfile.open(disk) as tar:
        assert "./finished" in tar.getnames(), f"the guest did not finish:\n{console[-4000:]}"
    run("tar", "-xf", disk, "-C", results, "--no-same-owner")
    (results / "console").write_text(console)
    initrd.unlink()
    disk.unlink()
