"""Names of kernel frames: only from symbols that belong to the recorded kernel."""

import os
import platform
import struct
from pathlib import Path
from typing import Any

import pytest

import perfdata as pd
from harness import compile_program, folded, need_tool, parse_folded, pconv, perf_record, run

TEXT, MODULE, SIZE = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000, 0x4000
BUILD_ID = bytes(range(1, 21))
UNNAMED = "[kernel.kallsyms]"
LIST = f"""\
0000000000000000 A fixed_percpu_data
{TEXT:x} T _text
{TEXT + 0x100:x} t __do_sys_read
{TEXT + 0x100:x} T sys_read
{TEXT + 0x200:x} T schedule
{TEXT + 0x300:x} r some_table
{TEXT + SIZE:x} T _etext
{MODULE + 0x80:x} t pcm_write\t[snd_pcm]
{MODULE:x} t pcm_open\t[snd_pcm]
{MODULE + 0x8000:x} t xfs_read\t[xfs]
"""


def kernel_recording(text: int = TEXT, size: int = SIZE,
                     build_id: bytes = BUILD_ID) -> pd.Recording:
    data = pd.Recording()
    data.event("cycles", pd.DEFAULT | pd.CALLCHAIN)
    data.comm(1, "app")
    data.mmap(-1, text, size, "[kernel.kallsyms]_text", text, misc=pd.MODE_KERNEL)
    if build_id:
        data.build_id("[kernel.kallsyms]", build_id, pd.MODE_KERNEL)
    return data


def add_samples(data: pd.Recording, *addresses: int) -> pd.Recording:
    for address in addresses:
        data.sample(ip=address, callchain=[pd.KERNEL, address], misc=pd.MODE_KERNEL)
    return data


def add_module(data: pd.Recording, path: str = "/lib/modules/6.1/snd-pcm.ko.xz") -> pd.Recording:
    data.mmap(-1, MODULE, 0x8000, path, misc=pd.MODE_KERNEL)
    return data


def convert(path: Path, *arguments: object, **options: Any) -> tuple[dict[str, int], str]:
    options.setdefault("env", {**os.environ, "HOME": str(path.parent)})
    done = pconv("to-folded", path, *arguments, **options)
    return {stack[4:]: n for stack, n in parse_folded(done.stdout).items()}, done.stderr.decode()


def with_list(folder: Path, data: pd.Recording, text: str = LIST) -> tuple[dict[str, int], str]:
    (folder / "kallsyms").write_bytes(text.encode())
    return convert(data.write(folder / "perf.data"), "--kallsyms", folder / "kallsyms")


@pytest.mark.parametrize("text", [LIST, "\ufeff" + LIST.replace("\n", "\r\n\r\n"), LIST.rstrip()])
def test_a_given_list_names_the_kernel_and_its_modules(tmp_path: Path, text: str) -> None:
    data = add_samples(add_module(kernel_recording()), TEXT + 0x110, TEXT + 0x200, MODULE + 0x90)
    assert with_list(tmp_path, data, text) == ({"sys_read": 1, "schedule": 1, "pcm_write": 1}, "")


@pytest.mark.parametrize("step", [1, -1])
def test_modules_whose_ranges_overlap(tmp_path: Path, step: int) -> None:
    data = kernel_recording()
    modules = [(MODULE + 0x8000, 0x1000, "xfs"), (MODULE, 0x20000, "snd_pcm")]
    for start, size, name in modules[::step]:
        data.mmap(-1, start, size, f"[{name}]", misc=pd.MODE_KERNEL)
    add_samples(data, MODULE + 0x90, MODULE + 0x8010)
    assert with_list(tmp_path, data) == ({"pcm_write": 1, "xfs_read": 1}, "")


def test_data_and_gaps_have_no_name(tmp_path: Path) -> None:
    data = add_samples(add_module(kernel_recording()), TEXT + 0x310, MODULE + 0x7000)
    assert with_list(tmp_path, data)[0] == {UNNAMED: 1, "[snd_pcm]": 1}


def test_another_boot_names_the_kernel_but_no_module(tmp_path: Path) -> None:
    text = TEXT + 0x1200000
    data = add_samples(add_module(kernel_recording(text)), text + 0x210, MODULE + 0x90)
    stacks, messages = with_list(tmp_path, data)
    assert stacks == {"schedule": 1, "[snd_pcm]": 1} and "another boot" in messages


def test_a_module_never_takes_the_names_of_another(tmp_path: Path) -> None:
    data = add_samples(add_module(kernel_recording(), "[xfs]"), MODULE + 0x90)
    assert with_list(tmp_path, data)[0] == {"[xfs]": 1}


def test_hidden_addresses_name_nothing(tmp_path: Path) -> None:
    hidden = "".join("0" * 16 + line[16:] for line in LIST.splitlines(keepends=True))
    stacks, messages = with_list(tmp_path, add_samples(kernel_recording(), TEXT + 0x210), hidden)
    assert stacks == {UNNAMED: 1} and "are zero" in messages


