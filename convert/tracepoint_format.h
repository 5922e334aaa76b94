/*
 * tracepoint_format: the fields of a tracepoint, from its format text.
 *
 * libtraceevent is not used: it trusts its input, and crashes, leaks or prints on text that no
 * kernel writes.
 */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/bytes.h"
#include "base/error.h"

/* The conversion that a print format applies to a field on its own, such as "0x%08lx". */
struct conversion {
	char letter; /* 0 if there is none */
	bool after_0x, alternate, zero_padded, left_aligned;
	uint8_t width, size; /* `size` in bytes, from the length modifier */
};

struct tracepoint_field {
	const char *name;
	uint32_t offset, size, item_size;
	bool is_signed, is_pointer, is_long;
	bool is_array, is_text; /* text is an array of char, u8 or s8 */
	bool is_char;
	bool is_dynamic, is_relative; /* the field says where its items are */
	struct conversion conversion;
};

typedef ARRAY(struct tracepoint_field) tracepoint_fields;

/*
 * Fills the empty `fields` with all but the common ones, with names from `arena`. `problem` becomes
 * NULL, or says why there are none. Fails only when memory runs out.
 */
MUST_CHECK bool tracepoint_format_parse(struct bytes text, struct arena *arena,
					tracepoint_fields *fields, const char **problem,
					struct error *err);
