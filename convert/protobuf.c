#include "convert/protobuf.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_SIZED = 2,
};

void protobuf_put_number(struct buffer *out, unsigned field, uint64_t value)
{
	if (!value)
		return;
	varint_append(out, field << 3 | WIRE_VARINT);
	varint_append(out, value);
}

void protobuf_put_size(struct buffer *out, unsigned field, size_t size)
{
	varint_append(out, field << 3 | WIRE_SIZED);
	varint_append(out, size);
}

void protobuf_put_bytes(struct buffer *out, unsigned field, struct bytes bytes)
{
	protobuf_put_size(out, field, bytes.size);
	buffer_append(out, bytes.data, bytes.size);
}

void protobuf_move(struct buffer *out, struct buffer *inner)
{
	buffer_append(out, inner->data, inner->size);
	out->failed |= inner->failed;
	inner->size = 0;
}

void protobuf_put_nested(struct buffer *out, unsigned field, struct buffer *inner)
{
	protobuf_put_size(out, field, inner->size);
	protobuf_move(out, inner);
}