def test_a_list_of_another_size_is_doubted(tmp_path: Path) -> None:
    data = add_samples(kernel_recording(size=SIZE + 64), TEXT + 0x210)
    assert "another size" in with_list(tmp_path, data)[1]


def test_a_missing_list_is_an_error(tmp_path: Path) -> None:
    path = add_samples(kernel_recording(), TEXT).write(tmp_path / "perf.data")
    assert "absent" in convert(path, "--kallsyms", tmp_path / "absent", status=1)[1]


@pytest.mark.parametrize("start, length", [(0, 2**64 - 2**30), (0, 0), (TEXT, 2**64 - 1)])
def test_the_mappings_of_old_recorders(tmp_path: Path, start: int, length: int) -> None:
    data = pd.Recording()
    data.event("cycles", pd.DEFAULT | pd.CALLCHAIN)
    data.comm(1, "app")
    data.mmap(-1, start, length, "[kernel.kallsyms]_text", TEXT, misc=pd.MODE_KERNEL)
    assert with_list(tmp_path, add_samples(data, TEXT + 0x210)) == ({"schedule": 1}, "")


def test_programs_are_named_while_they_are_loaded(tmp_path: Path) -> None:
    data = kernel_recording()
    for name in ("bpf_prog_1_first", "bpf_prog_2_second"):
        data.ksymbol(MODULE, 64, name)
        add_samples(data, MODULE + 8)
        data.ksymbol(MODULE, 64, name, removed=True)
    path = add_samples(data, MODULE + 8).write(tmp_path / "perf.data")
    assert convert(path)[0] == {"bpf_prog_1_first": 1, "bpf_prog_2_second": 1, "[unknown]": 1}


def test_the_list_that_perf_cached_is_found_by_build_id(tmp_path: Path) -> None:
    path = add_samples(kernel_recording(), TEXT + 0x210).write(tmp_path / "perf.data")
    stacks, messages = convert(path)
    assert stacks == {UNNAMED: 1} and "--kallsyms" in messages
    folder = tmp_path / ".debug" / ".build-id" / BUILD_ID.hex()[:2] / BUILD_ID.hex()[2:]
    folder.mkdir(parents=True)
    (folder / "kallsyms").write_text(LIST)
    assert convert(path) == ({"schedule": 1}, "")


def fake_vmlinux(folder: Path) -> tuple[Path, int]:
    """The file, and how far schedule() is from _text."""
    need_tool("nm")
    source = "void _text(void) {} void schedule(void) {}"
    path = compile_program(folder / "vmlinux", source, "-nostdlib", "-static", "-Wl,-e,_text",
                           f"-Wl,--build-id=0x{BUILD_ID.hex()}")
    rows = [line.split() for line in run("nm", path).stdout.decode().splitlines()]
    addresses = {name: int(address, 16) for address, _, name in rows}
    return path, addresses["schedule"] - addresses["_text"]


def test_vmlinux_is_used_only_with_the_recorded_build_id(tmp_path: Path) -> None:
    vmlinux, offset = fake_vmlinux(tmp_path)
    path = add_samples(kernel_recording(), TEXT + offset).write(tmp_path / "perf.data")
    assert convert(path, "--vmlinux", vmlinux) == ({"schedule": 1}, "")
    add_samples(kernel_recording(build_id=b"other" * 4), TEXT + offset).write(path)
    stacks, messages = convert(path, "--vmlinux", vmlinux)
    assert stacks == {UNNAMED: 1} and "is not used" in messages


def test_the_symbols_that_hiperf_saves_have_no_sizes(tmp_path: Path) -> None:
    def sized(text: str) -> bytes:
        return struct.pack("<I", len(text) + 1) + text.encode() + b"\0"

    data = pd.Recording()
    data.event("cycles", pd.DEFAULT | pd.CALLCHAIN)
    data.comm(1, "app")
    data.mmap(0, 0, 2**64 - 1, UNNAMED, misc=pd.MODE_KERNEL)
    saved = {TEXT: "el1_irq", TEXT + 0x100: "$a", TEXT + 0x200: "schedule"}
    data.features[192] = b"".join([
        struct.pack("<I", 1), sized(UNNAMED), struct.pack("<IQQ", 0, 2**64 - 1, 0), sized(""),
        struct.pack("<I", len(saved)),
        *(struct.pack("<QI", start, 0) + sized(name) for start, name in saved.items()),
    ])
    add_samples(data, TEXT + 0xFF, TEXT + 0x100, TEXT + 0x300, TEXT + 0x100000)
    stacks, _ = convert(data.write(tmp_path / "perf.data"))
    assert stacks == {"el1_irq": 1, "schedule": 1, UNNAMED: 2}


