/* frame: where a record ends, judged from its header alone. */
#pragma once

#include "format/record.h"

enum frame {
	FRAME_WHOLE,
	FRAME_SHORT, /* more bytes are needed */
	FRAME_BAD,   /* no record starts like this */
};

/* `size` becomes that of the record with its payload, or as much of that as is known. */
enum frame frame_measure(struct bytes bytes, bool big_endian, uint64_t *size);

/* The size of the first record if it is the kernel's and is all there; otherwise 0. */
static inline size_t frame_plain_size(struct bytes bytes, bool big_endian)
{
	if (bytes.size < RECORD_HEADER_SIZE)
		return 0;
	size_t size = load_u16(bytes.data + 6, big_endian);
	bool is_plain = load_u32(bytes.data, big_endian) < RECORD_FIRST_TOOL_TYPE;
	return is_plain && size >= RECORD_HEADER_SIZE && size <= bytes.size ? size : 0;
}

/* Whether a whole header is there and names a type of the table. */
bool frame_has_known_type(struct bytes bytes, bool big_endian);

/* Whether what stands in place of a record is text, as a recorder's messages would be. */
bool frame_is_text(struct bytes bytes);

/* Says what is wrong with a bad frame. */
void frame_explain(struct bytes bytes, bool big_endian, uint64_t offset, struct error *err);
