"""Builds perf.data files byte by byte, sharing no code or constants with pconv.

    data = Recording()                      # or Recording(big_endian=True)
    data.event("cycles", DEFAULT | CALLCHAIN)
    data.comm(7, "app")
    data.mmap2(7, 0x1000, 0x1000, "/bin/app")
    data.sample(pid=7, ip=0x1010, period=5, callchain=[USER, 0x1010, 0x1200])
    data.write(path)                        # or write(path, pipe=True), or file() and pipe()

A record without a `time` comes one tick after the latest so far, and one without an `event` belongs
to the first. `tid` defaults to `pid`. After `file()` or `pipe()`, `spans` locates each record.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

# Bits of sample_type.
IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID = (1 << n for n in range(10))
RAW, BRANCH_STACK, REGS_USER, STACK_USER, WEIGHT, DATA_SRC = (1 << n for n in range(10, 16))
IDENTIFIER, TRANSACTION, REGS_INTR, PHYS_ADDR, AUX, CGROUP = (1 << n for n in range(16, 22))
DATA_PAGE_SIZE, CODE_PAGE_SIZE, WEIGHT_STRUCT = (1 << n for n in range(22, 25))
DEFAULT = IDENTIFIER | IP | TID | TIME | PERIOD

READ_ENABLED, READ_RUNNING, READ_ID, READ_GROUP, READ_LOST = (1 << n for n in range(5))
BRANCH_CALL_STACK, BRANCH_HW_INDEX, BRANCH_COUNTERS = 1 << 11, 1 << 17, 1 << 19
FLAG_INHERIT, FLAG_FREQ, FLAG_SAMPLE_ID_ALL = 1 << 1, 1 << 10, 1 << 18

# Markers in call chains, and processor modes in misc.
KERNEL, USER, USER_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
MODE_KERNEL, MODE_USER = 1, 2

# Features.
TRACING_DATA, BUILD_ID, HOSTNAME, OSRELEASE, VERSION, ARCH, NRCPUS, CPUDESC, CPUID = range(1, 10)
CMDLINE, EVENT_DESC, SAMPLE_TIME, DIR_FORMAT, COMPRESSED, CLOCK_DATA = 11, 12, 21, 24, 27, 29

SAMPLE_RECORD = 9
FILE_HEADER_SIZE = 104


def padded(data: bytes, multiple: int = 8) -> bytes:
    return data + bytes(-len(data) % multiple)


def c_string(text: str | bytes, multiple: int = 8) -> bytes:
    return padded((text.encode() if isinstance(text, str) else text) + b"\0", multiple)


def zstd_blocks(data: bytes, block_size: int = 1000) -> bytes:
    """A zstd frame of stored blocks that is never closed, as perf leaves it."""
    blocks = [data[at : at + block_size] for at in range(0, len(data), block_size)]
    body = b"".join((len(block) << 3).to_bytes(3, "little") + block for block in blocks)
    return b"\x28\xb5\x2f\xfd\x00\x48" + body


@dataclass
class Event:
    name: str | None
    sample_type: int
    ids: list[int]
    type: int = 0
    config: int = 0
    period: int = 1
    read_format: int = 0
    flags: int = FLAG_SAMPLE_ID_ALL
    branch_sample_type: int = 0
    regs_user: int = 0
    stack_user: int = 0
    clockid: int = 0
    regs_intr: int = 0
    max_stack: int = 0


class Span(NamedTuple):
    type: int
    start: int
    end: int


@dataclass
class Recording:
    big_endian: bool = False
    attr_size: int = 128
    long_size: int = 8  # of the writer, which shapes the feature map
    events: list[Event] = field(default_factory=list)
    records: list[bytes] = field(default_factory=list)
    features: dict[int, bytes] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)
    now: int = 1000

    def pack(self, layout: str, *values: object) -> bytes:
        return struct.pack((">" if self.big_endian else "<") + layout, *values)

    def words(self, values: Sequence[int]) -> bytes:
        return self.pack(f"{len(values)}Q", *(value % 2**64 for value in values))

    # Events

    def event(self, name: str | None = "cycles", sample_type: int = DEFAULT, **more: Any) -> Event:
        """Add an event; `more` are the other fields of Event."""
        more.setdefault("ids", [100 + len(self.events)])
        self.events.append(Event(name, sample_type, **more))
        return self.events[-1]

    def attr(self, e: Event) -> bytes:
        flags = e.flags.to_bytes(8, "little")
        if self.big_endian:  # such a compiler fills each byte of a bit field from the top
            flags = bytes(int(f"{byte:08b}"[::-1], 2) for byte in flags)
        attr = self.pack("II", e.type, self.attr_size)
        attr += self.words([e.config, e.period, e.sample_type, e.read_format]) + flags + bytes(24)
        attr += self.pack("QQIiQ", e.branch_sample_type, e.regs_user, e.stack_user, e.clockid,
                          e.regs_intr)
        attr += self.pack("IH", 0, e.max_stack)
        return attr.ljust(self.attr_size, b"\0")[: self.attr_size]

    # Records

    def framed(self, kind: int, body: bytes, misc: int = 0) -> bytes:
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def record(self, kind: int, body: bytes = b"", misc: int = 0, payload: bytes = b"") -> None:
        """Add any record as it is. `payload` follows it, outside its size."""
        self.records.append(self.framed(kind, body, misc) + payload)

    def _fields(self, event: Event | None = None, time: int | None = None, pid: int = 1,
                tid: int | None = None, cpu: int = 0, id: int | None = None,
                stream_id: int = 0) -> tuple[Event, dict[int, bytes]]:
        event = event or (self.events[0] if self.events else self.event())
        time = self.now + 1 if time is None else time
        self.now = max(self.now, time)
        id = (event.ids or [0])[0] if id is None else id
        return event, {
            TID: self.pack("ii", pid, pid if tid is None else tid), TIME: self.words([time]),
            ID: self.words([id]), STREAM_ID: self.words([stream_id]),
            CPU: self.pack("iI", cpu, 0), IDENTIFIER: self.words([id]),
        }

    def kernel_record(self, kind: int, body: bytes, misc: int = 0, **where: Any) -> None:
        """Add a record and its trailer; `where` is event, time, pid, tid, cpu, id, stream_id."""
        event, fields = self._fields(**where)
        if event.flags & FLAG_SAMPLE_ID_ALL:
            body += b"".join(data for bit, data in fields.items() if event.sample_type & bit)
        self.record(kind, body, misc)

    def _task_record(self, kind: int, pid: int, tid: int | None, body: bytes, misc: int,
                     where: dict[str, Any]) -> None:
        task = self.pack("ii", pid, pid if tid is None else tid)
        self.kernel_record(kind, task + body, misc, pid=pid, tid=tid, **where)

    def mmap(self, pid: int, start: int, length: int, path: str | bytes, offset: int = 0,
             tid: int | None = None, misc: int = MODE_USER, **where: Any) -> None:
        body = self.words([start, length, offset]) + c_string(path)
        self._task_record(1, pid, tid, body, misc, where)

    def mmap2(self, pid: int, start: int, length: int, path: str | bytes, offset: int = 0,
              tid: int | None = None, misc: int = MODE_USER, build_id: bytes = b"",
              device: tuple[int, int] = (0, 0), inode: int = 0, generation: int = 0,
              protection: int = 5, flags: int = 2, **where: Any) -> None:
        identity = self.pack("IIQQ", *device, inode, generation)
        if build_id:
            identity, misc = self.pack("B3x20s", len(build_id), build_id), misc | 1 << 14
        body = self.words([start, length, offset]) + identity + self.pack("II", protection, flags)
        self._task_record(10, pid, tid, body + c_string(path), misc, where)

    def comm(self, pid: int, name: str | bytes, tid: int | None = None, exec: bool = False,
             **where: Any) -> None:
        self._task_record(3, pid, tid, c_string(name), exec << 13, where)

    def _life_record(self, kind: int, ids: tuple[int, int, int | None, int | None], misc: int,
                     where: dict[str, Any]) -> None:
        pid, ppid, tid, ptid = ids
        body = self.pack("iiiiQ", pid, ppid, pid if tid is None else tid,
                         ppid if ptid is None else ptid, where.get("time", self.now + 1))
        self.kernel_record(kind, body, misc, pid=pid, tid=tid, **where)

    def fork(self, pid: int, ppid: int, tid: int | None = None, ptid: int | None = None,
             synthesized: bool = False, **where: Any) -> None:
        self._life_record(7, (pid, ppid, tid, ptid), synthesized << 13, where)

    def exit(self, pid: int, ppid: int = 1, tid: int | None = None, ptid: int | None = None,
             **where: Any) -> None:
        self._life_record(4, (pid, ppid, tid, ptid), 0, where)

    def lost(self, count: int, **where: Any) -> None:
        event = where.get("event") or self.events[0]
        self.kernel_record(2, self.words([(event.ids or [0])[0], count]), **where)

    def lost_samples(self, count: int, misc: int = 0, **where: Any) -> None:
        self.kernel_record(13, self.words([count]), misc, **where)

    def ksymbol(self, address: int, length: int, name: str, removed: bool = False,
                **where: Any) -> None:
        body = self.pack("QIHH", address, length, 1, removed) + c_string(name)
        self.kernel_record(17, body, **where)

    def deferred_callchain(self, cookie: int, callchain: Sequence[int], **where: Any) -> None:
        self.kernel_record(22, self.words([cookie, len(callchain), *callchain]), MODE_USER, **where)

    def finished_round(self) -> None:
        self.record(68)

    def run_part(self, id: bytes, number: int, start: int, run_start: int = 0, wall_ns: int = 0,
                 clock_ns: int = 0, version: int = 1) -> None:
        """pconv's record of a file's place in a run, as docs/file-format.md has it."""
        self.record(65, b"pconv\0R" + struct.pack("<B8x16s5Q", version, id, number, run_start,
                                                  start, wall_ns, clock_ns))

    def _read_block(self, form: int, values: Sequence[tuple[int, int]]) -> bytes:
        times = [1000] * bool(form & READ_ENABLED) + [1000] * bool(form & READ_RUNNING)
        rows = [[value] + [id] * bool(form & READ_ID) + [0] * bool(form & READ_LOST)
                for value, id in values]
        if form & READ_GROUP:
            return self.words([len(rows), *times, *(word for row in rows for word in row)])
        return self.words([rows[0][0], *times, *rows[0][1:]])

    def _branch_block(self, form: int, branches: Sequence[tuple[int, int]]) -> bytes:
        words = [len(branches)] + [0] * bool(form & BRANCH_HW_INDEX)
        words += [word for source, target in branches for word in (source, target, 0)]
        return self.words(words + [0] * len(branches) * bool(form & BRANCH_COUNTERS))

    def sample(self, ip: int = 0x1000, period: int = 1, callchain: Sequence[int] = (),
               read: Sequence[tuple[int, int]] = ((0, 0),), raw: bytes = b"",
               branches: Sequence[tuple[int, int]] = (), regs: Sequence[int] = (),
               stack: bytes = b"", intr_regs: Sequence[int] = (), abi: int = 2, aux: bytes = b"",
               words: dict[int, int] | None = None, excess: bytes = b"", misc: int = MODE_USER,
               **where: Any) -> None:
        """`read` is (value, id) pairs; `words` has one-word fields by bit, such as {ADDR: 8}."""
        event, fields = self._fields(**where)
        raw = padded(bytes(4) + raw)[4:]
        room = padded(stack.ljust(event.stack_user, b"\0")) if stack else b""
        fields |= {bit: self.words([value])
                   for bit, value in {IP: ip, PERIOD: period, **(words or {})}.items()}
        fields |= {
            READ: self._read_block(event.read_format, read),
            CALLCHAIN: self.words([len(callchain), *callchain]),
            RAW: self.pack("I", len(raw)) + raw,
            BRANCH_STACK: self._branch_block(event.branch_sample_type, branches),
            REGS_USER: self.words([abi if regs else 0, *regs]),
            STACK_USER: self.words([len(room)]) + room + self.words([len(stack)] * bool(stack)),
            REGS_INTR: self.words([abi if intr_regs else 0, *intr_regs]),
            AUX: self.words([len(padded(aux))]) + padded(aux),
        }
        order = [
            IDENTIFIER, IP, TID, TIME, ADDR, ID, STREAM_ID, CPU, PERIOD, READ, CALLCHAIN, RAW,
            BRANCH_STACK, REGS_USER, STACK_USER, WEIGHT | WEIGHT_STRUCT, DATA_SRC, TRANSACTION,
            REGS_INTR, PHYS_ADDR, CGROUP, DATA_PAGE_SIZE, CODE_PAGE_SIZE, AUX,
        ]
        chosen = [bits & event.sample_type for bits in order if bits & event.sample_type]
        body = b"".join(fields.get(bit, bytes(8)) for bit in chosen)
        self.record(SAMPLE_RECORD, body + excess, misc)

    def wrap_compressed(self, stream: bytes, chunk_size: int = 700, kind: int = 81) -> None:
        """Add a zstd stream as COMPRESSED (81) or COMPRESSED2 (83) records."""
        self.features[COMPRESSED] = self.pack("5I", 0, 1, 1, 1, 528384)
        for at in range(0, len(stream), chunk_size):
            chunk = stream[at : at + chunk_size]
            self.record(kind, chunk if kind == 81 else self.words([len(chunk)]) + padded(chunk))

    def compress(self, chunk_size: int = 700, kind: int = 81) -> None:
        """Replace the records so far with compressed ones, cut without regard for records."""
        plain, self.records = b"".join(self.records), []
        self.wrap_compressed(zstd_blocks(plain), chunk_size, kind)

    # Features

    def string(self, text: str | bytes) -> bytes:
        data = c_string(text, 64)
        return self.pack("I", len(data)) + data

    def string_feature(self, feature: int, text: str | bytes) -> None:
        self.features[feature] = self.string(text)

    def build_id(self, path: str | bytes, build_id: bytes, mode: int = MODE_USER) -> None:
        body = self.pack("i20sB3x", -1, build_id, len(build_id)) + c_string(path, 64)
        entry = self.framed(0, body, mode | 1 << 15)
        self.features[BUILD_ID] = self.features.get(BUILD_ID, b"") + entry

    def _all_features(self) -> list[tuple[int, bytes]]:
        described = self.pack("II", len(self.events), self.attr_size) + b"".join(
            self.attr(e) + self.pack("I", len(e.ids)) + self.string(e.name or "")
            + self.words(e.ids) for e in self.events)
        named = any(event.name for event in self.events)
        return sorted((({EVENT_DESC: described} if named else {}) | self.features).items())

    # Layouts

    def _place(self, start: int) -> bytes:
        self.spans = []
        for record in self.records:
            kind = int.from_bytes(record[:4], "big" if self.big_endian else "little")
            self.spans.append(Span(kind, start, start + len(record)))
            start += len(record)
        return b"".join(self.records)

    def _magic(self) -> bytes:
        return b"2ELIFREP" if self.big_endian else b"PERFILE2"

    def file(self, finished: bool = True) -> bytes:
        """The file layout. Unfinished, it is what a killed recorder leaves."""
        ids = slots = b""
        for event in self.events:
            slots += self.attr(event)
            slots += self.words([FILE_HEADER_SIZE + len(ids), 8 * len(event.ids)])
            ids += self.words(event.ids)
        slots_at = FILE_HEADER_SIZE + len(ids)
        data_at = slots_at + len(slots)
        data = self._place(data_at)

        features, table, sections = self._all_features(), b"", b""
        for _, section in features:
            at = data_at + len(data) + 16 * len(features) + len(sections)
            table += self.words([at, len(section)])
            sections += section
        bits, width = sum(1 << number for number, _ in features), 8 * self.long_size
        longs = [bits >> shift & (2**width - 1) for shift in range(0, 256, width)]

        header = self._magic() + self.words([
            FILE_HEADER_SIZE, self.attr_size + 16, slots_at, len(slots), data_at,
            len(data) if finished else 0, 0, 0,
        ]) + self.pack("4Q" if width == 64 else "8I", *longs)
        return header + ids + slots + data + (table + sections if finished else b"")

    def pipe(self) -> bytes:
        head = self._magic() + self.words([16])
        for event in self.events:
            head += self.framed(64, self.attr(event) + self.words(event.ids))
        for number, section in self._all_features():
            head += self.framed(80, self.words([number]) + section)
        return head + self._place(len(head))

    def write(self, path: Path, pipe: bool = False) -> Path:
        path.write_bytes(self.pipe() if pipe else self.file())
        return path

    def write_directory(self, path: Path, parts: Sequence[Sequence[bytes]]) -> Path:
        """The layout of `perf record --threads`: `records` go to data, each part to a data.N."""
        self.features[DIR_FORMAT] = self.words([1])
        path.mkdir()
        self.write(path / "data")
        for number, part in enumerate(parts):
            (path / f"data.{number}").write_bytes(b"".join(part))
        return path
