"""Builds recordings of what no one machine writes: every record type and every sample field.

Each field gets a number of its own. NAME.records lists, for each record, its type and the numbers
and words that a lossless reading must show.
"""

from collections.abc import Callable
from pathlib import Path

import perfdata as p

PID = 77
MISC_BUILD_ID_SIZE = 1 << 15


class Script:
    def __init__(self, big_endian: bool) -> None:
        self.data = p.Recording(big_endian=big_endian)
        self.last = 10_000
        self.pending: list[str] = []
        self.lines: list[str] = []

    def number(self) -> int:
        self.last += 1
        self.pending.append(str(self.last))
        return self.last

    def numbers(self, count: int) -> list[int]:
        return [self.number() for _ in range(count)]

    def fields(self, layout: str) -> bytes:
        return self.data.pack(layout, *self.numbers(len(layout)))

    def word(self, word: str) -> str:
        self.pending.append(word)
        return word

    def text(self, word: str, size: int = 8) -> bytes:
        return p.c_string(self.word(word), size)

    def counted(self, count: int, layout: str) -> bytes:
        return self.data.words([count]) + self.fields(layout * count)

    def expect(self, name: str) -> None:
        self.lines.append(" ".join([name, *self.pending]) + "\n")
        self.pending = []

    def kernel(self, kind: int, name: str, body: bytes) -> None:
        self.data.kernel_record(kind, body, pid=PID)
        self.expect(name)

    def tool(self, kind: int, name: str, body: bytes = b"", misc: int = 0,
             payload: bytes = b"") -> None:
        self.data.record(kind, body, misc, payload)
        self.expect(name)


def add_kernel_records(s: Script) -> None:
    pack = s.data.pack
    s.kernel(1, "MMAP", s.fields("IIQQQ") + s.text("/opt/demo/old"))
    s.kernel(2, "LOST", pack("Q", 100) + s.fields("Q"))
    s.kernel(3, "COMM", s.fields("II") + s.text("demo"))
    s.kernel(4, "EXIT", s.fields("IIIIQ"))
    s.kernel(5, "THROTTLE", s.fields("Q") + pack("Q", 100) + s.fields("Q"))
    s.kernel(6, "UNTHROTTLE", s.fields("Q") + pack("Q", 100) + s.fields("Q"))
    s.kernel(7, "FORK", s.fields("IIIIQ"))
    s.kernel(8, "READ", s.fields("IIQ"))
    s.data.sample(pid=PID, ip=s.number(), period=s.number())
    s.expect("SAMPLE")
    s.kernel(10, "MMAP2", s.fields("IIQQQIIQQII") + s.text("/opt/demo/new"))
    s.kernel(11, "AUX", s.fields("QQQ"))
    s.kernel(12, "ITRACE_START", s.fields("II"))
    s.kernel(13, "LOST_SAMPLES", s.fields("Q"))
    s.kernel(14, "SWITCH", b"")
    s.kernel(15, "SWITCH_CPU_WIDE", s.fields("II"))
    s.kernel(16, "NAMESPACES", s.fields("II") + s.counted(2, "QQ"))
    s.kernel(17, "KSYMBOL", s.fields("QI") + pack("HH", 1, 0) + s.text("bpf_prog_demo"))
    s.kernel(18, "BPF_EVENT", pack("HH", 1, 0) + s.fields("I") + bytes(range(8)))
    s.kernel(19, "CGROUP", s.fields("Q") + s.text("/demo.slice"))
    s.kernel(20, "TEXT_POKE", s.fields("Q") + pack("HH", 2, 2) + b"\x66\x90\xeb\x02")
    s.kernel(21, "AUX_OUTPUT_HW_ID", s.fields("Q"))
    s.kernel(22, "CALLCHAIN_DEFERRED", s.fields("Q") + s.counted(2, "Q"))


def tracing_data(data: p.Recording) -> bytes:
    """Of no tracepoints."""
    head = b"\x17\x08\x44tracing0.5\0" + data.pack("BBI", data.big_endian, 8, 4096)
    return p.padded(head + b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8 + 4 * 4))


def add_tool_records(s: Script) -> None:
    pack, tracing = s.data.pack, tracing_data(s.data)
    s.tool(65, "EVENT_TYPE", s.fields("Q") + s.text("demo:event"))
    s.tool(66, "TRACING_DATA", pack("II", len(tracing), 0), payload=tracing)
    build_id = s.fields("I") + pack("20sB3x", bytes.fromhex(s.word("b1d" * 12 + "b1d0")), 20)
    s.tool(67, "BUILD_ID", build_id + s.text("/opt/demo/new"), MISC_BUILD_ID_SIZE | p.MODE_USER)
    s.tool(68, "FINISHED_ROUND")
    s.tool(69, "ID_INDEX", pack("QQ", 1, 100) + s.fields("QQQ"))
    s.tool(70, "AUXTRACE_INFO", pack("II", 1, 0) + s.fields("QQ"))
    s.tool(71, "AUXTRACE", pack("Q", 16) + s.fields("QQIII") + bytes(4), payload=bytes(16))
    s.tool(72, "AUXTRACE_ERROR", s.fields("IIIII") + pack("I", 1) + s.fields("QQ") + s.text("gap"))
    s.tool(73, "THREAD_MAP", s.counted(1, "Q") + s.text("worker", 16))
    s.tool(74, "CPU_MAP", pack("4H", 0, 2, 0, 2))
    s.tool(75, "STAT_CONFIG", pack("QQ", 1, 1) + s.fields("Q"))
    s.tool(76, "STAT", pack("Q", 100) + s.fields("IIQQQ"))
    s.tool(77, "STAT_ROUND", pack("Q", 1) + s.fields("Q"))
    s.tool(78, "EVENT_UPDATE", pack("QQ", 0, 100) + s.text("msec"))
    s.tool(79, "TIME_CONV", pack("Q", 31) + s.fields("QQQQ") + pack("BB6x", 1, 0))
    s.tool(82, "FINISHED_INIT")
    entry = s.text("release", 64) + s.text("one", 256)
    s.tool(84, "BPF_METADATA", s.text("bpf_prog_demo", 512) + pack("Q", 1) + entry)
    s.tool(85, "SCHEDSTAT_CPU", s.fields("QI") + pack("HH", 15, 0) + bytes(48))
    s.tool(86, "SCHEDSTAT_DOMAIN", s.fields("QI") + pack("HH", 15, 0) + bytes(144))


