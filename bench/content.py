"""What a pprof profile or the JSON of info holds, whatever the order of its tables.

Each reader gives a hash for each part of the content. Numbers that point into tables are replaced
by what they point at, and rows that then read the same are added up.
"""

import gzip
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

Parts = dict[str, bytes]


def digest(value: object) -> bytes:
    return hashlib.blake2b(repr(value).encode(), digest_size=16).digest()


def digest_unordered(values: Iterable[object]) -> bytes:
    return digest(sorted(map(digest, values)))


def varints(data: Iterable[int]) -> Iterator[int]:
    value = shift = 0
    for byte in data:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield value
            value = shift = 0


class Message:
    """A protobuf message of varints and byte strings, each listed by its field's number."""

    def __init__(self, data: bytes) -> None:
        self.numbers: dict[int, list[int]] = defaultdict(list)
        self.strings: dict[int, list[bytes]] = defaultdict(list)
        rest = iter(data)
        words = varints(rest)
        for key, value in zip(words, words):
            if key & 7 == 0:
                self.numbers[key >> 3].append(value)
            elif key & 7 == 2:
                self.strings[key >> 3].append(bytes(islice(rest, value)))
            else:
                raise ValueError(f"a protobuf field has wire type {key & 7}")

    def number(self, field: int) -> int:
        return (self.numbers[field] or [0])[-1]

    def repeated(self, field: int) -> list[int]:
        return self.numbers[field] + list(varints(b"".join(self.strings[field])))

    def messages(self, field: int) -> Iterator["Message"]:
        return map(Message, self.strings[field])


def pprof_parts(output: bytes) -> Parts:
    """The numbers are those of the fields in profile.proto."""
    profile = Message(gzip.decompress(output))
    strings = profile.strings[6]

    def fields(message: Message, texts: Iterable[int], numbers: Iterable[int] = ()) -> bytes:
        return digest([*(strings[message.number(n)] for n in texts), *map(message.number, numbers)])

    mappings = {m.number(1): fields(m, (5, 6), (2, 3, 4, 7, 8, 9, 10)) for m in profile.messages(3)}
    functions = {f.number(1): fields(f, (2, 3, 4), (5,)) for f in profile.messages(5)}
    locations, lines = {}, {}
    for location in profile.messages(4):
        own = [(functions[line.number(1)], line.number(2)) for line in location.messages(4)]
        lines[location.number(1)] = digest(own)
        locations[location.number(1)] = digest(
            (mappings.get(location.number(2)), location.number(3), own))

    by_address: Counter[object] = Counter()
    by_line: Counter[object] = Counter()
    for sample in profile.messages(2):
        labels = sorted(fields(label, (1, 2, 4), (3,)) for label in sample.messages(3))
        stack = sample.repeated(1)
        for weights, table in (by_address, locations), (by_line, lines):
            key = digest((b"".join(table[id] for id in stack), labels))
            weights.update({(key, event): n for event, n in enumerate(sample.repeated(2)) if n})

    types = [fields(kind, (1, 2)) for field in (1, 11) for kind in profile.messages(field)]
    comments = [strings[number] for number in profile.repeated(13)]
    return {
        "header": digest((types, comments, fields(profile, (7, 8, 14), (9, 10, 12)))),
        "first mapping": digest(next(iter(mappings.values()), None)),
        "mappings": digest_unordered(mappings.values()),
        "samples by line": digest_unordered(by_line.items()),
        "samples by address": digest_unordered(by_address.items()),
    }


def info_parts(output: bytes) -> Parts:
    """The types of record may be listed in any order."""
    return {"keys": digest(json.dumps(json.loads(output), sort_keys=True))}
