"""Drives a headless browser with the commands of WebDriver. firefox.py has the other one."""

import abc
import base64
import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from harness import need_tool

T = TypeVar("T")

BACKSPACE, TAB, ENTER, SHIFT, ESCAPE = "\ue003", "\ue004", "\ue007", "\ue008", "\ue00c"
END, HOME, LEFT, UP, RIGHT, DOWN = "\ue010", "\ue011", "\ue012", "\ue013", "\ue014", "\ue015"

FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--window-size=1280,960",
]


def wait_for(probe: Callable[[], T]) -> T:
    deadline = time.monotonic() + 120
    while not (found := probe()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return found


class Browser(abc.ABC):
    @abc.abstractmethod
    def call(self, path: str, method: str = "POST", **body: object) -> Any:
        """Send a command, named by its path within a WebDriver session."""

    @abc.abstractmethod
    def errors(self) -> list[str]:
        """Uncaught exceptions and refused loads since the last call."""

    @abc.abstractmethod
    def prefer(self, scheme: str) -> None:
        """Have the system ask for "light" or "dark"."""

    def open(self, page: Path, scheme: str = "light", fragment: str = "") -> None:
        self.prefer(scheme)
        if fragment:  # or else the same page would not load again
            self.call("url", url="about:blank")
        self.call("url", url=page.as_uri() + fragment)

    def resize(self, width: int, height: int = 960) -> None:
        self.call("window/rect", width=width, height=height)

    def evaluate(self, script: str, *arguments: object) -> Any:
        """Run the body of a function in the page."""
        return self.call("execute/sync", script=script, args=arguments)

    def texts(self, selector: str) -> list[str]:
        """What each visible element that matches says."""
        return list(self.evaluate(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter(e => e.checkVisibility()).map(e => e.textContent)", selector))

    def text(self, selector: str) -> str:
        return "\n".join(self.texts(selector))

    def _element(self, value: str, using: str = "css selector") -> str:
        return "element/" + str(*self.call("element", using=using, value=value).values())

    def click(self, selector: str) -> None:
        self.call(self._element(selector) + "/click")

    def choose(self, select_id: str, option: str) -> None:
        path = f"//select[@id='{select_id}']/option[contains(., '{option}')]"
        self.call(self._element(path, "xpath") + "/click")

    def upload(self, selector: str, file: Path) -> None:
        self.call(self._element(selector) + "/value", text=str(file))

    def press(self, keys: str, holding: str = "") -> None:
        steps = [(kind, key) for key in keys for kind in ("keyDown", "keyUp")]
        if holding:
            steps = [("keyDown", holding), *steps, ("keyUp", holding)]
        actions = [{"type": kind, "value": key} for kind, key in steps]
        self.call("actions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def point(self, selector: str, share: float, y: int, release_at: float | None = None) -> None:
        """Move to a share of an element's width; press there if `release_at` is another."""
        box = self.call(self._element(selector) + "/rect", "GET")

        def move(to: float) -> dict[str, object]:
            return {"type": "pointerMove", "x": int(box["x"] + to * box["width"]),
                    "y": int(box["y"] + y)}

        actions = [move(share)]
        if release_at is not None:
            actions += [{"type": "pointerDown", "button": 0}, move(release_at),
                        {"type": "pointerUp", "button": 0}]
        self.call("actions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("screenshot", "GET"))


class Chromium(Browser):
    def __init__(self, port: int, folder: str) -> None:
        self.port, self.session = port, ""
        flags = [*FLAGS, f"--user-data-dir={folder}"] + ["--no-sandbox"] * (os.geteuid() == 0)
        capabilities = {
            "goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags},
            "goog:loggingPrefs": {"browser": "ALL"},
        }
        started = self.call("session", capabilities={"alwaysMatch": capabilities})
        self.session = f"/session/{started['sessionId']}"

    def call(self, path: str, method: str = "POST", **body: object) -> Any:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 300)) as link:
            link.request(method, f"{self.session}/{path}".rstrip("/"),
                         json.dumps(body) if method == "POST" else None)
            response = link.getresponse()
            value = json.load(response)["value"]
        assert response.status == 200, value["message"]
        return value

    def errors(self) -> list[str]:
        log = self.call("se/log", type="browser")
        return [entry["message"] for entry in log if entry["level"] == "SEVERE"]

    def prefer(self, scheme: str) -> None:
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("goog/cdp/execute", cmd="Emulation.setEmulatedMedia",
                  params={"features": features})


@contextlib.contextmanager
def start_browser() -> Iterator[Browser]:
    need_tool("chromium", "chromedriver")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        log = Path(folder, "driver.log")
        with log.open("wb") as output:
            driver = subprocess.Popen(["chromedriver", "--port=0"], stdout=output,
                                      stderr=subprocess.STDOUT, start_new_session=True)
        try:
            ports = wait_for(lambda: re.findall(r"successfully on port (\d+)\.", log.read_text()))
            browser = Chromium(int(ports[0]), f"{folder}/profile")
            try:
                yield browser
            finally:
                browser.call("", "DELETE")
        finally:
            os.killpg(driver.pid, signal.SIGTERM)
            driver.wait()
