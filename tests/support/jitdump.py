"""Builds jitdump files byte by byte."""

import struct
from collections.abc import Sequence


class Dump:
    def __init__(self, big_endian: bool = False, flags: int = 0) -> None:
        self.order = ">" if big_endian else "<"
        self.loads = 0
        self.parts = [self.pack("6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, flags)]

    @property
    def data(self) -> bytes:
        return b"".join(self.parts)

    def pack(self, layout: str, *values: int) -> bytes:
        return struct.pack(self.order + layout, *values)

    def entry(self, kind: int, time: int, body: bytes) -> None:
        self.parts.append(self.pack("IIQ", kind, 16 + len(body), time) + body)

    def load(self, time: int, address: int, size: int, name: str) -> None:
        """Loads are numbered from 0."""
        fields = self.pack("2I4Q", 1, 1, address, address, size, self.loads)
        self.entry(0, time, fields + name.encode() + b"\0" + bytes(size))
        self.loads += 1

    def move(self, time: int, old: int, new: int, size: int, index: int) -> None:
        self.entry(1, time, self.pack("2I5Q", 1, 1, new, old, new, size, index))

    def lines(self, time: int, address: int, rows: Sequence[tuple[int, int, bytes]]) -> None:
        """Each row is an address, a line and a file."""
        body = b"".join(self.pack("QII", at, line, 0) + file + b"\0" for at, line, file in rows)
        self.entry(2, time, self.pack("2Q", address, len(rows)) + body)

    def rules(self, time: int, size: int, instructions: str) -> None:
        """For the next load, of `size` bytes of x86-64 code. `instructions` are CFI, in hex."""
        cie = bytes(4) + b"\1zR\0" + bytes.fromhex("01 78 10 01 1b 0c0708 9001 0000")
        table = self.pack("I", len(cie)) + cie
        to_code = -(size + -size % 8 + len(table) + 8)
        fde = self.pack("IiIB", len(table) + 4, to_code, size, 0) + bytes.fromhex(instructions)
        table += self.pack("I", len(fde)) + fde
        index = b"\1\x1b\3\x3b" + bytes(8)
        self.entry(4, time, self.pack("3Q", len(table + index), len(index), 0) + table + index)
