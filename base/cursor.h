/*
 * cursor: bounds-checked reads from untrusted bytes.
 *
 * The first failure sticks and later reads yield zero, so decode a fixed layout straight through
 * and check once. A loop over a count from the input checks on every turn.
 * A cursor borrows its bytes and never allocates. `field` names are static strings.
 */
#pragma once

#include "base/bytes.h"

struct cursor {
	const uint8_t *data;
	size_t size, position; /* position <= size */
	bool big_endian;
	const char *bad_field; /* NULL until a read fails */
	const char *bad_reason;
	size_t bad_position;
};

static inline struct cursor cursor_over(const void *data, size_t size, bool big_endian)
{
	return (struct cursor){ .data = data, .size = size, .big_endian = big_endian };
}

static inline bool cursor_ok(const struct cursor *c)
{
	return !c->bad_field;
}

static inline size_t cursor_left(const struct cursor *c)
{
	return c->size - c->position;
}

/* `reason` completes "FIELD ...". Nothing is left to read afterwards. */
static inline void cursor_fail(struct cursor *c, const char *field, const char *reason)
{
	if (!c->bad_field) {
		c->bad_field = field;
		c->bad_reason = reason;
		c->bad_position = c->position;
	}
	c->position = c->size;
}

/* `count` items of `item_size` bytes each; an empty span on failure. */
static inline struct bytes cursor_array(struct cursor *c, uint64_t count, size_t item_size,
					const char *field)
{
	uint64_t size;
	if (UNLIKELY(__builtin_mul_overflow(count, item_size, &size) || size > cursor_left(c))) {
		cursor_fail(c, field, "runs past the end");
		size = 0;
	}
	struct bytes span = { size ? c->data + c->position : c->data, size };
	c->position += size;
	return span;
}

static inline struct bytes cursor_bytes(struct cursor *c, uint64_t size, const char *field)
{
	return cursor_array(c, size, 1, field);
}

static inline struct words cursor_words(struct cursor *c, uint64_t count, const char *field)
{
	struct bytes span = cursor_array(c, count, 8, field);
	return (struct words){ span.data, span.size / 8, c->big_endian };
}

static inline uint8_t cursor_u8(struct cursor *c, const char *field)
{
	struct bytes span = cursor_bytes(c, 1, field);
	return span.size ? span.data[0] : 0;
}

static inline uint16_t cursor_u16(struct cursor *c, const char *field)
{
	struct bytes span = cursor_bytes(c, 2, field);
	return span.size ? load_u16(span.data, c->big_endian) : 0;
}

static inline uint32_t cursor_u32(struct cursor *c, const char *field)
{
	struct bytes span = cursor_bytes(c, 4, field);
	return span.size ? load_u32(span.data, c->big_endian) : 0;
}

static inline uint64_t cursor_u64(struct cursor *c, const char *field)
{
	struct bytes span = cursor_bytes(c, 8, field);
	return span.size ? load_u64(span.data, c->big_endian) : 0;
}

/* NUL-terminated text, borrowed; "" on failure. */
static inline const char *cursor_string(struct cursor *c, const char *field)
{
	const uint8_t *end =
		cursor_left(c) ? memchr(c->data + c->position, 0, cursor_left(c)) : NULL;
	if (!end) {
		cursor_fail(c, field, "has no terminating NUL");
		return "";
	}
	const char *text = (const char *)c->data + c->position;
	c->position = (size_t)(end - c->data) + 1;
	return text;
}
