"""The systemd unit's form, and the recipe for uploading. test_service_guest.py runs the unit."""

import os
import re
import shlex
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from harness import PCONV, ROOT, compile_program, folded, need_recording, need_tool, pconv, run
from recipes import recipe
from recorder import ROOMY

SOURCES = ROOT / "packaging" / "service"


def test_systemd_finds_no_fault_in_the_unit(tmp_path: Path) -> None:
    need_tool("systemd-analyze")
    built = (PCONV.parent / "packaging" / "service" / "pconv.service").read_text()
    unit = tmp_path / "pconv.service"
    # The program must exist, and is not installed.
    unit.write_text(re.sub(r"(?<=ExecStart=)\S+", str(SOURCES / "start-service"), built))
    done = run("systemd-analyze", "verify", "--man=no", unit)
    assert b"pconv" not in done.stdout + done.stderr


def test_the_manual_has_the_default_flags() -> None:
    (flags,) = re.findall(r'^PCONV_FLAGS="(.*)"', (SOURCES / "pconv.default").read_text(), re.M)
    assert f"`{flags}`" in (ROOT / "docs" / "deployment.md").read_text()


def test_a_start_deletes_only_the_older_remains_of_crashes(tmp_path: Path) -> None:
    need_tool("setpriv")
    remains = [f"perf.data-2020010{day}00000000.{'old' if day % 2 else 'part'}"
               for day in range(1, 6)]
    others = ["perf.data-0310", "perf.data-incident", f"{remains[0]}.saved"]
    for name in remains + others:
        (tmp_path / name).touch()
    # `true` stands in for the recorder.
    run(SOURCES / "start-service", "true", env={**os.environ, "STATE_DIRECTORY": str(tmp_path)})
    assert {path.name for path in tmp_path.iterdir()} == {*remains[2:], *others}


@dataclass
class BackEnd:
    """A mock of Pyroscope's /ingest."""

    url: str = ""
    status: int = 200
    requests: list[tuple[str, bytes]] = field(default_factory=list)


@pytest.fixture
def back_end() -> Iterator[BackEnd]:
    mock = BackEnd()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            mock.requests.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(mock.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        mock.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield mock
        server.shutdown()


def record_and_upload(folder: Path, back_end: BackEnd, *flags: str) -> str:
    """With the manual's script and its command for each file. Returns the recorder's messages."""
    need_tool("curl", "jq")
    need_recording()
    program = compile_program(folder / "tenant", ROOT / "tests" / "guest" / "tenant.c", "-O1")
    script = folder / "upload-profile"
    script.write_text(recipe("--data-binary"))
    script.chmod(0o755)
    settings = dict(word.split("=", 1)
                    for word in shlex.split(recipe("PCONV_ON_FILE="), comments=True))
    (event,) = re.findall(r"-e (\S+)", settings["PCONV_FLAGS"])
    environment = {"PATH": f"{PCONV.parent}:{os.environ['PATH']}", "PYROSCOPE_URL": back_end.url}
    done = pconv("record", "-e", event, "-F", 99, *ROOMY, "-z", "--switch-output=1m",
                 "--on-file", settings["PCONV_ON_FILE"].replace("/usr/local/bin", str(folder)),
                 "-o", folder / "perf.data", *flags, "--", program, "once",
                 env={**os.environ, **environment, "no_proxy": "*"})
    return done.stderr.decode()


def test_recipe_uploads_a_cpu_profile(tmp_path: Path, back_end: BackEnd) -> None:
    need_tool("go")
    before = time.time()
    record_and_upload(tmp_path, back_end)
    ((target, body),) = back_end.requests
    url = urlsplit(target)
    query = dict(parse_qsl(url.query))
    assert (url.path, query["name"], query["format"]) == ("/ingest", "pconv", "pprof")
    assert before - 1 <= int(query["from"]) < int(query["until"]) <= time.time() + 1

    (tmp_path / "sent").write_bytes(body)
    raw = run("go", "tool", "pprof", "-raw", tmp_path / "sent").stdout.decode()
    assert f"PeriodType: cpu nanoseconds\nPeriod: {10**9 // 99}\n" in raw
    assert "\ncpu/nanoseconds[dflt]\n" in raw and " in_tenant " in raw
    assert f"host:[{os.uname().nodename}]" in raw
    sent = sum(map(int, re.findall(r"^ +(\d+): [\d ]+$", raw, re.M)))
    assert sent == sum(folded(*tmp_path.glob("perf.data.*")).values()) > 0


def test_recipe_reports_a_refused_upload(tmp_path: Path, back_end: BackEnd) -> None:
    back_end.status = 503
    messages = record_and_upload(tmp_path, back_end)
    assert "error: 503" in messages and "--on-file" in messages
    pconv("check", *tmp_path.glob("perf.data.*"))


def test_recipe_passes_over_a_file_without_samples(tmp_path: Path, back_end: BackEnd) -> None:
    messages = record_and_upload(tmp_path, back_end, "--delay=-1")
    assert "pconv: 0 samples" in messages and "failed" not in messages
    assert not back_end.requests
