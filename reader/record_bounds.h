/* record_bounds: where a record ends, judged from its header alone. */
#pragma once

#include "format/record.h"

enum bounds {
	BOUNDS_WHOLE,
	BOUNDS_SHORT, /* more bytes are needed */
	BOUNDS_BAD,   /* no record starts like this */
};

/* `size` becomes that of the record with its payload, or as much of that as is known. */
enum bounds bounds_measure(struct bytes bytes, bool big_endian, uint64_t *size);

/* The size of the first record if it is the kernel's and is all there; otherwise 0. */
static inline size_t bounds_plain_size(struct bytes bytes, bool big_endian)
{
	if (bytes.size < RECORD_HEADER_SIZE)
		return 0;
	size_t size = load_u16(bytes.data + 6, big_endian);
	bool is_plain = load_u32(bytes.data, big_endian) < RECORD_FIRST_TOOL_TYPE;
	return is_plain && size >= RECORD_HEADER_SIZE && size <= bytes.size ? size : 0;
}

/* Whether a whole header is there and names a type of the table. */
bool bounds_has_known_type(struct bytes bytes, bool big_endian);

/* Whether what stands in place of a record is text, as a recorder's messages would be. */
bool bounds_is_text(struct bytes bytes);

/* Says what is wrong with bytes that are BOUNDS_BAD. */
void bounds_explain(struct bytes bytes, bool big_endian, uint64_t offset, struct error *err);
