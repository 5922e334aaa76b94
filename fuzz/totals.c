#include "fuzz/totals.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/scoped.h"
#include "fuzz/harness.h"

#include <jansson.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
	GZIP_WINDOW_BITS = 16 + MAX_WBITS,
	WIRE_NUMBER = 0,
	WIRE_BYTES = 2,
	PROFILE_SAMPLE = 2,
	SAMPLE_VALUES = 2,
};

struct totals totals_of_folded(struct bytes text)
{
	struct totals totals = { 0 };
	while (text.size) {
		const uint8_t *end = memchr(text.data, '\n', text.size);
		const uint8_t *space =
			end ? memrchr(text.data, ' ', (size_t)(end - text.data)) : NULL;
		char *after = NULL;
		if (space)
			totals.weight += strtoull((const char *)space + 1, &after, 10);
		harness_expect(space && after == (const char *)end,
			       "a folded line ends in a weight");
		text = (struct bytes){ end + 1, text.size - (size_t)(end + 1 - text.data) };
	}
	return totals;
}

static void gunzip(struct bytes gzipped, struct buffer *out)
{
	z_stream stream = { .next_in = gzipped.data, .avail_in = (uInt)gzipped.size };
	int result = inflateInit2(&stream, GZIP_WINDOW_BITS);
	while (result == Z_OK) {
		stream.avail_out = BUFSIZ;
		stream.next_out = buffer_reserve(out, BUFSIZ);
		result = inflate(&stream, Z_NO_FLUSH);
		out->size = stream.total_out;
	}
	inflateEnd(&stream);
	harness_expect(result == Z_STREAM_END && !stream.avail_in, "a profile is one gzip stream");
}

static uint64_t read_varint(struct cursor *c)
{
	uint64_t value = 0;
	uint8_t byte = 0x80;
	for (unsigned shift = 0; shift < 64 && byte & 0x80; shift += 7) {
		byte = cursor_u8(c, "varint");
		value |= (uint64_t)(byte & 0x7f) << shift;
	}
	return value;
}

/* Goes on to the next field with this number that holds bytes. */
static bool next_field(struct cursor *message, unsigned number, struct cursor *field)
{
	while (cursor_left(message)) {
		uint64_t key = read_varint(message), value = read_varint(message);
		bool has_bytes = key % 8 == WIRE_BYTES;
		struct bytes bytes = cursor_bytes(message, has_bytes ? value : 0, "field");
		harness_expect(cursor_ok(message) && (has_bytes || key % 8 == WIRE_NUMBER),
			       "a profile is a protocol buffer");
		*field = cursor_over(bytes.data, bytes.size, false);
		if (has_bytes && key / 8 == number)
			return true;
	}
	return false;
}

struct totals totals_of_pprof(struct bytes gzipped)
{
	SCOPED(buffer) struct buffer bytes = { 0 };
	gunzip(gzipped, &bytes);
	struct totals totals = { 0 };
	struct cursor profile = cursor_over(bytes.data, bytes.size, false), sample, values;
	while (next_field(&profile, PROFILE_SAMPLE, &sample)) {
		harness_expect(next_field(&sample, SAMPLE_VALUES, &values), "a sample has values");
		uint64_t first = read_varint(&values);
		totals.first_event_weight += first;
		totals.weight += first;
		while (cursor_left(&values))
			totals.weight += read_varint(&values);
	}
	return totals;
}

/* As doubles, because jansson refuses an integer of 64 bits. */
static json_t *parse_json(struct bytes text)
{
	json_t *document =
		json_loadb((const char *)text.data, text.size,
			   JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
	harness_expect(document, "the output is JSON");
	return document;
}

static uint64_t sum_of(const json_t *list, const char *key, bool *is_rounded)
{
	uint64_t sum = 0;
	harness_expect(json_is_array(list), "the document has its list");
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *number = json_object_get(json_array_get(list, i), key);
		harness_expect(json_is_number(number) && json_number_value(number) >= 0,
			       "each item has its number");
		if (json_number_value(number) < 0x1p53)
			sum += (uint64_t)json_number_value(number);
		else
			*is_rounded = true;
	}
	return sum;
}

struct totals totals_of_json(struct bytes document)
{
	json_t *root = parse_json(document), *samples = json_object_get(root, "samples");
	struct totals totals = { .samples = json_array_size(samples) };
	totals.weight = sum_of(samples, "period", &totals.is_rounded);
	json_decref(root);
	return totals;
}

struct totals totals_of_info(struct bytes document)
{
	json_t *root = parse_json(document), *events = json_object_get(root, "events");
	struct totals totals = { 0 };
	totals.samples = sum_of(events, "samples", &totals.is_rounded);
	totals.weight = sum_of(events, "weight", &totals.is_rounded);
	json_decref(root);
	return totals;
}
