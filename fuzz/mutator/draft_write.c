#include "format/checksum.h"
#include "fuzz/mutator/draft.h"
#include "fuzz/mutator/file_header.h"

#include <stdlib.h>

#define MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" from a little-endian writer */

enum {
	LARGEST_ATTR = 256,
	MOST_FILLER_WORDS = 1024,
};

static uint32_t attr_size(const struct attr *attr)
{
	return MIN(MAX(attr->size & ~7U, ATTR_SIZE_FIRST), LARGEST_ATTR);
}

static void fit_words(struct words *words, size_t count)
{
	static const uint64_t filler[MOST_FILLER_WORDS];
	if (words->count < count)
		*words = words_of(filler, MOST_FILLER_WORDS);
	words->count = MIN(count, words->count);
}

static void fit_id(uint64_t *id, struct words ids)
{
	for (size_t i = 0; i < ids.count; i++)
		if (words_at(ids, i) == *id)
			return;
	if (ids.count)
		*id = words_at(ids, 0);
}

/* The attr may have changed since the sample was made, or the sample may be another event's. */
static void fit_sample(struct sample *sample, const struct draft_event *event)
{
	fit_id(&sample->id, event->ids);
	fit_words(&sample->user_regs.values, __builtin_popcountll(event->attr.regs_user));
	fit_words(&sample->intr_regs.values, __builtin_popcountll(event->attr.regs_intr));
	fit_words(&sample->branches.counters, sample->branches.entries.count / 3);
}

static void write_fields(const struct record *fields, struct buffer *out)
{
	struct error err;
	if (!record_encode(fields, out, &err) && err.status == STATUS_SYSTEM)
		abort();
}

void draft_write_record(const struct draft *draft, const struct draft_record *record,
			struct buffer *out)
{
	if (record->stored.size) {
		buffer_append(out, record->stored.data, record->stored.size);
		return;
	}
	const struct draft_event *owner =
		&draft->events[record->event % MAX(draft->event_count, 1)];
	const struct event event = { .attr = owner->attr };
	struct record fields = record->fields;
	fields.raw.event = &event;
	fit_id(&fields.trailer.id, owner->ids);
	if (fields.raw.type == RECORD_SAMPLE)
		fit_sample(&fields.sample, owner);
	if (fields.raw.type == RECORD_ATTR)
		fields.attr.attr.size = attr_size(&fields.attr.attr);
	write_fields(&fields, out);
}

static void end_round(struct sealer *sealer, size_t *start, bool is_last, struct buffer *out)
{
	if (!sealer)
		return;
	sealer_add(sealer, (struct bytes){ out->data + *start, out->size - *start });
	sealer_end_round(sealer, is_last, out);
	*start = out->size;
}

static void write_records(const struct draft *draft, struct buffer *out)
{
	struct error err;
	size_t start = draft->is_pipe ? 0 : out->size;
	struct sealer *sealer = draft->is_sealed ? sealer_new(draft->is_pipe, start, &err) : NULL;
	for (size_t i = 0; i < draft->record_count; i++) {
		draft_write_record(draft, &draft->records[i], out);
		if (draft->records[i].fields.raw.type == RECORD_FINISHED_ROUND)
			end_round(sealer, &start, false, out);
	}
	end_round(sealer, &start, true, out);
	sealer_free(sealer);
}

static void write_pipe(const struct draft *draft, struct buffer *out)
{
	buffer_append_uint(out, HEADER_SIZE_IN_PIPE, 8);
	for (size_t i = 0; i < draft->event_count; i++) {
		const struct draft_event *event = &draft->events[i];
		struct record record = { .raw.type = RECORD_ATTR,
					 .attr = { event->attr, event->ids } };
		record.attr.attr.size = attr_size(&event->attr);
		write_fields(&record, out);
	}
	for (size_t i = 0; i < draft->feature_count; i++) {
		const struct draft_feature *feature = &draft->features[i];
		write_fields(&(struct record){ .raw.type = RECORD_FEATURE,
					       .feature = { feature->number, feature->section } },
			     out);
	}
	if (draft->is_sealed)
		seal_pipe(out);
	write_records(draft, out);
}

static void store_word(struct buffer *out, size_t at, uint64_t value)
{
	if (out->failed)
		abort();
	store_uint(out->data + at, value, 8, out->big_endian);
}

/* The section runs from `start` to the end of what is written so far. */
static void store_section(struct buffer *out, size_t pair, size_t start)
{
	store_word(out, pair, start);
	store_word(out, pair + 8, out->size - start);
}

static void write_attrs(const struct draft *draft, struct buffer *out)
{
	uint32_t size = attr_size(&draft->events[0].attr);
	size_t slots = out->size, slot_size = size + SECTION_PAIR_SIZE;
	for (size_t i = 0; i < draft->event_count; i++) {
		attr_encode(&draft->events[i].attr, size, out);
		buffer_append_zeros(out, SECTION_PAIR_SIZE);
	}
	store_word(out, HEADER_SLOT_SIZE_AT, slot_size);
	store_section(out, HEADER_ATTRS_AT, slots);
	for (size_t i = 0; i < draft->event_count; i++) {
		size_t ids = out->size;
		words_encode(draft->events[i].ids, out);
		store_section(out, slots + i * slot_size + size, ids);
	}
}

static void write_features(const struct draft *draft, struct buffer *out)
{
	uint64_t map[FEATURE_LIMIT / 64] = { 0 };
	size_t table = out->size;
	buffer_append_zeros(out, draft->feature_count * SECTION_PAIR_SIZE);
	for (size_t i = 0; i < draft->feature_count; i++) {
		const struct draft_feature *feature = &draft->features[i];
		size_t start = out->size;
		buffer_append(out, feature->section.data, feature->section.size);
		store_section(out, table + i * SECTION_PAIR_SIZE, start);
		map[feature->number / 64] |= BIT(feature->number % 64);
	}
	for (size_t i = 0; i < COUNT_OF(map); i++)
		store_word(out, HEADER_FEATURE_MAP_AT + 8 * i, map[i]);
}

static void write_file(const struct draft *draft, struct buffer *out)
{
	buffer_append_uint(out, HEADER_SIZE_IN_FILE, 8);
	buffer_append_zeros(out,
			    HEADER_SIZE_IN_FILE - out->size + (draft->is_sealed ? SEAL_SIZE : 0));
	write_attrs(draft, out);
	size_t data = out->size;
	write_records(draft, out);
	store_section(out, HEADER_DATA_AT, data);
	size_t tail = out->size;
	write_features(draft, out);
	if (draft->is_sealed)
		seal_file(out->data, data, (struct bytes){ out->data + tail, out->size - tail },
			  tail);
}

void draft_write(const struct draft *draft, struct buffer *out)
{
	out->size = 0;
	out->big_endian = draft->big_endian;
	buffer_append_uint(out, MAGIC, 8);
	(draft->is_pipe ? write_pipe : write_file)(draft, out);
	if (out->failed)
		abort();
}
