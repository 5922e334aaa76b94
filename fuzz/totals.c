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

static uint64_t count_in(struct bytes text, const char *part)
{
	uint64_t count = 0;
	const uint8_t *end = text.data + text.size;
	for (const uint8_t *at = text.data;
	     (at = memmem(at, (size_t)(end - at), part, strlen(part))); at++)
		count++;
	return count;
}

static bool comes_before(struct bytes a, struct bytes b)
{
	int order = memcmp(a.data, b.data, MIN(a.size, b.size));
	return order ? order < 0 : a.size < b.size;
}

/* Returns its stack. */
static struct bytes add_folded_line(struct totals *totals, const uint8_t *start, const uint8_t *end)
{
	const uint8_t *space = memrchr(start, ' ', (size_t)(end - start));
	harness_expect(space, "a folded line has a stack");
	char *after;
	uint64_t weight = strtoull((const char *)space + 1, &after, 10);
	harness_expect(after == (const char *)end, "a folded line ends in a weight");
	struct bytes stack = { start, (size_t)(space - start) };
	totals->weight += weight;
	totals->frames += weight * count_in(stack, ";");
	totals->unknown += weight * count_in(stack, ";[unknown]");
	return stack;
}

struct totals totals_of_folded(struct bytes text)
{
	struct totals totals = { 0 };
	struct bytes previous = { text.data, 0 };
	for (size_t at = 0; at < text.size;) {
		const uint8_t *end = memchr(text.data + at, '\n', text.size - at);
		harness_expect(end, "the last folded line is whole");
		struct bytes stack = add_folded_line(&totals, text.data + at, end);
		harness_expect(!at || comes_before(previous, stack),
			       "stacks are sorted and distinct");
		previous = stack;
		at = (size_t)(end + 1 - text.data);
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

static uint64_t number_in(const json_t *object, const char *key, struct totals *totals)
{
	const json_t *number = json_object_get(object, key);
	double value = json_number_value(number);
	harness_expect(json_is_number(number) && value >= 0, "each item has its number");
	totals->is_rounded |= value >= 0x1p53;
	return value < 0x1p53 ? (uint64_t)value : 0;
}

/* Whether folded stacks call it "[unknown]". */
static bool is_unknown(const json_t *frame)
{
	const char *symbol = json_string_value(json_object_get(frame, "symbol"));
	const char *dso = json_string_value(json_object_get(frame, "dso"));
	const char *name = symbol ? symbol : dso;
	return !name || !name[0] || !strcmp(name, "[unknown]") ||
	       (!symbol && !strcmp(dso, "unknown"));
}

static void add_json_sample(struct totals *totals, const json_t *sample)
{
	uint64_t weight = number_in(sample, "period", totals);
	const json_t *chain = json_object_get(sample, "callchain");
	harness_expect(json_array_size(chain), "a sample has a frame");
	totals->samples++;
	totals->weight += weight;
	totals->frames += weight * json_array_size(chain);
	for (size_t i = 0; i < json_array_size(chain); i++) {
		const json_t *frame = json_array_get(chain, i);
		if (is_unknown(frame))
			totals->unknown += weight;
	}
}

struct totals totals_of_json(struct bytes document)
{
	struct totals totals = { 0 };
	json_t *root = parse_json(document), *samples = json_object_get(root, "samples");
	for (size_t i = 0; i < json_array_size(samples); i++)
		add_json_sample(&totals, json_array_get(samples, i));
	json_decref(root);
	return totals;
}

static void add_firefox_thread(struct totals *totals, const json_t *thread)
{
	const json_t *samples = json_object_get(thread, "samples");
	const json_t *weights = json_object_get(samples, "weight");
	const json_t *stacks = json_object_get(samples, "stack");
	const json_t *times = json_object_get(samples, "time");
	const char *type = json_string_value(json_object_get(samples, "weightType"));
	double scale = type && !strcmp(type, "tracing-ms") ? 1e6 : 1, last_time = 0;
	uint64_t stack_count = number_in(json_object_get(thread, "stackTable"), "length", totals);
	for (size_t i = 0; i < json_array_size(weights); i++) {
		double weight = json_number_value(json_array_get(weights, i)) * scale + 0.5;
		double time = json_number_value(json_array_get(times, i));
		harness_expect(json_number_value(json_array_get(stacks, i)) < (double)stack_count,
			       "a sample's stack is in its thread's table");
		harness_expect(time >= last_time, "a thread's samples are in time order");
		last_time = time;
		totals->is_rounded |= weight >= 0x1p50;
		totals->weight += weight < 0x1p50 ? (uint64_t)weight : 0;
	}
}

struct totals totals_of_firefox(struct bytes document)
{
	struct totals totals = { 0 };
	json_t *root = parse_json(document), *threads = json_object_get(root, "threads");
	for (size_t i = 0; i < json_array_size(threads); i++)
		add_firefox_thread(&totals, json_array_get(threads, i));
	json_decref(root);
	return totals;
}

struct totals totals_of_info(struct bytes document)
{
	struct totals totals = { 0 };
	json_t *root = parse_json(document), *events = json_object_get(root, "events");
	for (size_t i = 0; i < json_array_size(events); i++) {
		/* The event wall, which has no attr, repeats what its parts hold. */
		if (!json_object_get(json_array_get(events, i), "attr"))
			continue;
		totals.samples += number_in(json_array_get(events, i), "samples", &totals);
		totals.weight += number_in(json_array_get(events, i), "weight", &totals);
	}
	json_decref(root);
	return totals;
}
