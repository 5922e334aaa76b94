"""Makes a recording several times as long with exactly the same stacks.

Recording for longer would keep finding new stacks. Instead the data section is written again and
again, each copy later in time, as if the program had been run that many times.
"""

import struct
from pathlib import Path

U64 = struct.Struct("=Q")
SECTION = struct.Struct("=QQ")
RECORD_HEADER = struct.Struct("=IHH")
ATTRS_AT, DATA_AT, FEATURES_AT, SAMPLE_TYPE_AT = 24, 40, 72, 24
EXIT, FORK, SAMPLE, FIRST_TOOL_RECORD, FINISHED_ROUND = 4, 7, 9, 64, 68
FIELDS_BEFORE_TIME = 1 << 16 | 1 << 0 | 1 << 1  # IDENTIFIER, IP, TID
TRAILER_AFTER_TIME = 1 << 6 | 1 << 9 | 1 << 7 | 1 << 16  # ID, STREAM_ID, CPU, IDENTIFIER
FEATURE_SAMPLE_TIME = 21


def split_data(data: bytes, sample_type: int) -> tuple[bytes, bytearray, list[int]]:
    """The records that open a recording, those to repeat, and where the latter hold times."""
    in_sample = RECORD_HEADER.size + 8 * (sample_type & FIELDS_BEFORE_TIME).bit_count()
    from_end = 8 + 8 * (sample_type & TRAILER_AFTER_TIME).bit_count()
    opening, repeated, times = bytearray(), bytearray(), []
    position = 0
    while position < len(data):
        kind, _, size = RECORD_HEADER.unpack_from(data, position)
        record = data[position : position + size]
        position += size
        time_at = in_sample if kind == SAMPLE else size - from_end
        if kind < FIRST_TOOL_RECORD and U64.unpack_from(record, time_at)[0]:
            times.append(len(repeated) + time_at)
            if kind in (EXIT, FORK):
                times.append(len(repeated) + 24)
            repeated += record
        elif kind == FINISHED_ROUND:
            repeated += record
        else:
            opening += record
    return bytes(opening), repeated, times


def repeat(source: Path, target: Path, copies: int) -> None:
    """`source` is perf's: uncompressed, with its data between the attrs and the features."""
    file = source.read_bytes()
    data_at, data_size = SECTION.unpack_from(file, DATA_AT)
    (sample_type,) = U64.unpack_from(file, U64.unpack_from(file, ATTRS_AT)[0] + SAMPLE_TYPE_AT)
    opening, repeated, places = split_data(file[data_at : data_at + data_size], sample_type)
    times = [U64.unpack_from(repeated, place)[0] for place in places]
    step = max(times) - min(times) + 1_000_000
    growth = (copies - 1) * len(repeated)

    head, tail = bytearray(file[:data_at]), bytearray(file[data_at + data_size :])
    SECTION.pack_into(head, DATA_AT, data_at, data_size + growth)
    feature_map = int.from_bytes(file[FEATURES_AT : FEATURES_AT + 32], "little")
    for slot, feature in enumerate(bit for bit in range(256) if feature_map >> bit & 1):
        offset, size = SECTION.unpack_from(tail, slot * SECTION.size)
        SECTION.pack_into(tail, slot * SECTION.size, offset + growth, size)
        if feature == FEATURE_SAMPLE_TIME:
            first, last = SECTION.unpack_from(file, offset)
            SECTION.pack_into(tail, offset - data_at - data_size, first, last + (copies - 1) * step)

    with target.open("wb") as out:
        out.write(head + opening)
        for copy in range(copies):
            for place, time in zip(places, times):
                U64.pack_into(repeated, place, time + copy * step)
            out.write(repeated)
        out.write(tail)
