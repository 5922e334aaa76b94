#include "format/record.h"

#include "format/codec.h"

#include <inttypes.h>

typedef void layout_function(struct codec *c, struct record *r);

const char *cpu_mode_name(enum cpu_mode mode)
{
	static const char *const names[] = {
		"unknown", "kernel", "user", "hypervisor", "guest_kernel", "guest_user",
	};
	return names[(size_t)mode < COUNT_OF(names) ? mode : MODE_UNKNOWN];
}

const char *record_type_name(uint32_t type)
{
	switch (type) {
#define X(number, NAME, stem) \
	case number:          \
		return #NAME;
		RECORD_TYPES(X)
#undef X
	default:
		return NULL;
	}
}

static layout_function *layout_of(uint32_t type)
{
	switch (type) { /* NOLINTBEGIN(bugprone-branch-clone): types share layouts */
#define X(number, NAME, stem) \
	case number:          \
		return layout_##stem;
		RECORD_TYPES(X)
#undef X
	default: /* NOLINTEND(bugprone-branch-clone) */
		return NULL;
	}
}

uint64_t record_payload_size(const uint8_t *data, uint32_t size, bool big_endian)
{
	uint32_t type = load_u32(data, big_endian);
	if (type == RECORD_AUXTRACE && size >= RECORD_HEADER_SIZE + 8)
		return load_u64(data + RECORD_HEADER_SIZE, big_endian);
	if (type != RECORD_TRACING_DATA || size < RECORD_HEADER_SIZE + 4)
		return 0;
	uint32_t payload = load_u32(data + RECORD_HEADER_SIZE, big_endian);
	return payload <= size - (RECORD_HEADER_SIZE + 4) ? 0 : payload;
}

/*
 * Tries each position at which some event keeps its id. There is only one, unless the writer mixed
 * layouts. `id` gets the last value tried, or 0 if the record is too short for any.
 */
static const struct event *find_by_id(const struct event_list *events, const struct raw_record *raw,
				      uint64_t *id)
{
	bool is_sample = raw->type == RECORD_SAMPLE;
	uint32_t positions = is_sample ? events->id_positions : events->trailer_id_positions;
	for (*id = 0; positions; positions &= positions - 1) {
		uint32_t position = 8 * (uint32_t)__builtin_ctz(positions);
		if (position + 8 > raw->size)
			break;
		*id = load_u64(raw->data + (is_sample ? position : raw->size - position),
			       events->big_endian);
		const struct event *event = event_list_find(events, *id);
		if (event &&
		    position == (is_sample ? event->id_position : event->trailer_id_position))
			return event;
	}
	return NULL;
}

static bool find_sample_event(const struct event_list *events, struct raw_record *raw,
			      struct error *err)
{
	if (!events->all.count) {
		error_set(err, STATUS_MALFORMED, raw->offset,
			  "a SAMPLE record comes before any event is described");
		error_hint(err, "a stream from --tail-synthesize can't be read without its end");
		return false;
	}
	uint64_t id;
	raw->event = find_by_id(events, raw, &id);
	if (raw->event)
		return true;
	if (id)
		return FAIL_AT(err, STATUS_MALFORMED, raw->offset,
			       "SAMPLE record: its id %" PRIu64 " belongs to no event", id);
	if (events->id_positions) {
		raw->event = events->all.items[0]; /* synthesized samples have id 0 */
		return true;
	}
	if (events->sampling_count != 1)
		return FAIL_AT(err, STATUS_MALFORMED, raw->offset,
			       "SAMPLE record: it has no id to tell which of %zu events it is of",
			       events->all.count);
	raw->event = events->last_sampling;
	return true;
}

/* A side-band record with an unknown id, such as a synthesized one, belongs to the first event. */
static void locate_side_band(const struct event_list *events, struct raw_record *raw)
{
	uint64_t id;
	const struct event *event = events->all.count > 1 ? find_by_id(events, raw, &id) : NULL;
	raw->event = event = event ? event : events->all.items[0];
	if (event->trailer_time_position && raw->size - RECORD_HEADER_SIZE >= event->trailer_size)
		raw->time = record_time_at(raw->data, raw->size - event->trailer_time_position,
					   events->big_endian);
}

bool record_locate(const struct event_list *events, struct raw_record *raw, struct error *err)
{
	raw->type = load_u32(raw->data, events->big_endian);
	raw->misc = load_u16(raw->data + 4, events->big_endian);
	raw->event = NULL;
	raw->time = 0;

	if (LIKELY(raw->type == RECORD_SAMPLE)) {
		if (events->all.count == 1)
			raw->event = events->all.items[0];
		else if (!find_sample_event(events, raw, err))
			return false;
		raw->time =
			record_sample_time(raw->event, raw->data, raw->size, events->big_endian);
	} else if (raw->type < RECORD_FIRST_TOOL_TYPE && layout_of(raw->type) &&
		   events->all.count) {
		locate_side_band(events, raw);
	}
	return true;
}