def test_a_pack_carries_the_symbols(tmp_path: Path) -> None:
    vmlinux, offset = fake_vmlinux(tmp_path)
    (tmp_path / "kallsyms").write_text(LIST)
    for flag, address in (("kallsyms", TEXT + 0x210), ("vmlinux", TEXT + offset)):
        data = add_samples(add_module(kernel_recording()), address, MODULE + 0x90)
        pack = tmp_path / f"{flag}.tar.zst"
        pconv("pack", data.write(tmp_path / "perf.data"), f"--{flag}", tmp_path / flag, "-o", pack)
        (tmp_path / flag).unlink()
        module = "pcm_write" if flag == "kallsyms" else "[snd_pcm]"
        assert convert(pack)[0] == {"schedule": 1, module: 1}


@pytest.mark.parametrize("size", [SIZE, SIZE + 64])
def test_a_pack_keeps_the_doubt_about_a_list(tmp_path: Path, size: int) -> None:
    with_list(tmp_path, add_samples(kernel_recording(size=size), TEXT + 0x210))
    pack = pconv("pack", tmp_path / "perf.data", "--kallsyms", tmp_path / "kallsyms", "-o", "-")
    (tmp_path / "pack").write_bytes(pack.stdout)
    stacks, messages = convert(tmp_path / "pack")
    assert stacks == {"schedule": 1} and ("not shown to be" in messages) == (size != SIZE)
    assert pconv("pack", tmp_path / "pack", "-o", "-").stdout == pack.stdout


# The running kernel.

@pytest.fixture(scope="module")
def running() -> dict[str, int]:
    rows = (line.split() for line in Path("/proc/kallsyms").read_text().splitlines())
    wanted = ("_text", "_etext", "schedule")
    addresses = {row[2]: int(row[0], 16) for row in rows if row[2] in wanted}
    if len(addresses) < len(wanted) or not addresses["_text"]:
        pytest.skip("the kernel hides its addresses")
    return addresses


def running_build_id() -> bytes:
    notes = Path("/sys/kernel/notes").read_bytes()
    at = notes.index(struct.pack("3I", 4, 20, 3) + b"GNU\0") + 16
    return notes[at : at + 20]


@pytest.mark.parametrize("identity, slide, growth, release, is_named, warns", [
    ("same", 0, 0, "same", True, False),
    ("same", 1 << 24, 0, "same", True, False),
    ("other", 0, 0, "same", False, True),
    ("none", 0, 0, "same", True, False),
    ("none", 1 << 24, 0, "same", True, True),
    ("none", 0, 4096, "same", False, True),
    ("none", 0, 0, "other", False, True),
])
def test_the_running_kernel_serves_only_if_it_is_the_recorded_one(
    tmp_path: Path, running: dict[str, int], identity: str, slide: int, growth: int, release: str,
    is_named: bool, warns: bool,
) -> None:
    build_id = {"same": running_build_id(), "other": BUILD_ID, "none": b""}[identity]
    size = running["_etext"] - running["_text"] + growth
    data = kernel_recording(running["_text"] + slide, size, build_id)
    data.string_feature(pd.HOSTNAME, platform.node())
    data.string_feature(pd.OSRELEASE, platform.release() if release == "same" else "5.10.0")
    add_samples(data, running["schedule"] + slide + 4)
    stacks, messages = convert(data.write(tmp_path / "perf.data"))
    assert stacks == {"schedule" if is_named else UNNAMED: 1}
    assert bool(messages) == warns


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_build_id_that_follows_the_samples_counts(tmp_path: Path, running: dict[str, int],
                                                    jobs: int) -> None:
    data = kernel_recording(running["_text"], running["_etext"] - running["_text"], b"")
    data.string_feature(pd.HOSTNAME, platform.node())
    data.string_feature(pd.OSRELEASE, platform.release())
    for _ in range(8):
        add_samples(data, running["schedule"] + 4).finished_round()
    body = data.pack("i20sB3x", -1, BUILD_ID, len(BUILD_ID)) + pd.c_string(UNNAMED, 64)
    data.record(67, body, pd.MODE_KERNEL | 1 << 15)
    assert convert(data.write(tmp_path / "perf.data"), "--jobs", jobs)[0] == {UNNAMED: 8}


@pytest.mark.parametrize("flags", [[], ["-z"]])
def test_names_are_those_of_perf(tmp_path: Path, running: dict[str, int], flags: list[str]) -> None:
    path = perf_record(tmp_path / "perf.data", "-e", "cpu-clock:k", "-F", 4999, *flags,
                       "--", "sh", "-c", "for i in $(seq 30); do ls -l /usr/bin > listing; done",
                       cwd=tmp_path)
    script = run("perf", "script", "--no-inline", "-F", "ip,sym,dso", "-i", path).stdout.decode()
    theirs = {line.split()[1] for line in script.splitlines() if f"({UNNAMED})" in line}
    if not theirs:
        pytest.skip("perf may not sample the kernel here")
    leaves = {stack.rsplit(";", 1)[1] for stack in folded("--no-inline", "--kernel", path)}
    assert theirs - {"[unknown]"} <= {leaf[:-4] for leaf in leaves if leaf.endswith("_[k]")}
