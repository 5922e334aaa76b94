"""Compresses and archives bytes in memory, with Python's own libraries."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from collections.abc import Callable, Mapping

LARGEST_BLOCK = 1 << 17


def zstd(data: bytes, window_log: int = 17) -> bytes:
    """One whole frame of stored blocks."""
    frame = [b"\x28\xb5\x2f\xfd\x00", bytes([window_log - 10 << 3])]
    for at in range(0, len(data), LARGEST_BLOCK):
        block = data[at : at + LARGEST_BLOCK]
        frame += [(len(block) << 3).to_bytes(3, "little"), block]
    return b"".join(frame) + b"\x01\x00\x00"


def tar(entries: Mapping[str, bytes | tarfile.TarInfo], form: int = tarfile.PAX_FORMAT) -> bytes:
    """Ends right after the closing mark, without the usual padding."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=form) as archive:
        for name, entry in entries.items():
            info = entry if isinstance(entry, tarfile.TarInfo) else tarfile.TarInfo()
            data = entry if isinstance(entry, bytes) else b""
            info.name, info.size = name, len(data)
            archive.addfile(info, io.BytesIO(data))
        end = out.tell() + 2 * tarfile.BLOCKSIZE
    return out.getvalue()[:end]


class Pipe(io.BytesIO):
    def seek(self, *_: int) -> int:
        raise OSError("a pipe can't seek")


def zipped(entries: dict[str, bytes], method: int = zipfile.ZIP_DEFLATED,
           piped: bool = False) -> bytes:
    """Written to a pipe, each entry has its size after its data."""
    out = Pipe() if piped else io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return out.getvalue()


WRAPPERS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": gzip.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "bzip2": bz2.compress,
    "zstd": zstd,
    "tar": lambda data: tar({"README": b"a profile", "run/perf.data": data}),
    "zip": lambda data: zipped({"README": b"a profile", "run/perf.data": data}),
}
