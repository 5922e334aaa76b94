"""Boots Debian's kernel under QEMU with pconv inside, for what a test may not do to its host.

Packages come from the configured apt sources through a private apt state, so nothing is installed.
They and the cross builds are kept in $PCONV_GUESTS, or else in `guests` beside the tested pconv.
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
from harness import PCONV, ROOT, is_sanitized, need_tool, run

SCRIPTS = ROOT / "tests" / "guest"
CACHE = Path(os.environ.get("PCONV_GUESTS", PCONV.parent / "guests")).resolve()
PACKAGES = """busybox-static libarchive-dev libdw-dev libelf-dev libiberty-dev libjansson-dev
    libxxhash-dev libzstd-dev""".split()
PATIENCE = 1800  # seconds; emulation on a busy machine is slow


@dataclass(frozen=True)
class Machine:
    debian: str
    cpu: str
    qemu_flags: str
    console: str
    endian: str = "little"

    @property
    def triplet(self) -> str:
        return f"{self.cpu}-linux-gnu"

    @property
    def compiler(self) -> str:
        return f"{self.triplet}-gcc"

    @property
    def home(self) -> Path:
        return CACHE / self.debian

    @property
    def sysroot(self) -> Path:
        return self.home / "sysroot"


AMD64 = Machine("amd64", "x86_64", "-cpu max -smp 4", "ttyS0")
ARM64 = Machine("arm64", "aarch64", "-M virt -cpu cortex-a57 -smp 2", "ttyAMA0")
S390X = Machine("s390x", "s390x", "-smp 2", "ttysclp0", "big")


def download_packages(machine: Machine, state: Path) -> tuple[list[Path], Path]:
    """The libraries with all that they depend on, and the kernel."""
    for folder in ("lists/partial", "archives/partial"):
        (state / folder).mkdir(parents=True)
    (state / "status").touch()
    (state / "apt.conf").write_text(f"""
        #clear APT::Update::Post-Invoke;
        #clear APT::Update::Post-Invoke-Success;
        #clear APT::Architectures;
        APT::Architecture "{machine.debian}";
        APT::Architectures {{ "{machine.debian}"; }};
        APT::Install-Recommends "false";
        Acquire::Languages "none";
        Debug::NoLocking "true";
        Dir::Cache "{state}";
        Dir::State "{state}";
        Dir::State::status "{state}/status";
    """)

    def apt(tool: str, *arguments: str) -> str:
        done = run(tool, "-c", state / "apt.conf", *arguments, cwd=state, timeout=PATIENCE)
        return done.stdout.decode()

    apt("apt-get", "update")
    apt("apt-get", "install", "--yes", "--download-only", *PACKAGES)
    kernels = apt("apt-cache", "depends", f"linux-image-{machine.debian}")
    apt("apt-get", "download", re.findall(r"linux-image-\d\S+", kernels)[0])
    return sorted(state.glob("archives/*.deb")), next(state.glob("linux-image*.deb"))


def unpack_kernel(package: Path, into: Path) -> None:
    """Only the image and the drivers of the disk that carries the results out."""
    into.mkdir()
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as deb:
        wanted = ["--wildcards", "*/vmlinuz-*", "*/virtio*.ko*"]
        run("tar", "-xC", into, "--transform=s,.*/,,", *wanted, stdin=deb.stdout, timeout=PATIENCE)
    next(into.glob("vmlinuz-*")).rename(into / "vmlinuz")


def fetch(machine: Machine) -> None:
    done = machine.home / "fetched"
    if done.exists() and done.read_text().split() == PACKAGES:
        return
    shutil.rmtree(machine.home, ignore_errors=True)
    libraries, kernel = download_packages(machine, machine.home / "apt")
    unpack_kernel(kernel, machine.home / "kernel")
    for package in libraries:
        run("dpkg-deb", "-x", package, machine.sysroot)
    for link in list(machine.sysroot.rglob("*.so")):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(machine.sysroot / target.relative_to("/"))
    shutil.rmtree(machine.home / "apt")
    done.write_text(" ".join(PACKAGES))


def library_folders(machine: Machine) -> list[Path]:
    return [machine.sysroot / folder / machine.triplet for folder in ("lib", "usr/lib")]


def build_pconv(machine: Machine) -> Path:
    if machine.cpu == platform.machine() and not is_sanitized():
        return PCONV
    sysroot, build = machine.sysroot, machine.home / "build"
    link_flags = [f"--sysroot={sysroot}"]
    link_flags += [f"-Wl,-rpath-link={folder}" for folder in library_folders(machine)]
    cross_file = machine.home / "cross.ini"
    cross_file.write_text(f"""
[binaries]
c = '{machine.compiler}'
ar = '{machine.triplet}-ar'
strip = '{machine.triplet}-strip'
pkgconfig = 'pkg-config'
[built-in options]
c_args = ['--sysroot={sysroot}']
c_link_args = {link_flags}
[properties]
sys_root = '{sysroot}'
pkg_config_libdir = ['{sysroot}/usr/lib/{machine.triplet}/pkgconfig']
[host_machine]
system = 'linux'
cpu_family = '{machine.cpu}'
cpu = '{machine.cpu}'
endian = '{machine.endian}'
""")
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
        if not (root / "lib" / name).exists():
            found = [path / name for path in library_folders(machine) if (path / name).exists()]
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
