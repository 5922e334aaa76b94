"""Drives headless Firefox through Marionette, its own protocol, since Debian has no geckodriver."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from browser import Browser, wait_for
from harness import need_tool

COMMANDS = {
    "actions": "PerformActions", "back": "Back", "element": "FindElement",
    "element/click": "ElementClick", "element/rect": "GetElementRect",
    "execute/sync": "ExecuteScript", "forward": "Forward", "refresh": "Refresh",
    "screenshot": "TakeScreenshot", "url": "Navigate", "window/rect": "SetWindowRect",
}
PREFERENCES = {
    "marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0,
    "dom.ipc.processPrelaunch.enabled": False, "general.smoothScroll": False,
}
TAKE_ERRORS = """
const messages = Services.console.getMessageArray();
Services.console.reset();
return messages.filter(each => each instanceof Ci.nsIScriptError && !(each.flags & 9) &&
                               each.sourceName.startsWith("file:")).map(each => each.message);
"""


class Firefox(Browser):
    def __init__(self, link: socket.socket) -> None:
        self.stream = link.makefile("rwb")
        self._receive()
        self._send("WebDriver:NewSession", {})
        self.resize(1280)

    def _receive(self) -> Any:
        length = b""
        while (letter := self.stream.read(1)) != b":":
            assert letter, "Firefox has ended"
            length += letter
        return json.loads(self.stream.read(int(length)))

    def _send(self, command: str, parameters: dict[str, object]) -> Any:
        message = json.dumps([0, 1, command, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self._receive()
        assert not error, error["message"]
        return result.get("value", result) if result else None

    def _run_in_firefox_itself(self, script: str, *arguments: object) -> Any:
        self._send("Marionette:SetContext", {"value": "chrome"})
        try:
            return self.evaluate(script, *arguments)
        finally:
            self._send("Marionette:SetContext", {"value": "content"})

    def call(self, path: str, method: str = "POST", **body: object) -> Any:
        if path.startswith("element/"):
            _, body["id"], action = path.split("/")
            path = f"element/{action}"
        return self._send(f"WebDriver:{COMMANDS[path]}", {"full": False, **body})

    def errors(self) -> list[str]:
        return list(self._run_in_firefox_itself(TAKE_ERRORS))

    def prefer(self, scheme: str) -> None:
        self._run_in_firefox_itself(
            "Services.prefs.setIntPref('layout.css.prefers-color-scheme.content-override',"
            "arguments[0])", ["dark", "light"].index(scheme))


@contextlib.contextmanager
def start_firefox() -> Iterator[Browser]:
    need_tool("firefox-esr")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items()))
        with Path(folder, "firefox.log").open("wb") as output:
            firefox = subprocess.Popen(
                ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", folder],
                env={**os.environ, "HOME": folder, "MOZ_REMOTE_ALLOW_SYSTEM_ACCESS": "1"},
                stdout=output, stderr=subprocess.STDOUT, start_new_session=True)
        try:
            port_file = Path(folder, "MarionetteActivePort")
            port = wait_for(lambda: port_file.exists() and port_file.read_text())
            with socket.create_connection(("127.0.0.1", int(port)), 300) as link:
                yield Firefox(link)
        finally:
            os.killpg(firefox.pid, signal.SIGKILL)
            firefox.wait()
