"""A server on loopback that offers a folder by plain HTTP, and by the reading part of WebHDFS."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from string import punctuation
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit


def status_of(path: Path, suffix: str) -> dict[str, Any]:
    return {"pathSuffix": suffix, "type": "DIRECTORY" if path.is_dir() else "FILE",
            "length": path.stat().st_size, "owner": "test", "group": "test", "permission": "755",
            "accessTime": 0, "modificationTime": 0, "blockSize": 1 << 27, "replication": 1}


class Handler(BaseHTTPRequestHandler):
    folder: Path

    def log_message(self, *_: Any) -> None:
        pass

    def answer(self, status: int, body: Any, **headers: str) -> None:
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def refuse(self, status: int, exception: str, message: str) -> None:
        self.answer(status, {"RemoteException": {
            "exception": exception.split(".")[-1], "javaClassName": exception, "message": message}})

    def do_GET(self) -> None:
        url = urlsplit(quote(self.path, safe=punctuation, encoding="latin-1"))  # Java sends UTF-8
        query = dict(parse_qsl(url.query))
        name = url.path.removeprefix("/webhdfs/v1")
        path = self.folder / unquote(name).lstrip("/")
        if not path.exists():
            self.refuse(404, "java.io.FileNotFoundException", "no such file")
        elif query.get("op") == "GETFILESTATUS":
            self.answer(200, {"FileStatus": status_of(path, "")})
        elif query.get("op") == "LISTSTATUS":
            statuses = [status_of(child, child.name) for child in path.iterdir()]
            self.answer(200, {"FileStatuses": {"FileStatus": statuses}})
        elif not path.stat().st_mode & 0o444:
            self.refuse(403, "org.apache.hadoop.security.AccessControlException", "not yours")
        elif query.get("op") == "OPEN":
            self.answer(307, b"", Location=f"http://{self.headers['Host']}{name}")
        else:
            self.answer(200, path.read_bytes()[int(query.get("offset", 0)):])


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    """Give the server's HOST:PORT."""
    handler = type("FolderHandler", (Handler,), {"folder": folder})
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
