"""`pconv list` against sysfs, and against what `stat` can open."""

import json
from pathlib import Path
from typing import Any

from harness import json_lines, need_recording, pconv

DEVICES = Path("/sys/bus/event_source/devices")


def listing(*filters: str) -> Any:
    return json.loads(pconv("list", "--json", *filters).stdout)


def names(*filters: str) -> list[str]:
    return [event["name"] for event in listing(*filters)["events"]]


def test_pmus_and_their_events_are_those_of_sysfs() -> None:
    found = listing("pmu")
    types = {path.parent.name: int(path.read_text()) for path in DEVICES.glob("*/type")}
    assert {pmu["name"]: pmu["type"] for pmu in found["pmus"]} == types
    assert {event["name"]: event["terms"] for event in found["events"]} == {
        f"{path.parents[1].name}/{path.name}/": path.read_text().strip()
        for path in DEVICES.glob("*/events/*")
        if path.suffix not in (".scale", ".unit", ".per-pkg", ".snapshot")
    }


def test_hardware_events_are_listed_if_they_open() -> None:
    need_recording()
    listed = names("hardware", "cache")
    for event in "cycles", "bus-cycles", "L1-dcache-loads":
        (line,) = json_lines("stat", "--json", "-o", "-", "-e", event, "true")
        assert (event in listed) == (line["state"] != "not supported")


def test_filters() -> None:
    assert {"cpu-clock", "page-faults"} <= set(names("sw")) and "user_time" not in names("sw")
    assert names("m??or-faults") == ["minor-faults", "major-faults"]
    assert names("TASK-cl", "user_time") == ["task-clock", "user_time"]
    done = pconv("list", "nothing-is-called-this")
    assert not done.stdout and b"no such event" in done.stderr


def test_text_starts_each_line_with_the_name() -> None:
    lines = pconv("list", "software").stdout.decode().splitlines()
    assert [line.split()[0] for line in lines] == names("software")
    assert any(line.split()[:3] == ["page-faults", "OR", "faults"] for line in lines)
