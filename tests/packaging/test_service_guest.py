"""pconv.service as `meson install` leaves it, under systemd in a guest: tests/guest/service.sh."""

import dataclasses
from pathlib import Path

import pytest

import guest
from guest import Results
from harness import PCONV, compile_program, folded, need_tool, pconv, run
from recipes import recipe

pytestmark = [pytest.mark.slow, pytest.mark.other_build]

# Each CPU costs the emulator samples of its own.
MACHINE = dataclasses.replace(guest.AMD64, qemu_flags="-cpu max -smp 2")
# The threads of other users, and the static function in which each works.
TENANTS = {
    "app": "in_app",
    "private": "in_private",
    "deleted": "in_deleted",
    "loader": "in_library",
    "in-own-tmp": "in_own_tmp",
    "contained": "in_container",
}
RECIPES = {
    "cgroup-settings": "-G system.slice",
    "cgroup-drop-in": "PartOf=",
    "cgroup-commands": "add-wants",
    "pid": "MainPID",
    "wrapper": "ExecStart=",
    "container": "/proc/$pid/cgroup",
}
# From linux/capability.h.
DAC_READ_SEARCH, SYS_PTRACE, SYS_ADMIN, SYSLOG, PERFMON, CHECKPOINT_RESTORE = 2, 19, 21, 34, 38, 40
LEAST = {DAC_READ_SEARCH, SYS_PTRACE, SYSLOG, PERFMON, CHECKPOINT_RESTORE}


def add_tenants(root: Path) -> None:
    def build(path: str, place: str, *flags: str) -> None:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        compile_program(root / path, guest.SCRIPTS / "tenant.c", "-O1", f"-DPLACE={place}", *flags,
                        compiler=MACHINE.compiler)

    for name, place in {**TENANTS, "loader": "unused", "late": "in_late"}.items():
        build("usr/bin/app" if name == "app" else f"opt/demo/{name}", place)
    build("opt/demo/libgone.so", "in_library", "-shared", "-fPIC")


def prepare(root: Path) -> None:
    need_tool("strip")
    guest.make_root(MACHINE, root)
    guest.add_systemd(MACHINE, root)
    # The recorder samples itself too, and would spend seconds on its own debug information.
    run("strip", "--strip-debug", root / "bin" / "pconv")
    run("meson", "install", "-C", PCONV.parent, "--no-rebuild", "--tags=service", "--destdir", root)
    if not (root / "usr/local/lib/systemd").exists():
        pytest.skip("the build's prefix is not /usr/local, where the guest's systemd looks")
    (root / "usr/local/bin").symlink_to("/bin")
    add_tenants(root)
    (root / "recipes").mkdir()
    for name, part in RECIPES.items():
        (root / "recipes" / name).write_text(recipe(part))


@pytest.fixture(scope="module")
def machine(tmp_path_factory: pytest.TempPathFactory) -> Results:
    root = tmp_path_factory.mktemp("service") / "root"
    prepare(root)
    return guest.boot(MACHINE, root, "service")


def text(machine: Results, name: str) -> str:
    return (machine.out / name).read_text().strip()


def files(machine: Results, name: str) -> list[Path]:
    """The finished files of one run, which must be whole."""
    found = sorted((machine.out / name).glob("perf.data.*"))
    assert found and not (machine.out / name / "perf.data").exists()
    for path in found:
        pconv("check", path)
    return found


def stacks(*recordings: Path) -> dict[str, int]:
    """With stored names alone: there are no binaries under this --symfs."""
    return folded("--symfs", recordings[0].parent, *recordings)


def named(found: dict[str, int]) -> set[str]:
    """The threads with whole, named user stacks."""
    places = {**TENANTS, "late": "in_late"}
    return {
        name for name, place in places.items()
        if any(stack.startswith(f"{name};_start;") and f";main;work;{place}" in stack
               for stack in found)
    }


def threads(found: dict[str, int]) -> set[str]:
    return {stack.split(";")[0] for stack in found}


def has_kernel_names(found: dict[str, int], thread: str) -> bool:
    return any(stack.startswith(f"{thread};") and ";do_syscall_64" in stack for stack in found)


