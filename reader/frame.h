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

/* Whether a whole header is there and names a type of the table. */
bool frame_has_known_type(struct bytes bytes, bool big_endian);

/* Whether what stands in place of a record is text, as a recorder's messages would be. */
bool frame_is_text(struct bytes bytes);

/* Says what is wrong with a bad frame. */
void frame_explain(struct bytes bytes, bool big_endian, uint64_t offset, struct error *err);
