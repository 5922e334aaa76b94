"""Finding the file that was recorded, its debug files, and nothing else."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from elf_probe import BASE, PID, Answer, ask, build_id_of, functions_of, map_binary, recording_of
from harness import compile_program, folded, need_feature, need_tool, pconv, run
from perfdata import ARCH, HOSTNAME, Recording

OLD = "static int old_work(int n) { return n + 1; } int main(int n) { return old_work(n); }"
NEW = "static int new_work(int n) { return n * 91; } int main(int n) { return new_work(n); }"


class Case:
    """A program, and a recording of one sample in its static function."""

    def __init__(self, folder: Path, *flags: str) -> None:
        self.folder = folder
        self.path = folder / "perf.data"
        (folder / "my bin").mkdir()
        self.binary = self.build(OLD, *flags)
        self.address = functions_of(self.binary)["old_work"].address

    def build(self, source: str, *flags: str) -> Path:
        binary = self.folder / "my bin" / "app"
        return compile_program(binary, source, "-g", "-Wl,--build-id", *flags)

    def recording(self, **more: Any) -> Recording:
        return recording_of(self.binary, [self.address], **more)

    def record(self, **more: Any) -> None:
        self.recording(**more).write(self.path)

    def inode(self) -> dict[str, Any]:
        status = self.binary.stat()
        device = os.major(status.st_dev), os.minor(status.st_dev)
        return {"inode": status.st_ino, "device": device}

    def by_id(self, root: Path, suffix: str = "") -> Path:
        text = build_id_of(self.binary).hex()
        return root / ".build-id" / text[:2] / (text[2:] + suffix)

    def split(self, debug: Path) -> Path:
        debug.parent.mkdir(parents=True, exist_ok=True)
        run("objcopy", "--only-keep-debug", "--compress-debug-sections", self.binary, debug)
        run("strip", self.binary)
        return debug

    def expect(self, name: str | None, warning: str | None, *flags: object,
               **options: Any) -> Answer:
        answer = ask(self.path, *flags, **options)
        assert answer.names == [name], answer.messages
        assert warning in answer.messages if warning else "warning" not in answer.messages
        return answer


@pytest.fixture
def case(tmp_path: Path) -> Case:
    return Case(tmp_path)


def place(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, target))


def under(root: Path, path: Path) -> Path:
    return root / path.relative_to("/")


@pytest.mark.parametrize("where", ["mmap", "header", "pipe"])
def test_rebuilt_file_is_not_used(case: Case, where: str) -> None:
    data = case.recording() if where == "mmap" else case.recording(inode=0)
    if where != "mmap":
        data.build_id(str(case.binary), build_id_of(case.binary))
    data.write(case.path, pipe=where == "pipe")
    case.expect("old_work", None)
    case.build(NEW)
    assert str(case.binary) in case.expect(None, "build id differs").messages


def test_short_build_id_padded_with_zeros(tmp_path: Path) -> None:
    case = Case(tmp_path, "-Wl,--build-id=md5")
    data = case.recording(inode=0)
    data.build_id(str(case.binary), build_id_of(case.binary).ljust(20, b"\0"))
    data.write(case.path)
    case.expect("old_work", None)


@pytest.mark.parametrize("in_place", [False, True])
def test_without_build_id_inode_and_time_tell_of_a_rebuild(case: Case, in_place: bool) -> None:
    case.record(**case.inode())
    case.expect("old_work", None)
    other = compile_program(case.folder / "other", NEW)
    if in_place:
        case.binary.write_bytes(other.read_bytes())
        os.utime(case.binary, (time.time() + 5,) * 2)
    else:
        other.replace(case.binary)
    case.expect(None, "rebuilt or replaced")


def test_time_in_the_future_is_no_rebuild(case: Case) -> None:
    os.utime(case.binary, (time.time() + 3600,) * 2)
    case.record(**case.inode())
    case.expect("old_work", None)


def test_time_that_an_archive_rounded_down_is_no_rebuild(case: Case) -> None:
    case.record(**case.inode())
    os.utime(case.path, (int(case.binary.stat().st_ctime),) * 2)
    case.expect("old_work", None)


def test_overwriting_with_an_older_file_is_warned_of(case: Case) -> None:
    other = compile_program(case.folder / "other", OLD, "-g")
    case.record(**case.inode())
    while case.binary.stat().st_ctime_ns <= case.path.stat().st_mtime_ns:
        shutil.copy2(other, case.binary)
    case.expect("old_work", "no recorded build id")


def test_touched_file_is_used_on_request(case: Case) -> None:
    case.record(**case.inode())
    while case.binary.stat().st_mtime_ns <= case.path.stat().st_mtime_ns:
        case.binary.touch()
    case.expect(None, "--symfs /")
    case.expect("old_work", "no recorded build id", "--symfs", "/")


def test_file_that_nothing_vouches_for_is_used_with_a_warning(case: Case) -> None:
    case.record(inode=1, device=(99, 99))
    case.expect("old_work", "no recorded build id")


def test_namesake_of_another_machines_file_is_refused(case: Case) -> None:
    data = Recording()
    data.string_feature(HOSTNAME, "elsewhere")
    data.mmap2(PID, BASE, 0x80000, str(case.binary), 0x1000, inode=1)
    data.sample(pid=PID, ip=BASE + case.address % 0x1000)
    data.write(case.path)
    case.expect(None, "does not fit")

    data = case.recording(inode=1)
    data.string_feature(ARCH, "mips")
    data.write(case.path)
    case.expect(None, "another architecture")


def test_deleted_file_is_trusted_only_by_build_id(case: Case) -> None:
    case.record(path=f"{case.binary} (deleted)", inode=1)
    case.expect(None, "deleted")
    case.record(path=f"{case.binary} (deleted)")
    case.expect("old_work", None)


def test_two_files_at_one_path_are_kept_apart(case: Case) -> None:
    """perf reads the header's build id from the path when the recording ends."""
    data = case.recording(**case.inode())
    compile_program(case.folder / "other", NEW, "-Wl,--build-id").replace(case.binary)
    data.comm(PID + 1, "app")
    map_binary(data, case.binary, pid=PID + 1, **case.inode())
    data.sample(pid=PID + 1, ip=BASE + functions_of(case.binary)["new_work"].address)
    data.build_id(str(case.binary), build_id_of(case.binary))
    assert folded(data.write(case.path)) == {"app;[app]": 1, "app;new_work": 1}
    data.build_id(str(case.binary), build_id_of(case.binary))
    assert ask(data.write(case.path)).names == [None, "new_work"]


