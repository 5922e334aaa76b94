"""What `info --json` does with values that JSON libraries refuse."""
import json
from pathlib import Path

from harness import pconv
from perfdata import Recording

HOSTNAME = 3


def test_a_weight_past_63_bits_is_a_number(tmp_path: Path) -> None:
    recording = Recording()
    recording.event()
    recording.sample(period=2**63 + 5)
    info = json.loads(pconv("info", "--json", recording.write(tmp_path / "in")).stdout)
    assert info["events"][0]["weight"] == 2**63 + 5


def test_text_is_valid_and_harmless_to_a_terminal(tmp_path: Path) -> None:
    recording = Recording()
    recording.event()
    recording.string_feature(HOSTNAME, b"\xff\n\x7f\xc2\x9b\xc3\xa9")
    output = pconv("info", "--json", recording.write(tmp_path / "in")).stdout
    assert json.loads(output)["features"]["hostname"] == "\ufffd\n\x7f\x9b\xe9"
    assert output.decode().rstrip("\n").isprintable()
