/*
 * codec: states a layout once, for both directions. Private to format/.
 *
 * Each call reads its field into the variable when decoding, and writes it from there when
 * encoding. A failure sticks in the cursor or the buffer.
 */
#pragma once

#include "format/record.h"

struct codec {
	struct cursor *in;  /* NULL when encoding */
	struct buffer *out; /* NULL when decoding */
	size_t start;	    /* of the record, in `out` */
};

#define CODEC_INTEGER(name, type, read)                                              \
	/* NOLINTNEXTLINE(bugprone-macro-parentheses): a type */                     \
	static inline void name(struct codec *c, type *value, const char *field)     \
	{                                                                            \
		if (c->in)                                                           \
			*value = (type)read(c->in, field);                           \
		else                                                                 \
			buffer_append_uint(c->out, (uint64_t)*value, sizeof *value); \
	}

CODEC_INTEGER(codec_u8, uint8_t, cursor_u8)
CODEC_INTEGER(codec_u16, uint16_t, cursor_u16)
CODEC_INTEGER(codec_u32, uint32_t, cursor_u32)
CODEC_INTEGER(codec_i32, int32_t, cursor_u32)
CODEC_INTEGER(codec_u64, uint64_t, cursor_u64)

/* A length or count, `width` bytes wide, which is `known` when encoding. */
static inline uint64_t codec_count(struct codec *c, size_t width, uint64_t known, const char *field)
{
	if (!c->in) {
		buffer_append_uint(c->out, known, width);
		return known;
	}
	return width == 8   ? cursor_u64(c->in, field)
	       : width == 4 ? cursor_u32(c->in, field)
			    : cursor_u16(c->in, field);
}

/* Bytes that mean nothing, and are written as zeros. */
static inline void codec_spare(struct codec *c, size_t size, const char *field)
{
	if (c->in)
		cursor_bytes(c->in, size, field);
	else
		buffer_append_zeros(c->out, size);
}

/* Pads the record so far to whole words. Decoding does not insist on it. */
static inline void codec_pad(struct codec *c)
{
	if (!c->in)
		buffer_append_zeros(c->out, -(c->out->size - c->start) % 8);
}

/* How much is left when decoding, else 0. */
static inline size_t codec_left(const struct codec *c)
{
	return c->in ? cursor_left(c->in) : 0;
}

/* `count` items of `item_size` bytes. Encoding writes what `bytes` holds. */
static inline void codec_array(struct codec *c, struct bytes *bytes, uint64_t count,
			       size_t item_size, const char *field)
{
	if (c->in)
		*bytes = cursor_array(c->in, count, item_size, field);
	else
		buffer_append(c->out, bytes->data, bytes->size);
}

static inline void codec_rest(struct codec *c, struct bytes *bytes)
{
	codec_array(c, bytes, codec_left(c), 1, "data");
}

/* `count` items of `item_words` words. Encoding writes what `words` holds. */
static inline void codec_words(struct codec *c, struct words *words, uint64_t count,
			       size_t item_words, const char *field)
{
	if (c->in) {
		struct bytes span = cursor_array(c->in, count, 8 * item_words, field);
		*words = (struct words){ span.data, span.size / 8, c->in->big_endian };
	} else {
		words_encode(*words, c->out);
	}
}

/* A 64-bit count, then that many items. */
static inline void codec_counted_words(struct codec *c, struct words *words, size_t item_words,
				       const char *field)
{
	uint64_t count = codec_count(c, 8, words->count / item_words, field);
	codec_words(c, words, count, item_words, field);
}

/* Text that ends a body. */
static inline void codec_text(struct codec *c, const char **text, const char *field)
{
	if (c->in) {
		*text = cursor_string(c->in, field);
		return;
	}
	buffer_append_text(c->out, *text ? *text : "");
	buffer_append_zeros(c->out, 1);
	codec_pad(c);
}

/* A field of `size` bytes. Encoding fills it up with zeros. */
static inline void codec_fixed(struct codec *c, struct bytes *bytes, size_t size, const char *field)
{
	if (c->in) {
		*bytes = cursor_bytes(c->in, size, field);
		return;
	}
	buffer_append(c->out, bytes->data, MIN(bytes->size, size));
	buffer_append_zeros(c->out, size - MIN(bytes->size, size));
}

/* Text in a field of `size` bytes, or of fewer if the record ends there. */
static inline void codec_fixed_text(struct codec *c, struct bytes *text, size_t size,
				    const char *field)
{
	codec_fixed(c, text, c->in ? MIN(size, codec_left(c)) : size, field);
	*text = fixed_text(text->data, text->size);
}

/* The body of each type of record. */
#define X(number, NAME, stem) void layout_##stem(struct codec *c, struct record *r);
RECORD_TYPES(X) /* NOLINT(readability-redundant-declaration): types share layouts */
#undef X