@pytest.mark.parametrize("kind, cause", [
    ("missing", "not found"), ("fifo", "not a regular file"), ("folder", "not a regular file"),
    ("device", "not a regular file"), ("text", "not an ELF file"), ("cut", "truncated"),
])
def test_what_is_at_the_path_is_named(case: Case, kind: str, cause: str) -> None:
    case.record()
    image = case.binary.read_bytes()
    case.binary.unlink()
    if kind == "fifo":
        os.mkfifo(case.binary)
    elif kind == "folder":
        case.binary.mkdir()
    elif kind == "device":
        case.binary.symlink_to("/dev/null")
    elif kind != "missing":
        case.binary.write_bytes(image[:-100] if kind == "cut" else b"#!/bin/sh\n" * 9)
    case.expect(None, cause, timeout=30)


def test_symfs_replaces_the_root(case: Case) -> None:
    case.record()
    root = case.folder / "root"
    root.mkdir()
    case.expect(None, "not found", "--symfs", root)
    place(case.binary, under(root, case.binary))
    case.build(NEW)
    case.expect("old_work", None, "--symfs", root)
    under(root, case.binary).rename(root / "app")
    case.expect("old_work", None, "--symfs", root)


@pytest.mark.parametrize("leaf", ["/elf", ""])
def test_perfs_cache_outlives_a_rebuild(case: Case, leaf: str) -> None:
    case.record()
    cached = place(case.binary, case.by_id(case.folder / ".debug", leaf))
    case.build(NEW)
    case.expect("old_work", None)
    place(case.binary, cached)
    case.expect(None, "build id differs")


def test_perfs_cache_has_the_names_from_before_a_renaming(case: Case) -> None:
    data = case.recording(**case.inode())
    data.build_id(str(case.binary), build_id_of(case.binary))
    data.write(case.path)
    cached = case.by_id(case.folder / ".debug", "/elf")
    cached.parent.mkdir(parents=True)
    case.binary.rename(cached)
    case.binary.write_bytes(cached.read_bytes().replace(b"old_work", b"new_name"))
    case.expect("old_work", None)


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_debug_file_by_build_id_even_without_the_binary(tmp_path: Path, linker: str) -> None:
    need_tool(f"ld.{linker}")
    case, root = Case(tmp_path, f"-fuse-ld={linker}"), tmp_path / "root"
    case.record()
    case.split(case.by_id(root / "usr/lib/debug", ".debug"))
    case.expect("old_work", None, "--symfs", root)
    place(case.binary, under(root, case.binary))
    case.expect("old_work", None, "--symfs", root)


