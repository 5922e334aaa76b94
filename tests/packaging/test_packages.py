"""Installed pconv works with its build tree gone, and so do its manuals and completions."""

import json
import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from harness import (
    FRAME_POINTERS, PCONV, ROOT, compile_program, need_recording, need_tool, parse_folded, pconv,
    run,
)

GENERATED = PCONV.parent / "packaging"
BUILD_SECONDS = 1800


def commands() -> list[str]:
    listing = pconv("--help").stdout.decode().split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def flags(command: str) -> set[str]:
    text = pconv(command, "--help").stdout.decode()
    return set(re.findall(r"^  (?:-\w, |    )(--[\w-]+)", text, re.M))


def generated(name: str) -> Path:
    if not (GENERATED / name).exists():
        pytest.skip(f"{GENERATED / name} has not been built")
    return GENERATED / name


def test_manual_pages_lint_and_name_every_flag() -> None:
    need_tool("mandoc")
    pages = generated("man1")
    problems = run("mandoc", "-Tlint", "-Wwarning", *pages.iterdir(), status=None)
    assert (problems.returncode, problems.stdout) == (0, b"")

    def text(page: str) -> str:
        return re.sub(".\b", "", run("mandoc", "-Tascii", pages / page).stdout.decode())

    for command in commands():
        assert f"pconv-{command}(1)" in text("pconv.1")
        assert flags(command) <= set(re.findall(r"--[\w-]+", text(f"pconv-{command}.1")))


def complete_in_bash(line: str, folder: Path) -> str:
    script = """source "$1"; read -ra COMP_WORDS <<<"$2|"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
                COMP_WORDS[-1]=${COMP_WORDS[-1]%|}; _pconv; printf '%s\\n' "${COMPREPLY[@]}" """
    return run("bash", "-c", script, "bash", generated("pconv"), line, cwd=folder).stdout.decode()


def complete_in_fish(line: str, folder: Path) -> str:
    script = "source $argv[1]; complete -C $argv[2] | cut -f1"
    home = {**os.environ, "HOME": str(folder)}
    done = run("fish", "-N", "-c", script, generated("pconv.fish"), line, cwd=folder, env=home)
    return done.stdout.decode()


# zsh completes only in its line editor, so it runs in a terminal and notes what is offered.
ZSH_SETUP = r"""
fpath=($completions $fpath)
autoload -U compinit && compinit -C -d ./zcompdump
compadd() {
    [[ ${@[1,(i)(-|--)]} == *-(O|A|D)\ * ]] && { builtin compadd "$@"; return }
    local -a found
    builtin compadd -O found "$@"
    print -l -- $found >>offered
    builtin compadd "$@"
}
finish() { print -n finished-$((6 * 7)) }
comppostfuncs=(finish)
"""
ZSH_DRIVER = r"""
zmodload zsh/zpty
zpty editor zsh -f -i
zpty -w editor "source ./setup.zsh"
zpty -w -n editor "$1"$'\t'
zpty -r editor output '*finished-42*'
zpty -d editor
cat offered
"""


def complete_in_zsh(line: str, folder: Path) -> str:
    (folder / "setup.zsh").write_text(ZSH_SETUP)
    (folder / "offered").write_text("")
    environment = {**os.environ, "completions": str(generated("_pconv").parent), "TERM": "vt100"}
    return run("zsh", "-fc", ZSH_DRIVER, "zsh", line, cwd=folder, env=environment).stdout.decode()


SHELLS = {"bash": complete_in_bash, "zsh": complete_in_zsh, "fish": complete_in_fish}


@pytest.mark.parametrize("shell", ["bash", "fish", pytest.param("zsh", marks=pytest.mark.slow)])
def test_completion(shell: str, tmp_path: Path) -> None:
    need_tool(shell)

    def offered(line: str) -> set[str]:
        return set(SHELLS[shell](line, tmp_path).split())

    assert offered("pconv to-fo") == {"to-folded"}
    assert offered("pconv ") >= set(commands())
    assert offered("pconv to-json --no-in") == {"--no-inline"}
    for command in commands():
        assert offered(f"pconv {command} --") == flags(command), command


def assert_installed_and_working(prefix: Path, folder: Path) -> None:
    pages = {page.name.split(".")[0] for page in (prefix / "share/man/man1").iterdir()}
    assert pages == {"pconv", *(f"pconv-{command}" for command in commands())}
    for pattern in "bash-completion/completions/pconv", "zsh/*/_pconv", "fish/*/pconv.fish":
        assert list((prefix / "share").glob(pattern)), pattern

    for name in "libexec/pconv/start-service", "lib/sysusers.d/pconv.conf":
        assert (prefix / name).exists(), name

    need_recording()
    source = ROOT / "bench" / "workloads" / "known.c"
    known = compile_program(folder / "known", source, "-O2", "-fno-builtin", *FRAME_POINTERS)
    installed = prefix / "bin" / "pconv"
    run(installed, "record", "--", known, 10, cwd=folder)
    stacks = parse_folded(run(installed, "to-folded", cwd=folder).stdout)
    assert max(stacks, key=stacks.__getitem__).endswith(";main;alpha;leaf")
    assert b"<html" in run(installed, "to-html", cwd=folder).stdout


