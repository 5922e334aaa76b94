#include "base/buffer.h"

#include "base/array.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ .big_endian = buffer->big_endian };
}

bool buffer_grow(struct buffer *buffer, size_t more)
{
	if (!buffer->failed && more < SIZE_MAX - buffer->size &&
	    array_grow(&buffer->data, &buffer->capacity, MAX(buffer->size + more + 1, 64), 1))
		return true;
	buffer->failed = true;
	buffer->capacity = buffer->size;
	return false;
}

void buffer_append_zeros(struct buffer *buffer, size_t count)
{
	uint8_t *room = buffer_reserve(buffer, count);
	if (room) {
		memset(room, 0, count);
		buffer->size += count;
	}
}

void buffer_append_decimal(struct buffer *buffer, uint64_t value)
{
	char digits[20];
	size_t start = sizeof digits;
	do
		digits[--start] = (char)('0' + value % 10);
	while (value /= 10);
	buffer_append(buffer, digits + start, sizeof digits - start);
}

void buffer_append_signed(struct buffer *buffer, int64_t value)
{
	if (value < 0)
		buffer_append(buffer, "-", 1);
	buffer_append_decimal(buffer, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void buffer_append_hex(struct buffer *buffer, uint64_t value)
{
	uint8_t *room = buffer_reserve(buffer, HEX_ROOM);
	if (room)
		buffer->size += (size_t)(store_hex(room, value) - room);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list args, again;
	va_start(args, format);
	va_copy(again, args);
	int length = vsnprintf(NULL, 0, format, args);
	char *room = length < 0 ? NULL : (char *)buffer_reserve(buffer, (size_t)length + 1);
	if (room)
		buffer->size += (size_t)vsnprintf(room, (size_t)length + 1, format, again);
	else
		buffer->failed = true;
	va_end(again);
	va_end(args);
}

const char *buffer_text(struct buffer *buffer)
{
	uint8_t *room = buffer_reserve(buffer, 1);
	if (!room || buffer->failed)
		return "";
	*room = 0;
	return (const char *)buffer->data;
}