def add_foreign_records(s: Script) -> None:
    pack, tracing = s.data.pack, tracing_data(s.data)
    kallsyms = b"ffffffff81000000 T _text\n"
    s.tool(32769, "SIMPLEPERF_KERNEL_SYMBOL", p.padded(pack("I", len(kallsyms)) + kallsyms))
    s.tool(32770, "SIMPLEPERF_DSO", pack("Q", 2) + s.fields("QQ") + s.text("/opt/demo/new"))
    s.tool(32771, "SIMPLEPERF_SYMBOL", s.fields("QQQ") + s.text("main"))
    s.tool(32772, "SIMPLEPERF_SPLIT", s.data.framed(32778, pack("Q", 1) + p.c_string("joined")))
    s.tool(32773, "SIMPLEPERF_SPLIT_END")
    s.tool(32774, "SIMPLEPERF_EVENT_ID", pack("QQ", 1, 0) + s.fields("Q"))
    chain = s.fields("II") + pack("Q", 0) + s.fields("Q") + s.counted(2, "QQ")
    s.tool(32775, "SIMPLEPERF_CALLCHAIN", chain)
    s.tool(32776, "SIMPLEPERF_UNWINDING_RESULT", s.fields("Q") + bytes(40))
    s.tool(32777, "SIMPLEPERF_TRACING_DATA", p.padded(pack("I", len(tracing)) + tracing))
    s.tool(32778, "SIMPLEPERF_DEBUG", s.fields("Q") + s.text("note"))
    s.tool(0x7FFFFFFF, "HIPERF_CALLSTACK", bytes(8))
    s.tool(999, "UNKNOWN", bytes(8))


def every_type(s: Script) -> bytes:
    s.data.event("cycles")
    s.expect("ATTR")
    s.expect("FEATURE")
    add_kernel_records(s)
    add_tool_records(s)
    add_foreign_records(s)
    return s.data.pipe()


def every_field(s: Script) -> bytes:
    """Two events, because the two kinds of weight exclude each other."""
    every_bit = (p.WEIGHT_STRUCT << 1) - 1
    read_format = p.READ_ENABLED | p.READ_RUNNING | p.READ_ID | p.READ_LOST
    words = p.ADDR, p.DATA_SRC, p.TRANSACTION, p.PHYS_ADDR, p.CGROUP
    for weight, other, group in (p.WEIGHT, p.WEIGHT_STRUCT, 0), (p.WEIGHT_STRUCT, p.WEIGHT, 1):
        event = s.data.event(
            f"event{group}", every_bit & ~other, read_format=read_format | group * p.READ_GROUP,
            branch_sample_type=group * (p.BRANCH_HW_INDEX | p.BRANCH_COUNTERS),
            regs_user=0b1011, regs_intr=0b110, stack_user=32,
        )
        s.data.sample(
            event=event, pid=s.number(), tid=s.number(), time=s.number(), cpu=s.number(),
            stream_id=s.number(), ip=s.number(), period=s.number(),
            read=[(s.number(), event.ids[0])], callchain=[p.USER, *s.numbers(3)],
            raw=bytes.fromhex(s.word("0a0b0c0d")), branches=[(s.number(), s.number())],
            regs=s.numbers(3), stack=b"sixteen bytes...", intr_regs=s.numbers(2), aux=b"auxbytes",
            words={bit: s.number() for bit in (*words, weight, p.DATA_PAGE_SIZE, p.CODE_PAGE_SIZE)},
        )
        s.expect("SAMPLE")
    return s.data.file()


def compressed(s: Script, kind: int, name: str) -> bytes:
    s.data.event("cycles")
    s.expect(name)
    s.data.sample(pid=PID, ip=s.number(), period=s.number())
    s.expect("SAMPLE")
    s.data.compress(kind=kind)
    return s.data.file()


BUILDERS: dict[str, Callable[[Script], bytes]] = {
    "types": every_type,
    "fields": every_field,
    "compressed": lambda script: compressed(script, 81, "COMPRESSED"),
    "compressed2": lambda script: compressed(script, 83, "COMPRESSED2"),
}


def write_all(folder: Path) -> None:
    folder.mkdir()
    for name, build in BUILDERS.items():
        for order in "little", "big":
            script = Script(big_endian=order == "big")
            (folder / f"{name}-{order}.data").write_bytes(build(script))
            (folder / f"{name}.records").write_text("".join(script.lines))
