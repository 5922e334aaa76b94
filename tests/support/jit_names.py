"""Recordings whose functions have any names a test likes, by way of a JIT map."""

from pathlib import Path
from typing import Any

import perfdata as pd

BASE, SIZE = 0x100000, 0x100


class NamedRecording(pd.Recording):
    """One process, 7, whose code lies in anonymous memory."""

    def __init__(self, comm: str | bytes = "app", **event: Any) -> None:
        super().__init__()
        self.names: dict[bytes, int] = {}
        self.event(**{"sample_type": pd.DEFAULT | pd.CALLCHAIN | pd.CPU, **event})
        self.comm(7, comm)
        self.mmap2(7, BASE, 1 << 24, "//anon")

    def address(self, name: str | bytes) -> int:
        key = name.encode() if isinstance(name, str) else name
        return self.names.setdefault(key, BASE + SIZE * len(self.names)) + 8

    def stack(self, *names: str | bytes, **fields: Any) -> None:
        """Add a sample; `names` go from the root to the leaf."""
        chain = [self.address(name) for name in reversed(names)]
        self.sample(**{"pid": 7, "ip": chain[0], "callchain": [pd.USER, *chain], **fields})

    def save(self, folder: Path, name: str = "perf.data") -> list[object]:
        """Write the recording and its map, and return the arguments that read them."""
        (folder / "tmp").mkdir(exist_ok=True)
        lines = [b"%x %x %s\n" % (start, SIZE, text) for text, start in self.names.items()]
        (folder / "tmp" / "perf-7.map").write_bytes(b"".join(lines))
        return ["--symfs", folder, self.write(folder / name)]