@pytest.mark.parametrize("folder", [".", ".debug"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debuglink_is_checked(tmp_path: Path, folder: str, build_id: str) -> None:
    case = Case(tmp_path, f"-Wl,--build-id={build_id}")
    debug = case.split(case.binary.parent / folder / "symbols.dbg")
    run("objcopy", f"--add-gnu-debuglink={debug}", case.binary)
    case.record(**case.inode())
    case.expect("old_work", None)
    compile_program(debug, NEW, "-g", f"-Wl,--build-id={build_id}")
    case.expect(None, "stripped")


def test_mini_debug_info(case: Case) -> None:
    need_tool("xz")
    case.record()
    mini = case.split(case.folder / "mini")
    run("strip", "--strip-debug", mini)
    run("xz", mini)
    run("objcopy", f"--add-section=.gnu_debugdata={mini}.xz", case.binary)
    case.expect("old_work", None)


def own_vdso(folder: Path) -> Path:
    lines = [line for line in Path("/proc/self/maps").read_text().splitlines() if "[vdso]" in line]
    if not lines:
        pytest.skip("this kernel has no vdso")
    start, end = (int(word, 16) for word in lines[0].split()[0].split("-"))
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        (folder / "vdso").write_bytes(os.pread(memory.fileno(), end - start, start))
    return folder / "vdso"


@pytest.mark.parametrize("same", [True, False])
def test_vdso_only_of_the_same_kernel(tmp_path: Path, same: bool) -> None:
    vdso = own_vdso(tmp_path)
    address = next(at for name, (at, _) in functions_of(vdso).items() if "getres" in name)
    data = Recording()
    data.mmap2(PID, BASE, 0x4000, "[vdso]", BASE)
    data.sample(pid=PID, ip=BASE + address)
    data.build_id("[vdso]", build_id_of(vdso) if same else b"other kernel")
    answer = ask(data.write(tmp_path / "perf.data"))
    assert ("clock_getres" in str(answer.names[0])) == same
    assert ("vdso is not known" in answer.messages) != same


@pytest.fixture
def server(case: Case) -> Iterator[dict[str, str]]:
    """A debuginfod on loopback that has the program, and the environment that names it alone."""
    need_feature("debuginfod")
    need_tool("debuginfod", "debuginfod-find")
    served = place(case.binary, case.folder / "served" / "app").parent
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1",
                   "DEBUGINFOD_CACHE_PATH": str(case.folder / "cache")}
    command = ["debuginfod", "-F", "-c1", "-d", ":memory:", "-p", str(port), str(served)]
    with subprocess.Popen(command, env=os.environ | {"DEBUGINFOD_URLS": ""},
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            for attempt in range(600):
                cache = {"DEBUGINFOD_CACHE_PATH": str(case.folder / f"wait{attempt}")}
                if not run("debuginfod-find", "debuginfo", build_id_of(case.binary).hex(),
                           status=None, env=os.environ | environment | cache).returncode:
                    break
                time.sleep(0.1)
            yield environment
        finally:
            process.kill()


def test_debuginfod_only_when_asked(case: Case, server: dict[str, str]) -> None:
    case.record()
    run("strip", case.binary)
    case.expect(None, "stripped", environment=server)
    assert not (case.folder / "cache").exists()
    case.expect("old_work", None, "--debuginfod", environment=server)
    case.binary.unlink()
    case.expect("old_work", None, "--debuginfod", environment=server)


def test_debuginfod_without_a_server_says_so(case: Case) -> None:
    case.record()
    case.binary.unlink()
    case.expect(None, "--debuginfod has no effect", "--debuginfod")


def test_a_server_that_hangs_is_waited_for_once(tmp_path: Path) -> None:
    need_feature("debuginfod")
    data = Recording()
    for number in range(1, 6):
        data.mmap2(PID, number << 12, 0x1000, f"/missing/{number}", build_id=bytes([number] * 20))
        data.sample(pid=PID, ip=number << 12)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        answer = ask(data.write(tmp_path / "perf.data"), "--debuginfod", environment={
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "DEBUGINFOD_TIMEOUT": "1", "DEBUGINFOD_RETRY_LIMIT": "0", "no_proxy": "127.0.0.1",
            "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")})
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert answer.messages.count("did not answer in time") == 1 and len(answer.frames) == 5


@pytest.mark.parametrize("state, name, warning", [
    ("split", "old_work", None), ("unverified", "old_work", "no recorded build id"),
    ("rebuilt", None, "build id differs"),
])
def test_pack_keeps_names_and_doubts(case: Case, state: str, name: str | None,
                                     warning: str | None) -> None:
    case.record(**({"inode": 1} if state == "unverified" else {}))
    original = place(case.binary, case.folder / "original")
    if state == "split":
        case.split(case.binary.with_name("app.debug"))
    elif state == "rebuilt":
        case.build(NEW)
    before = case.expect(name, warning)
    pack = case.folder / "pack.tar.zst"
    pconv("pack", case.path, "-o", pack)
    shutil.rmtree(case.binary.parent)
    if state == "rebuilt":
        place(original, case.binary)  # a pack looks nowhere else
    case.path = pack
    assert case.expect(name, warning).frames == before.frames


def test_file_inside_a_container_that_still_runs(case: Case) -> None:
    need_tool("unshare")
    inside = case.folder / "inside"
    inside.mkdir()
    script = 'mount -t tmpfs none "$1" && cp "$2" "$1" && echo ready && read -r _'
    command = ["unshare", "-rm", "sh", "-c", script, "sh", str(inside), str(case.binary)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as container:
        if not container.stdout or container.stdout.readline() != b"ready\n":
            pytest.skip("mount namespaces are not allowed here")
        case.record(path=inside / "app", pid=container.pid)
        case.expect("old_work", None)
    case.expect(None, "not found")
