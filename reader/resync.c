#include "reader/resync.h"

#include "reader/record_bounds.h"

#define ONE_DAY_NS (UINT64_C(86400) * 1000000000)

enum {
	WITNESSES = 3, /* this many valid records in a row end the damage */
	LARGEST_WITNESS = 1 << 20,
	LARGEST_PID = 1 << 22,
	LARGEST_EXCESS = 8, /* hiperf ends a sample with the number of its stack */
	ADDRESS_BITS = 48,
	PERIOD_BITS = 48,
};

static bool has_excess(const struct record *record)
{
	return record->raw.type == RECORD_SAMPLE && record->sample.excess.size > LARGEST_EXCESS;
}

static bool is_valid(struct bytes bytes, const struct recording *recording)
{
	struct raw_record raw = { .data = bytes.data, .size = (uint32_t)bytes.size };
	struct record record;
	struct error ignored;
	return record_locate(&recording->events, &raw, &ignored) &&
	       record_decode(&raw, recording->big_endian, &record, &ignored) &&
	       !has_excess(&record);
}

static bool records_start_here(struct window *window, const struct recording *recording)
{
	size_t at = 0;
	for (unsigned found = 0; found < WITNESSES;) {
		struct bytes rest = { window->data + window->start + at, window_left(window) - at };
		if (rest.size >= RECORD_HEADER_SIZE &&
		    !bounds_has_known_type(rest, recording->big_endian))
			return found && bounds_is_text(rest);
		uint64_t size;
		enum bounds bounds = bounds_measure(rest, recording->big_endian, &size);
		if (bounds == BOUNDS_BAD || size > LARGEST_WITNESS)
			return false;
		if (bounds == BOUNDS_SHORT) {
			/* The input's end counts as two valid records, or as one if it is inside a
			 * record. */
			if (!window_fill(window, at + size))
				return found + (window_left(window) == at ? 2 : 1) >= WITNESSES;
		} else if (is_valid((struct bytes){ rest.data, size }, recording)) {
			at += size;
			found++;
		} else {
			return false;
		}
	}
	return true;
}

void resync_skip(struct window *window, const struct recording *recording)
{
	/* Byte by byte, because a record or damage can have any length. */
	do
		window->start++;
	while (window_fill(window, 1) && !records_start_here(window, recording));
}

static bool all_are(const uint8_t *bytes, size_t count, uint8_t value)
{
	while (count && bytes[count - 1] == value)
		count--;
	return !count;
}

static bool ends_in_filler(const struct raw_record *raw, uint8_t filler)
{
	/* Small numbers end in zeros, and the kernel's addresses in ones. */
	bool is_natural = !filler || (filler == 0xff && (raw->misc & MISC_CPU_MODE) != MODE_USER);
	size_t count = is_natural ? 8 : 1;
	return all_are(raw->data + raw->size - count, count, filler);
}

/* Whether a word looks like a number or an address: its top 16 bits are all zeros or all ones. */
static bool is_field(const uint8_t *word, bool big_endian)
{
	uint16_t top = load_u64(word, big_endian) >> 48;
	return !top || top == UINT16_MAX;
}

static bool is_address(uint64_t value)
{
	return (value + BIT(ADDRESS_BITS)) >> (ADDRESS_BITS + 1) == 0 || value == CHAIN_TRUNCATED;
}

static bool has_wild_fields(const struct record *record, uint64_t earlier)
{
	uint64_t time = record->raw.time;
	if (time && earlier && MAX(time, earlier) - MIN(time, earlier) > ONE_DAY_NS)
		return true;
	if (record->raw.type != RECORD_SAMPLE)
		return false;
	const struct sample *sample = &record->sample;
	struct words chain = sample->callchain;
	return sample->pid < -1 || sample->pid > LARGEST_PID || sample->tid < -1 ||
	       sample->tid > LARGEST_PID || sample->period >> PERIOD_BITS ||
	       !is_address(sample->ip) ||
	       (chain.count && !is_address(words_at(chain, chain.count - 1)));
}

/*
 * If only a file's header is unfinished, the feature table follows the last record. The table
 * starts with the offset of its own end.
 */
static bool is_feature_table(const struct raw_record *raw, struct bytes after, bool big_endian)
{
	uint64_t distance = load_u64(after.data, big_endian) - (raw->offset + raw->size);
	return distance && distance <= 16 * FEATURE_LIMIT && distance % 16 == 0;
}

bool resync_suspects(const struct record *record, uint64_t earlier, struct bytes after,
		     bool big_endian)
{
	if (has_excess(record))
		return true;
	if (bounds_has_known_type(after, big_endian) ||
	    is_feature_table(&record->raw, after, big_endian))
		return false;
	if (all_are(after.data, RECORD_HEADER_SIZE, after.data[0]))
		return !record_type_name(record->raw.type) ||
		       ends_in_filler(&record->raw, after.data[0]);
	if (bounds_is_text(after))
		return false;
	/* A field in place of a header means that bytes are missing, maybe from this record. */
	return !record_type_name(record->raw.type) || is_field(after.data, big_endian) ||
	       has_wild_fields(record, earlier);
}
