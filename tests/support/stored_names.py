"""Writes stored names as docs/file-format.md describes them."""

import struct

TEXT, MODULE, NAMED, UNNAMED = 1, 2, 3, 4

Frame = tuple[str, str | None, int]


def entry(kind: int, body: bytes) -> bytes:
    return struct.pack("<BI", kind, len(body)) + body


class Log:
    def __init__(self) -> None:
        self.data = b""
        self.texts: list[str] = []
        self.modules = 0

    def text(self, text: str | None) -> int:
        if text is not None and text not in self.texts:
            self.texts.append(text)
            self.data += entry(TEXT, text.encode())
        return 0 if text is None else self.texts.index(text) + 1

    def module(self, path: str, build_id: bytes = b"") -> int:
        body = struct.pack("<B20sIIQQI", len(build_id), build_id, 0, 0, 0, 0, self.text(path))
        self.data += entry(MODULE, body)
        self.modules += 1
        return self.modules - 1

    def named(self, module: int, offset: int, *frames: Frame, since: int = 0) -> None:
        body = struct.pack("<IQQ", module, offset, since)
        for function, file, line in frames:
            body += struct.pack("<III", self.text(function), self.text(file), line)
        self.data += entry(NAMED, body)

    def unnamed(self, module: int, offset: int, function: int, is_stripped: bool) -> None:
        self.data += entry(UNNAMED, struct.pack("<IQQQB", module, offset, 0, function, is_stripped))


def as_record(piece: bytes, position: int) -> bytes:
    """The body of an EVENT_TYPE record."""
    body = b"pconv\0N\1" + struct.pack("<8xQQ", position, len(piece)) + piece
    return body.ljust(max(72, -(-len(body) // 8) * 8), b"\0")


def as_section(log: bytes, version: int = 1) -> bytes:
    """Its zstd frame has one stored block."""
    frame = b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(log))
    frame += (len(log) << 3 | 1).to_bytes(3, "little") + log
    return b"pconv names\0" + struct.pack("<IQ", version, len(frame)) + frame