def assert_service_stays_off(package: Path, root: Path) -> None:
    """Runs the package's own script for a first installation, on `root`."""
    control = root.with_name("control")
    run("dpkg-deb", "--control", package, control)
    assert (control / "conffiles").read_text().split() == ["/etc/default/pconv"]
    for script, action in ("postinst", "try-restart"), ("prerm", "stop"):
        assert re.findall(r"deb-systemd-invoke (\S+)", (control / script).read_text()) == [action]

    need_tool("systemctl", "systemd-sysusers", "deb-systemd-helper")
    if os.geteuid():
        pytest.skip("the package's script needs root")
    environment = {**os.environ, "DPKG_ROOT": str(root), "DPKG_MAINTSCRIPT_PACKAGE": "pconv"}
    run(control / "postinst", "configure", env=environment)
    assert run("systemctl", "--root", root, "is-enabled", "pconv", status=1).stdout == b"disabled\n"
    assert (root / "etc" / "passwd").read_text().startswith("pconv:")


@pytest.mark.slow
@pytest.mark.other_build
def test_debian_package(tmp_path: Path) -> None:
    need_tool("dpkg-buildpackage", "dh")
    run(ROOT / "scripts" / "build-deb", tmp_path, timeout=BUILD_SECONDS)
    (package,) = tmp_path.glob("pconv_*.deb")
    version = run("dpkg-deb", "--field", package, "Version").stdout.decode().strip()
    assert pconv("--version").stdout.decode().split()[1] == version
    # It is loaded on demand, so no tool adds this dependency by itself.
    assert b"libarchive13" in run("dpkg-deb", "--field", package, "Depends").stdout
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    assert_installed_and_working(tmp_path / "root" / "usr", tmp_path)
    assert_service_stays_off(package, tmp_path / "root")


@pytest.fixture(scope="module")
def clone(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A clone of the last commit in which the quickstart has run."""
    need_tool("git", "meson")
    if not (ROOT / ".git").exists():
        pytest.skip("the source is not a git checkout")
    folder = tmp_path_factory.mktemp("clone") / "pconv"
    run("git", "clone", ROOT.as_uri(), folder)
    run(folder / "scripts" / "quickstart", timeout=BUILD_SECONDS)
    return folder


def assert_quickstart_results(folder: Path) -> None:
    for name in "demo.folded", "demo.svg", "demo.html":
        assert "place_queens" in (folder / name).read_text(), name
    assert len(json.loads((folder / "demo.json").read_bytes())["samples"]) > 100


@pytest.mark.slow
@pytest.mark.other_build
def test_quickstart(clone: Path) -> None:
    assert_quickstart_results(clone / "build" / "demo")
    assert not run("git", "status", "--porcelain", cwd=clone).stdout


@pytest.mark.slow
@pytest.mark.other_build
def test_quickstart_where_recording_is_forbidden(clone: Path, tmp_path: Path) -> None:
    need_tool("strace")
    shutil.rmtree(clone / "build" / "demo")
    forbid = ["--trace=perf_event_open", "--inject=perf_event_open:error=EPERM", "--seccomp-bpf"]
    done = run("strace", "-f", "-o", tmp_path / "calls", *forbid, clone / "scripts" / "quickstart",
               timeout=BUILD_SECONDS)
    assert b"perf_event" in done.stderr and b"corpus/recordings" in done.stderr
    assert_quickstart_results(clone / "build" / "demo")


@pytest.mark.slow
@pytest.mark.other_build
def test_release_archive(clone: Path) -> None:
    run("meson", "dist", "-C", clone / "build", "--no-tests", timeout=BUILD_SECONDS)
    (archive,) = (clone / "build" / "meson-dist").glob("*.tar.xz")
    with tarfile.open(archive) as members:
        files = {member.name.split("/", 1)[1] for member in members if not member.isdir()}
    assert files == set(run("git", "ls-files", cwd=clone).stdout.decode().splitlines())


@pytest.mark.slow
@pytest.mark.other_build
def test_install_from_a_clone(clone: Path, tmp_path: Path) -> None:
    prefix = tmp_path / "prefix"
    run("meson", "configure", clone / "build", "--prefix", prefix, "-Dtests=disabled")
    run("meson", "install", "-C", clone / "build", timeout=BUILD_SECONDS)
    away = clone.rename(clone.with_name("away"))
    try:
        assert_installed_and_working(prefix, tmp_path)
    finally:
        away.rename(clone)
