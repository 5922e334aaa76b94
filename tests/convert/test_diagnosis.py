"""Converters warn of what can change a conclusion, the largest first. `info` tells all."""

import re
from pathlib import Path
from typing import Any

import pytest

import perfdata as pd
from harness import compile_program, json_lines, pconv
from jit_names import NamedRecording

CUT = int.from_bytes(b"truncate", "big")


class Profile(NamedRecording):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder, self.libraries, self.work = folder, 0, self.address("work")

    def library(self, path: str, **more: Any) -> int:
        self.libraries += 1
        self.mmap2(7, self.libraries << 12, 0x1000, path, **more)
        return (self.libraries << 12) + 0x10

    def add(self, weight: int, *chain: int, count: int = 1) -> None:
        for _ in range(count):
            self.sample(pid=7, period=weight, callchain=[pd.USER, *chain])

    def warnings(self, command: str = "to-folded") -> str:
        return pconv(command, *self.save(self.folder)).stderr.decode()


@pytest.fixture
def profile(tmp_path: Path) -> Profile:
    return Profile(tmp_path)


def test_a_start_up_frame_and_a_rare_cut_are_left_to_info(profile: Profile) -> None:
    libc = profile.library("/libc.so")
    profile.add(1, profile.work, libc, count=995)
    profile.add(1, libc, count=4)
    profile.add(1, profile.work, CUT)
    for command in "to-folded", "to-json", "to-html", "to-pprof", "to-firefox":
        assert profile.warnings(command) == ""
    (facts,) = json_lines("info", "--json", *profile.save(profile.folder))
    assert [problem["name"] for problem in facts["problems"]] == ["unnamed", "cut"]
    (module,) = facts["modules_without_symbols"]
    assert (module["samples"], module["self_share"]) == (999, pytest.approx(0.004))


def test_weight_decides_and_the_largest_comes_first(profile: Profile) -> None:
    profile.add(1, profile.library("/frequent.so"), count=100)
    profile.add(300, profile.library("/heavy.so"))
    profile.add(10, profile.work, CUT, count=10)
    profile.add(1, profile.work, count=500)
    profile.lost(1)
    assert re.findall(r"[\d.]+% /\w+|cut stack|were lost", profile.warnings()) == [
        "30.0% /heavy", "10.0% /frequent", "cut stack", "were lost"]


def test_many_small_modules_add_up(profile: Profile) -> None:
    for number in range(200):
        profile.add(1, profile.library(f"/plugin{number}.so"))
    profile.add(800, profile.work)
    assert "symbols are missing or unverified in 151 modules" in profile.warnings()


@pytest.mark.parametrize("identity, cause", [
    ({"build_id": bytes(range(20))}, "build id differs"), ({}, "no recorded build id"),
])
def test_a_wrong_or_doubtful_file_always_warns(profile: Profile, identity: dict[str, bytes],
                                               cause: str) -> None:
    compile_program(profile.folder / "app", "int main(void) { return 0; }", "-Wl,--build-id")
    profile.add(1, profile.work, count=999)
    profile.add(1, profile.work, profile.library("/app", **identity))
    assert re.search(rf"0.0% \(only callers\) /app: .*{cause}", profile.warnings())


def test_another_kernel_always_warns(tmp_path: Path) -> None:
    data, text = pd.Recording(), 0xFFFFFFFF81000000
    data.mmap(-1, text, 0x4000, "[kernel.kallsyms]_text", text, misc=pd.MODE_KERNEL)
    data.build_id("[kernel.kallsyms]", bytes(range(20)), pd.MODE_KERNEL)
    data.sample(period=999)
    data.sample(ip=text + 8, misc=pd.MODE_KERNEL)
    said = pconv("to-folded", data.write(tmp_path / "perf.data")).stderr.decode()
    assert "0.1% [kernel.kallsyms]: the running kernel is not the recorded one" in said


@pytest.mark.parametrize("cuts, others, warns", [(2, 81, False), (10, 900, True), (2, 8, True)])
def test_a_few_stacks_that_the_recorder_cut_are_usual(profile: Profile, cuts: int, others: int,
                                                      warns: bool) -> None:
    profile.add(1, profile.work, CUT, count=cuts)
    profile.add(1, profile.work, count=others)
    assert ("cut stack" in profile.warnings()) == warns
