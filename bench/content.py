"""What a pprof profile or a page holds, whatever the order of its tables.

Each reader gives a hash for each part of the content. Numbers that point into tables are replaced
by what they point at, and rows that then read the same are added up.
"""

import base64
import gzip
import hashlib
import json
import re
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


def unpack(packed: str, width: int) -> Iterator[tuple[int, ...]]:
    return zip(*[varints(base64.b64decode(packed))] * width)


def info_parts(output: bytes) -> Parts:
    """The types of record may be listed in any order."""
    if output.startswith(b"{"):
        return {"keys": digest(json.dumps(json.loads(output), sort_keys=True))}
    sections = [section.splitlines() for section in output.split(b"\n\n")]
    return {"lines": digest([sorted(s) if s[:1] == [b"Records"] else s for s in sections])}


def page_parts(output: bytes) -> Parts:
    """convert/html.c describes the data."""
    found = re.search(rb'<script type="application/json" id="data">(.*?)</script>', output, re.S)
    if not found:
        raise ValueError("the page has no data")
    data = json.loads(found[1])
    names = data.pop("names")
    nodes, path = [b""], [b""]
    for steps_up, label in unpack(data.pop("nodes")["packed"], 2):
        del path[len(path) - steps_up :]
        path.append(digest((path[-1], names[label >> 3], label & 7)))
        nodes.append(path[-1])

    if "onlyWaits" in data:
        labels = unpack(data["onlyWaits"]["packed"], 1)
        data["onlyWaits"] = sorted((names[label >> 3], label & 7) for label, in labels)

    stacks: Counter[object] = Counter()
    slices: Counter[object] = Counter()
    for side, recording in enumerate(data["recordings"]):
        threads = list(map(digest, recording.pop("threads")))
        rows = unpack(recording.pop("rows")["packed"], 7)
        for event, thread, node, time, samples, high, low in rows:
            for unit, amount in enumerate([samples, (high << 21) + low]):
                stacks[side, event, threads[thread], nodes[node], unit] += amount
                slices[side, event, threads[thread], nodes[node], unit, time] += amount
    return {
        "notices": digest(data.pop("notices")),
        "header": digest(data),
        "stacks": digest_unordered(stacks.items()),
        "time slices": digest_unordered(slices.items()),
        "the page's code": digest((output[: found.start()], output[found.end() :])),
    }
