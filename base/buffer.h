/*
 * buffer: bytes built up in memory, the writing twin of a cursor.
 *
 * Running out of memory sticks in `failed` and later appends do nothing, so build straight
 * through and check once. A zeroed buffer is empty and little-endian.
 */
#pragma once

#include "base/bytes.h"

struct buffer {
	uint8_t *data;
	size_t size, capacity;
	bool big_endian;
	bool failed;
};

void buffer_free(struct buffer *buffer);
bool buffer_grow(struct buffer *buffer, size_t more);

/* For SCOPED(buffer). */
static inline void drop_buffer(struct buffer *buffer)
{
	buffer_free(buffer);
}

/* Room for `more` bytes at the end, or NULL. The caller adds what it used to `size`. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t more)
{
	if (UNLIKELY(more >= buffer->capacity - buffer->size) && !buffer_grow(buffer, more))
		return NULL;
	return buffer->data + buffer->size;
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
	uint8_t *room = buffer_reserve(buffer, size);
	if (room && size) {
		memcpy(room, data, size);
		buffer->size += size;
	}
}

static inline void buffer_append_text(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

/* An integer of `width` bytes, in the buffer's byte order. */
static inline void buffer_append_uint(struct buffer *buffer, uint64_t value, size_t width)
{
	uint8_t *room = buffer_reserve(buffer, width);
	if (room) {
		store_uint(room, value, width, buffer->big_endian);
		buffer->size += width;
	}
}

void buffer_append_zeros(struct buffer *buffer, size_t count);
void buffer_append_decimal(struct buffer *buffer, uint64_t value);
void buffer_append_signed(struct buffer *buffer, int64_t value);
void buffer_append_hex(struct buffer *buffer, uint64_t value); /* lower case, no prefix */
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* The contents with a NUL after them, which `size` does not count; "" once failed. */
const char *buffer_text(struct buffer *buffer);
