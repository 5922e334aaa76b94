/* This does not use reader/, whose faults would end the fuzzer in place of the harness. */
#include "format/checksum.h"
#include "fuzz/mutator/draft.h"
#include "fuzz/mutator/file_header.h"

#include <stdlib.h>

struct parse {
	struct draft *draft;
	struct bytes input;
	struct event_list events;
};

static struct bytes part_of(struct bytes whole, uint64_t offset, uint64_t size)
{
	offset = MIN(offset, whole.size);
	return (struct bytes){ whole.data + offset, (size_t)MIN(size, whole.size - offset) };
}

static uint64_t word_at(const struct parse *p, uint64_t offset)
{
	struct bytes word = part_of(p->input, offset, 8);
	return word.size == 8 ? load_u64(word.data, p->draft->big_endian) : 0;
}

static struct bytes section_at(const struct parse *p, uint64_t pair)
{
	return part_of(p->input, word_at(p, pair), word_at(p, pair + 8));
}

static void add_event(struct parse *p, struct attr attr, struct words ids)
{
	struct error err;
	if (p->draft->event_count == DRAFT_MOST_EVENTS)
		return;
	if (!event_list_add(&p->events, &attr, ids, &err))
		abort();
	p->draft->events[p->draft->event_count++] = (struct draft_event){ attr, ids };
}

void draft_set_feature(struct draft *draft, struct draft_feature feature)
{
	size_t at = 0;
	while (at < draft->feature_count && draft->features[at].number < feature.number)
		at++;
	if (at == draft->feature_count || draft->features[at].number != feature.number) {
		if (draft->feature_count == DRAFT_MOST_FEATURES)
			return;
		memmove(&draft->features[at + 1], &draft->features[at],
			(draft->feature_count++ - at) * sizeof feature);
	}
	draft->features[at] = feature;
}

static void add_record(struct parse *p, struct bytes bytes, bool has_payload)
{
	struct draft *draft = p->draft;
	struct raw_record raw = { .data = bytes.data, .size = (uint32_t)bytes.size };
	struct draft_record record = { 0 };
	const struct record *fields = &record.fields;
	struct error err;
	if (is_checksum_record(bytes)) {
		draft->is_sealed = true;
	} else if (!record_locate(&p->events, &raw, &err) || !record_type_name(raw.type) ||
		   !record_decode(&raw, draft->big_endian, &record.fields, &err) || has_payload) {
		draft->records[draft->record_count++] = (struct draft_record){ .stored = bytes };
	} else if (raw.type == RECORD_ATTR && !draft->record_count) {
		add_event(p, fields->attr.attr, fields->attr.ids);
	} else if (raw.type == RECORD_FEATURE && !draft->record_count) {
		if (fields->feature.section.size)
			draft_set_feature(
				draft, (struct draft_feature){ fields->feature.id % FEATURE_LIMIT,
							       fields->feature.section });
	} else {
		record.event = raw.event ? raw.event->index : 0;
		record.fields.raw.event = NULL;
		draft->records[draft->record_count++] = record;
	}
}

static void read_records(struct parse *p, struct bytes data)
{
	bool big_endian = p->draft->big_endian;
	while (data.size >= RECORD_HEADER_SIZE && p->draft->record_count < DRAFT_MOST_RECORDS) {
		uint32_t size = record_stated_size(data.data, big_endian);
		if (size < RECORD_HEADER_SIZE || size > data.size)
			return;
		uint64_t payload = record_payload_size(data.data, size, big_endian);
		if (payload > data.size - size)
			return;
		add_record(p, part_of(data, 0, size + payload), payload);
		data = part_of(data, size + payload, data.size);
	}
}

static void read_attrs(struct parse *p)
{
	struct bytes slots = section_at(p, HEADER_ATTRS_AT);
	uint64_t slot_size = word_at(p, HEADER_SLOT_SIZE_AT);
	if (slot_size < ATTR_SIZE_FIRST + SECTION_PAIR_SIZE)
		return;
	for (; slot_size <= slots.size; slots = part_of(slots, slot_size, slots.size)) {
		struct bytes stored = part_of(slots, 0, slot_size - SECTION_PAIR_SIZE);
		struct bytes ids =
			section_at(p, (size_t)(stored.data - p->input.data) + stored.size);
		struct attr attr;
		attr_decode(stored, p->draft->big_endian, &attr);
		attr.size = (uint32_t)stored.size;
		add_event(p, attr, (struct words){ ids.data, ids.size / 8, p->draft->big_endian });
	}
}

static void read_file(struct parse *p)
{
	read_attrs(p);
	uint64_t start = word_at(p, HEADER_DATA_AT), size = word_at(p, HEADER_DATA_AT + 8);
	read_records(p, part_of(p->input, start, size ? size : p->input.size));
	uint64_t pair = start + size;
	for (unsigned first = 0; size && first < FEATURE_LIMIT; first += 64) {
		uint64_t present = word_at(p, HEADER_FEATURE_MAP_AT + first / 8);
		for (; present; present &= present - 1, pair += SECTION_PAIR_SIZE)
			draft_set_feature(p->draft,
					  (struct draft_feature){ first + __builtin_ctzll(present),
								  section_at(p, pair) });
	}
}

void draft_read(struct draft *draft, struct bytes input)
{
	memset(draft, 0, offsetof(struct draft, records));
	draft->big_endian = input.size && input.data[0] == '2';
	struct parse p = { draft, input, .events.big_endian = draft->big_endian };
	draft->is_pipe = word_at(&p, HEADER_SIZE_AT) == HEADER_SIZE_IN_PIPE;
	if (draft->is_pipe)
		read_records(&p, part_of(input, HEADER_SIZE_IN_PIPE, input.size));
	else
		read_file(&p);
	if (!draft->event_count)
		add_event(&p, (struct attr){ .sample_type = SAMPLE_SIMPLE_FIELDS },
			  (struct words){ 0 });
	event_list_free(&p.events);
}
