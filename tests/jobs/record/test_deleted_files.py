"""Code that still runs after its file is gone."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import PCONV, ROOT, compile_program, need_recording, parse_folded, run
from recorder import converse, open_folder, running, unprivileged_pconv, weight_under

PROGRAMS = ROOT / "tests" / "programs"
FOR_EVER = 10**6


class Host:
    """A program and its library, in a folder of the user who runs them and pconv."""

    def __init__(self, folder: Path, user: str, build_id: str) -> None:
        self.folder, self.is_root, self.build_id = folder, user == "root", build_id
        *self.as_user, self.pconv = [PCONV] if self.is_root else unprivileged_pconv()
        self.program = compile_program(folder / "host", PROGRAMS / "library_host.c", "-O2", "-ldl",
                                       f"-Wl,--build-id={build_id}")
        self.library = self.build(1)

    def build(self, number: int) -> Path:
        return compile_program(self.folder / f"lib{number}.so", PROGRAMS / "numbered.c", "-O2",
                               "-shared", "-fPIC", "-fomit-frame-pointer", f"-DN={number}",
                               f"-DFRAME={200 * number}", f"-Wl,--build-id={self.build_id}")

    def command(self, how: str, milliseconds: int = FOR_EVER) -> list[object]:
        return [self.program, how, self.library, milliseconds]

    def record(self, *arguments: object) -> None:
        done = run(*self.as_user, self.pconv, "record", "-e", "cpu-clock:u", *arguments,
                   cwd=self.folder, status=None)
        if done.returncode == 125 and b"perf_event_paranoid" in done.stderr:
            pytest.skip("the kernel lets only root record")
        assert done.returncode == 0, done.stderr

    def expect(self, reads_the_file: bool, *flags: object) -> None:
        """A process's memory has unwind rules and exported names, but no static functions."""
        done = run(*self.as_user, self.pconv, "to-folded", *flags, "perf.data", cwd=self.folder)
        stacks = parse_folded(done.stdout)
        callers = "main;outer_1;leaf_1" if reads_the_file else "main;outer_1"
        assert weight_under(stacks, callers) > 0.8 * sum(stacks.values()), (stacks, done.stderr)
        assert b"leaf_2" not in done.stdout and b"outer_2" not in done.stdout
        assert b"stripped" not in done.stderr


@pytest.fixture(params=["root sha1", "ordinary sha1",
                        pytest.param("root none", marks=pytest.mark.slow),
                        pytest.param("ordinary none", marks=pytest.mark.slow)])
def host(request: pytest.FixtureRequest) -> Iterator[Host]:
    need_recording()
    user, build_id = request.param.split()
    if user == "root" and not any(os.access(link, os.R_OK)
                                  for link in Path("/proc/self/map_files").iterdir()):
        pytest.skip("this user may not open /proc/PID/map_files")
    with tempfile.TemporaryDirectory(dir=open_folder().name) as folder:
        os.chmod(folder, 0o777)
        yield Host(Path(folder), user, build_id)


@pytest.mark.parametrize("how", ["unlinked", "upgraded", "reinstalled", "memfd", "closed-memfd"])
def test_attaching_after_the_files_are_gone(host: Host, how: str) -> None:
    with running(*host.as_user, *host.command(how)) as process:
        converse(process)
        host.program.unlink()
        if how == "upgraded":
            host.build(2).replace(host.library)
        elif how == "reinstalled":
            os.replace(shutil.copy(host.library, host.folder / "new"), host.library)
        host.record("-p", process.pid, "--duration", 0.25)
    host.expect(host.is_root or how == "memfd" or (how, host.build_id) == ("reinstalled", "sha1"))


@pytest.mark.parametrize("how", ["unlinked", "memfd", "closed-memfd"])
def test_a_command_that_drops_its_library_at_once(host: Host, how: str) -> None:
    host.record("--", *host.command(how, 250))
    host.expect(host.is_root or how == "memfd")


@pytest.mark.parametrize("how", ["unlinked", "memfd"])
def test_converters_read_a_process_that_still_runs(host: Host, how: str) -> None:
    with running(*host.as_user, *host.command(how)) as process:
        converse(process)
        host.record("--no-names", "-p", process.pid, "--duration", 0.25)
        host.expect(host.is_root or how == "memfd")


def test_a_copy_of_the_deleted_file_gives_the_missing_names(host: Host) -> None:
    (host.folder / "kept").mkdir()
    shutil.copy(host.library, host.folder / "kept")
    with running(*host.as_user, *host.command("unlinked")) as process:
        converse(process)
        host.record("-p", process.pid, "--duration", 0.25)
    host.expect(host.is_root or host.build_id == "sha1", "--symfs", "kept")
