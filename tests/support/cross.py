"""Debian's libraries for another architecture, and a Meson cross file that uses them.

Packages come from the configured apt sources through a private apt state, so nothing is installed.
As a program, this prepares FOLDER for a 32-bit x86 build that runs here, and prints its cross file.
"""

import contextlib
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

LIBRARIES = """libarchive-dev libdw-dev libelf-dev libiberty-dev libjansson-dev libxxhash-dev
    libzstd-dev""".split()


class PrivateApt:
    def __init__(self, state: Path, architecture: str) -> None:
        self.state = state
        for folder in ("lists/partial", "archives/partial"):
            (state / folder).mkdir(parents=True)
        (state / "status").touch()
        (state / "apt.conf").write_text(f"""
            #clear APT::Update::Post-Invoke;
            #clear APT::Update::Post-Invoke-Success;
            #clear APT::Architectures;
            APT::Architecture "{architecture}";
            APT::Architectures {{ "{architecture}"; }};
            APT::Install-Recommends "false";
            Acquire::Languages "none";
            Debug::NoLocking "true";
            Dir::Cache "{state}";
            Dir::State "{state}";
            Dir::State::status "{state}/status";
        """)
        self.run("apt-get", "update")

    def run(self, tool: str, *arguments: str) -> str:
        command = [tool, "-c", str(self.state / "apt.conf"), *arguments]
        done = subprocess.run(command, cwd=self.state, capture_output=True, text=True, timeout=1800)
        assert done.returncode == 0, done.stderr
        return done.stdout


@dataclass(frozen=True)
class Target:
    home: Path
    debian: str
    cpu: str
    endian: str

    @property
    def triplet(self) -> str:
        return f"{self.cpu}-linux-gnu"

    @property
    def compiler(self) -> str:
        return f"{self.triplet}-gcc"

    @property
    def sysroot(self) -> Path:
        return self.home / "sysroot"

    @property
    def library_folders(self) -> list[Path]:
        name = self.triplet.replace("i686", "i386")
        return [self.sysroot / folder / name for folder in ("lib", "usr/lib")]

    def has(self, packages: list[str]) -> bool:
        done = self.home / "fetched"
        return done.exists() and done.read_text().split() == packages

    @contextlib.contextmanager
    def fetching(self, packages: list[str]) -> Iterator[PrivateApt]:
        """Start `home` afresh with the packages, and lend the apt state for what else is needed."""
        shutil.rmtree(self.home, ignore_errors=True)
        apt = PrivateApt(self.home / "apt", self.debian)
        apt.run("apt-get", "install", "--yes", "--download-only", *packages)
        for package in sorted(apt.state.glob("archives/*.deb")):
            subprocess.run(["dpkg-deb", "-x", package, self.sysroot], check=True)
        for link in list(self.sysroot.rglob("*.so*")):
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(self.sysroot / target.relative_to("/"))
        yield apt
        shutil.rmtree(apt.state)
        (self.home / "fetched").write_text(" ".join(packages))

    def write_cross_file(self, loader: Path | None = None) -> Path:
        """With the sysroot's `loader`, programs run here, on the sysroot's libraries."""
        folders = ":".join(map(str, self.library_folders))
        compiler = ["ccache", self.compiler] if shutil.which("ccache") else [self.compiler]
        link_flags = [f"--sysroot={self.sysroot}", f"-Wl,-rpath-link={folders}"]
        if loader:
            # The old kind of search path also serves the libraries' own needs.
            link_flags += [f"-Wl,--dynamic-linker={loader},--disable-new-dtags,-rpath={folders}"]
        path = self.home / "cross.ini"
        path.write_text(f"""
[binaries]
c = {compiler}
ar = '{self.triplet}-ar'
strip = '{self.triplet}-strip'
pkgconfig = 'pkg-config'
[built-in options]
c_args = ['--sysroot={self.sysroot}']
c_link_args = {link_flags}
[properties]
needs_exe_wrapper = {"false" if loader else "true"}
sys_root = '{self.sysroot}'
pkg_config_libdir = ['{self.library_folders[1]}/pkgconfig']
[host_machine]
system = 'linux'
cpu_family = '{self.cpu.replace("i686", "x86")}'
cpu = '{self.cpu}'
endian = '{self.endian}'
""")
        return path


def prepare_32_bits(home: Path) -> int:
    target = Target(home, "i386", "i686", "little")
    packages = [*LIBRARIES, "libcriterion-dev", "libdebuginfod-dev"]
    if not target.has(packages):
        with target.fetching(packages):
            pass
    loaders = (folder / "ld-linux.so.2" for folder in target.library_folders)
    loader = next(path for path in loaders if path.exists())
    try:
        subprocess.run([loader, "--version"], stdout=subprocess.DEVNULL, check=True)
    except OSError as error:
        print(f"This machine runs no 32-bit x86 programs: {error.strerror}", file=sys.stderr)
        return 77
    print(target.write_cross_file(loader))
    return 0


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(f"usage: {sys.argv[0]} FOLDER")
    sys.exit(prepare_32_bits(Path(sys.argv[1]).resolve()))