/* The fields in the trailer of this record. */
static uint64_t trailer_fields(const struct raw_record *raw)
{
	bool has_trailer = raw->type < RECORD_FIRST_TOOL_TYPE && raw->type != RECORD_SAMPLE &&
			   raw->event && raw->event->attr.flags & ATTR_SAMPLE_ID_ALL;
	return has_trailer ? raw->event->attr.sample_type : 0;
}

static void layout_trailer(struct codec *c, uint64_t fields, struct record_trailer *trailer)
{
	if (fields & SAMPLE_TID) {
		codec_i32(c, &trailer->pid, "trailer");
		codec_i32(c, &trailer->tid, "trailer");
	}
	if (fields & SAMPLE_TIME)
		codec_u64(c, &trailer->time, "trailer");
	if (fields & SAMPLE_ID)
		codec_u64(c, &trailer->id, "trailer");
	if (fields & SAMPLE_STREAM_ID)
		codec_u64(c, &trailer->stream_id, "trailer");
	if (fields & SAMPLE_CPU) {
		codec_i32(c, &trailer->cpu, "trailer");
		codec_spare(c, 4, "trailer");
	}
	if (fields & SAMPLE_IDENTIFIER)
		codec_u64(c, &trailer->id, "trailer");
}

static void decode_other(struct cursor *in, struct record *record)
{
	struct raw_record raw = record->raw;
	memset(record, 0, sizeof *record);
	record->raw = raw;
	record->trailer.pid = record->trailer.tid = record->trailer.cpu = -1;

	uint64_t fields = trailer_fields(&raw);
	size_t trailer_size = fields ? raw.event->trailer_size : 0;
	if (trailer_size > cursor_left(in)) {
		cursor_fail(in, "trailer", "runs past the end");
		return;
	}
	in->size -= trailer_size;
	struct cursor end = cursor_over(in->data + in->size, trailer_size, in->big_endian);
	layout_trailer(&(struct codec){ .in = &end }, fields, &record->trailer);

	layout_function *layout = layout_of(raw.type);
	if (layout)
		layout(&(struct codec){ .in = in }, record);
}

static __attribute__((noinline)) bool decode_checking_each_field(struct record *record,
								 bool big_endian, struct error *err)
{
	const struct raw_record *raw = &record->raw;
	struct cursor in = cursor_over(raw->data, raw->size, big_endian);
	in.position = RECORD_HEADER_SIZE;
	if (raw->type == RECORD_SAMPLE)
		sample_decode(&in, &raw->event->attr, &record->sample);
	else
		decode_other(&in, record);
	if (LIKELY(cursor_ok(&in)))
		return true;
	return FAIL_AT(err, STATUS_MALFORMED, raw->offset,
		       "%s record of %" PRIu32 " bytes: field %s, at its byte %zu, %s",
		       record_type_name(raw->type), raw->size, in.bad_field, in.bad_position,
		       in.bad_reason);
}

bool record_decode(const struct raw_record *raw, bool big_endian, struct record *record,
		   struct error *err)
{
	record->raw = *raw;
	struct bytes body = { raw->data + RECORD_HEADER_SIZE, raw->size - RECORD_HEADER_SIZE };
	if (LIKELY(raw->type == RECORD_SAMPLE && big_endian == HOST_BIG_ENDIAN &&
		   sample_decode_simple(body, raw->event, &record->sample)))
		return true;
	return decode_checking_each_field(record, big_endian, err);
}

/* Fills in the size, which simpleperf's own records extend into `misc`. */
static bool close_record(struct buffer *out, size_t start, uint32_t type, struct error *err)
{
	size_t size = out->size - start;
	bool is_wide = record_has_wide_size(type);
	if (size > (is_wide ? UINT32_MAX : RECORD_MAX_SIZE)) {
		out->size = start;
		return FAIL(err, STATUS_UNSUPPORTED,
			    "a %s record of %zu bytes is larger than the format allows",
			    record_type_name(type), size);
	}
	if (is_wide)
		store_uint(out->data + start + 4, size >> 16, 2, out->big_endian);
	store_uint(out->data + start + 6, size, 2, out->big_endian);
	return true;
}

bool record_encode(const struct record *record, struct buffer *out, struct error *err)
{
	const struct raw_record *raw = &record->raw;
	layout_function *layout = layout_of(raw->type);
	if (!layout)
		return FAIL(err, STATUS_UNSUPPORTED,
			    "can't write a record of unknown type %" PRIu32, raw->type);

	struct codec c = { .out = out, .start = out->size };
	buffer_append_uint(out, raw->type, 4);
	buffer_append_uint(out, raw->misc, 2);
	buffer_append_uint(out, 0, 2);
	struct record copy = *record; /* a layout takes its fields by address */
	layout(&c, &copy);
	layout_trailer(&c, trailer_fields(raw), &copy.trailer);
	if (out->failed)
		return FAIL_MEMORY(err);
	return close_record(out, c.start, raw->type, err);
}