def process_status(path: Path) -> dict[str, str]:
    pairs = (line.split(":", 1) for line in path.read_text().splitlines())
    return {key: value.strip() for key, value in pairs}


def capabilities(status: dict[str, str]) -> set[int]:
    return {bit for bit in range(64) if int(status["CapPrm"], 16) >> bit & 1}


def test_is_off_after_the_first_boot(machine: Results) -> None:
    assert text(machine, "at-first-boot") == "disabled"


@pytest.mark.parametrize("level", [2, 3])
def test_names_every_tenant_and_the_kernel(machine: Results, level: int) -> None:
    found = stacks(*files(machine, f"level-{level}"))
    assert named(found) >= set(TENANTS)
    assert all(has_kernel_names(found, name) for name in TENANTS)
    assert text(machine, f"level-{level}.result") == "success"


@pytest.mark.parametrize("level, expected", [(2, LEAST), (3, LEAST | {SYS_ADMIN})])
def test_holds_only_what_the_level_needs(machine: Results, level: int, expected: set[int]) -> None:
    assert text(machine, "default-level") == "3"
    status = process_status(machine.out / f"level-{level}.process")
    assert (status["Name"], status["NoNewPrivs"], status["Seccomp"]) == ("pconv", "1", "2")
    assert "0" not in status["Uid"].split()
    assert capabilities(status) == expected
    assert ("CAP_SYS_ADMIN" in text(machine, f"level-{level}.messages")) == (level == 3)


@pytest.mark.parametrize("level, capability", [(2, "PERFMON"), (3, "SYS_ADMIN")])
def test_is_refused_without(machine: Results, level: int, capability: str) -> None:
    refusal = text(machine, f"without-{capability}.messages").split("pconv: ")[1]
    assert f"paranoid is {level}" in refusal and f"without CAP_{capability}" in refusal


@pytest.mark.parametrize("capability, kept, lost", [
    ("SYS_PTRACE", set(), {"app", "contained"}),
    ("DAC_READ_SEARCH", {"app"}, {"private", "loader"}),
    ("CHECKPOINT_RESTORE", {"deleted"}, {"loader"}),
])
def test_loses_names_without(
    machine: Results, capability: str, kept: set[str], lost: set[str]
) -> None:
    found = stacks(*files(machine, f"without-{capability}"))
    assert named(found) == kept
    assert all(has_kernel_names(found, name) for name in lost)


def test_loses_the_kernels_names_without_syslog(machine: Results) -> None:
    found = stacks(*files(machine, "without-SYSLOG"))
    assert named(found) == {"app"} and not has_kernel_names(found, "app")


def test_gives_a_file_on_request_and_one_at_the_stop(machine: Results) -> None:
    found = [named(stacks(path)) for path in files(machine, "level-3")]
    assert found == [{"late"}, set(TENANTS)]


def test_runs_the_command_for_each_file_without_capabilities(machine: Results) -> None:
    for path in files(machine, "level-3"):
        assert capabilities(process_status(path.with_name(f"hook-{path.name}"))) == set()


def test_keeps_only_the_newest_remains_of_crashes(machine: Results) -> None:
    left = sorted(path.name for path in (machine.out / "level-3").glob("*.old"))
    assert left == [f"perf.data-2020010{day}00000000.old" for day in (4, 5, 6)]


def test_recipe_follows_a_services_cgroup_through_a_crash(machine: Results) -> None:
    machine.messages("cgroup-commands")
    found = stacks(*files(machine, "cgroup"))
    assert named(found) == {"app"} and "private" not in threads(found)


@pytest.mark.parametrize("step, tenant", [("pid", "app"), ("container", "contained")])
def test_recipes_for_one_recording(machine: Results, step: str, tenant: str) -> None:
    found = stacks(machine.recording(step))
    assert named(found) == threads(found) == {tenant}


def test_recipe_for_a_flight_recorder_around_a_service(machine: Results) -> None:
    crash, _stop = files(machine, "wrapper")
    assert named(stacks(crash)) == {"app"}
    assert text(machine, "wrapper.result") == "success"
