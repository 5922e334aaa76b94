"""How `pconv record` describes the kernel, to pconv, perf and samply."""

import gzip
import json
import struct
from pathlib import Path
from typing import Any

import pytest

from harness import PCONV, folded, need_recording, need_tool, pconv, run
from recorder import record, records, running, target, wait_until, weight_under

IN_KERNEL = ["sh", "-c", "head -c 30000000 /dev/urandom | wc -c"]


def need_kernel_samples(folder: Path) -> None:
    need_recording()
    done = pconv("record", "-o", folder / "probe.data", "-e", "cpu-clock:k", "true", status=None)
    with open("/proc/kallsyms") as symbols:
        if done.returncode or not any(int(line.split()[0], 16) for line in symbols):
            pytest.skip("this user may not sample the kernel, or see its addresses")


def running_build_id() -> str:
    notes = Path("/sys/kernel/notes").read_bytes()
    while notes:
        name_size, size, kind = struct.unpack_from("=III", notes)
        body = notes[12 + (name_size + 3) // 4 * 4:]
        if (notes[12:12 + name_size], kind) == (b"GNU\0", 3):
            return body[:size].hex()
        notes = body[(size + 3) // 4 * 4:]
    pytest.skip("the kernel has no build id")


def samply_import(data: Path) -> Any:
    profile = data.with_suffix(".json.gz")
    run("samply", "import", "--save-only", "-o", profile, data)
    return json.loads(gzip.decompress(profile.read_bytes()))


def test_samply_finds_the_kernel(tmp_path: Path) -> None:
    need_tool("samply")
    need_kernel_samples(tmp_path)
    record(tmp_path / "a.data", "-e", "cpu-clock", *IN_KERNEL)
    libraries = samply_import(tmp_path / "a.data")["libs"]  # only those that samples touch
    assert running_build_id() in [each["codeId"] for each in libraries]


def test_samply_reads_context_switches(tmp_path: Path) -> None:
    need_tool("samply")
    data = tmp_path / "a.data"
    written = record(data, "-e", "cpu-clock", "--switch-events", "sh", "-c",
                     f"sleep 0.05; {target()} spin 30")
    switches = [each for each in records(data) if each["type"] == "SWITCH"]
    assert switches and all("cpu" in each["sample_id"] for each in switches)
    threads = samply_import(data)["threads"]
    assert sum(thread["samples"]["length"] for thread in threads) >= written.samples > 0


@pytest.mark.parametrize("options", [[], ["-z"]])
@pytest.mark.parametrize("ending", ["pipe", "killed"])
def test_the_kernels_build_id_comes_before_its_samples(tmp_path: Path, ending: str,
                                                       options: list[str]) -> None:
    need_kernel_samples(tmp_path)
    data = tmp_path / "a.data"
    command = ["record", "-e", "cpu-clock", *options]
    if ending == "pipe":
        data.write_bytes(pconv(*command, "-o", "-", *IN_KERNEL).stdout)
    else:
        script = f"{IN_KERNEL[-1]}; sleep 60"
        with running(PCONV, *command, "-o", data, "sh", "-c", script):
            wait_until(lambda: b"vfs_read" in pconv("to-folded", "--salvage", data,
                                                    status=None).stdout)
    found = records(data, "--salvage")
    start = found[:[each["type"] for each in found].index("SAMPLE")]
    kernel = [each for each in start if each.get("filename", "").startswith("[kernel.kallsyms]")]
    assert [each["type"] for each in kernel] == ["BUILD_ID", "MMAP"]
    assert kernel[0]["build_id"] == running_build_id()
    assert weight_under(folded("--salvage", data), "vfs_read")


def test_perf_names_the_kernel_in_a_file_and_a_pipe(tmp_path: Path) -> None:
    need_tool("perf")
    need_kernel_samples(tmp_path)
    command = ["-e", "cpu-clock", *IN_KERNEL]
    record(tmp_path / "a.data", *command)
    stream = pconv("record", "-o", "-", *command).stdout
    for source in tmp_path / "a.data", "-":
        done = run("perf", "script", "--no-inline", "-i", source, input=stream)
        assert b" vfs_read+" in done.stdout and not done.stderr
