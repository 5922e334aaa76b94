"""libarchive is needed only by the runs that use it."""
import os
import re
import tarfile
from pathlib import Path

import pytest
from harness import PCONV, pconv, run
from perfdata import Recording


@pytest.mark.parametrize("is_a_library", [False, True])
def test_without_libarchive(tmp_path: Path, is_a_library: bool) -> None:
    stand_in = tmp_path / re.findall(rb"libarchive\.so[.0-9]+", PCONV.read_bytes())[0].decode()
    if is_a_library:
        run("cc", "-shared", "-xc", "-", "-o", stand_in, input=b"int nothing;")
    else:
        stand_in.write_text("not a library")
    environment = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}
    recording = Recording()
    recording.sample()
    data = recording.write(tmp_path / "perf.data")
    with tarfile.open(tmp_path / "perf.tar", "w") as archive:
        archive.add(data, "perf.data")

    pconv("to-pprof", data, "-o", tmp_path / "profile.pb.gz", env=environment)
    for arguments in ("to-folded", tmp_path / "perf.tar"), ("pack", data, "-o", tmp_path / "pack"):
        errors = pconv(*arguments, env=environment, status=1).stderr.decode()
        assert stand_in.name in errors and "install libarchive" in errors
    assert not (tmp_path / "pack").exists()
