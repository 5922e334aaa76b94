/* protobuf: appends the fields of a Protocol Buffers message to a buffer. */
#pragma once

#include "base/buffer.h"

/* Seven bits to a byte, the lowest first, with the top bit set in all bytes but the last. */
static inline void varint_append(struct buffer *out, uint64_t value)
{
	uint8_t *room = buffer_reserve(out, 10);
	if (!room)
		return;
	size_t size = 0;
	for (; value > 0x7f; value >>= 7)
		room[size++] = (uint8_t)(value | 0x80);
	room[size++] = (uint8_t)value;
	out->size += size;
}

static inline size_t varint_size(uint64_t value)
{
	size_t size = 1;
	for (; value > 0x7f; value >>= 7)
		size++;
	return size;
}

/* Leaves out a zero, which is every field's default. */
void protobuf_put_number(struct buffer *out, unsigned field, uint64_t value);

/* Starts a field whose `size` bytes the caller appends. */
void protobuf_put_size(struct buffer *out, unsigned field, size_t size);

void protobuf_put_bytes(struct buffer *out, unsigned field, struct bytes bytes);

/* Appends `inner`, and empties it for the next use. Its failure spreads. */
void protobuf_move(struct buffer *out, struct buffer *inner);

/* The same, as a nested message or a packed list. */
void protobuf_put_nested(struct buffer *out, unsigned field, struct buffer *inner);
