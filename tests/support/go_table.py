"""A small ELF file with a Go function table, laid out as Go's runtime/symtab.go describes it."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

TEXT = 0x200  # an address is also an offset in the file
TOP_FRAME, WRITES_SP, ASSEMBLY = 1, 2, 4
MACHINES = {"x86_64": (62, "<", "Q"), "i386": (3, "<", "I"), "aarch64": (183, "<", "Q"),
            "s390x": (22, ">", "Q")}

Series = Sequence[tuple[int, int]]  # values, each with the number of bytes that it holds for


@dataclass
class Function:
    name: str
    code: bytes = b"\x90" * 16
    depths: Series = ()  # none is 0 throughout
    flags: int = 0
    lines: Series = ()
    inlined: Series = ()  # positions in `calls`, or -1
    calls: Sequence[tuple[str, int]] = ()  # the callee, and an offset that stands for the call


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


class GoFile:
    """`fields_added` moves the pointer to the trees of inlined calls, as new releases do."""

    def __init__(self, functions: Sequence[Function], machine: str = "x86_64", minor: int = 20,
                 fields_added: int = 0, magic: int | None = None) -> None:
        self.machine, self.order, self.word = MACHINES[machine]
        self.is_new = minor >= 20
        self.magic = magic or 0xFFFFFFF0 + self.is_new
        self.funcdata_field = 38 + 2 * self.is_new + fields_added
        self.names, self.values, self.trees, self.code = b"", b"\0", b"", b""
        self.entries: dict[str, int] = {}
        index, records = b"", b""
        for function in functions:
            index += self.pack("II", len(self.code), 8 * len(functions) + 4 + len(records))
            records += self.describe(function)
            self.entries[function.name] = TEXT + len(self.code)
            self.code += function.code
        self.functions = index + self.pack("I", len(self.code)) + records

    def pack(self, layout: str, *values: int) -> bytes:
        return struct.pack(self.order + layout.replace("W", self.word), *values)

    def add_name(self, name: str) -> int:
        self.names += name.encode() + b"\0"
        return len(self.names) - len(name.encode()) - 1

    def add_series(self, series: Series) -> int:
        start, last = len(self.values), -1
        for value, length in series:
            change, last = value - last, value
            self.values += varint(change * 2 if change >= 0 else ~(change * 2)) + varint(length)
        self.values += b"\0"
        return start if series else 0

    def describe(self, function: Function) -> bytes:
        size, name = len(function.code), self.add_name(function.name)
        tree = len(self.trees) if function.calls else 0xFFFFFFFF
        for callee, offset in function.calls:
            self.trees += self.pack("4xII4x" if self.is_new else "12xII", self.add_name(callee),
                                    offset)
        series = [function.depths or [(0, size)], [(0, size)], function.lines or [(1, size)]]
        return (self.pack("II8xIIIII", len(self.code), name, *map(self.add_series, series), 3, 0)
                + bytes(4 * self.is_new) + bytes([0, function.flags, 0, 4])
                + self.pack("8xI12xI", self.add_series(function.inlined), tree))

    def contents(self) -> bytes:
        word = struct.calcsize(self.word)
        body = self.code + self.trees
        header = TEXT + len(body)
        parts = [self.names, bytes(4), b"main.go\0", self.values, self.functions]
        starts = [8 + 8 * word + sum(map(len, parts[:n])) for n in range(len(parts))]
        body += self.pack("I2xBB8W", self.magic, 1, word, len(self.entries), 1, 0, *starts)
        body += b"".join(parts)

        module = [header]
        for start, part in [*zip(starts, parts), (starts[-1], self.functions)]:
            module += [header + start, len(part), len(part)]
        module += [0, TEXT, TEXT + len(self.code), TEXT]
        module += [0] * (self.funcdata_field - len(module)) + [TEXT + len(self.code)]
        data, data_size = TEXT + len(body), word * len(module)
        body += self.pack(f"{len(module)}{self.word}", *module)
        names = b"\0.text\0.noptrdata\0"
        size = TEXT + len(body) + len(names)

        sections = [(0, 0, 0, 0, 0, 0), (1, 1, 6, TEXT, TEXT, len(self.code)),
                    (7, 1, 3, data, data, data_size), (0, 3, 0, 0, size - len(names), len(names))]
        segment = (self.pack("II6Q", 1, 5, 0, 0, 0, size, size, 16) if word == 8
                   else self.pack("8I", 1, 0, 0, 0, size, size, 5, 16))
        head = b"\x7fELF" + bytes([word // 4, 1 + (self.order == ">"), 1]) + bytes(9)
        head += self.pack("HHIWWWI6H", 2, self.machine, 1, 0, 64, 128, 0, 40 + 3 * word,
                          len(segment), 1, 16 + 6 * word, len(sections), 3)
        head = (head.ljust(64, b"\0") + segment).ljust(128, b"\0")
        head += b"".join(self.pack("IIWWWWIIWW", *section, 0, 0, 1, 0) for section in sections)
        return head.ljust(TEXT, b"\0") + body + names
