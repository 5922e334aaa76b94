#include "capture/sampling/drain.h"

/* Byte offsets in a record. */
enum {
	MISC_AT = 4,
	LOST_ID_AT = 8,
	THROTTLE_ID_AT = 16,
	THROTTLE_STREAM_ID_AT = 24,
};

struct drain drain_over(struct ring_set *rings, const struct event_list *events,
			bool drops_duplicates)
{
	return (struct drain){
		.rings = rings,
		.events = events,
		.drops_duplicates = drops_duplicates,
		.gap_from = UINT64_MAX,
		.synthesized.big_endian = HOST_BIG_ENDIAN,
	};
}

void drain_free(struct drain *drain)
{
	duplicate_filter_free(&drain->duplicates);
	buffer_free(&drain->synthesized);
	buffer_free(&drain->unwrapped);
	buffer_free(&drain->patched);
}

void drain_begin_pass(struct drain *drain)
{
	ring_set_snapshot(drain->rings);
	drain->rings_done = 0;
}

static uint32_t type_of(struct bytes record)
{
	return load_u32(record.data, HOST_BIG_ENDIAN);
}

/* The offset of a record's PERF_SAMPLE_IDENTIFIER; 0 if records have none. */
static size_t identifier_at(const struct drain *drain, struct bytes record)
{
	if (!(drain->events->all.items[0]->attr.sample_type & SAMPLE_IDENTIFIER) ||
	    record.size < RECORD_HEADER_SIZE + 8)
		return 0;
	return type_of(record) == RECORD_SAMPLE ? RECORD_HEADER_SIZE : record.size - 8;
}

static const struct instance_origin *origin_of(const struct drain *drain, struct bytes record)
{
	size_t at = identifier_at(drain, record);
	return at ? ring_set_origin_of(drain->rings, load_u64(record.data + at, HOST_BIG_ENDIAN))
		  : NULL;
}

/* A ring's data is read-only, so a record is changed in a copy. */
static bool patch(struct drain *drain, struct bytes *record, size_t at, uint64_t value,
		  size_t width, struct error *err)
{
	struct buffer *copy = &drain->patched;
	if (record->data != copy->data) {
		copy->size = 0;
		buffer_append(copy, record->data, record->size);
		if (copy->failed)
			return FAIL_MEMORY(err);
		record->data = copy->data;
	}
	if (at + width <= copy->size)
		store_uint(copy->data + at, value, width, HOST_BIG_ENDIAN);
	return true;
}

/* The stored events don't list the id of a late instance, so its records get one that they do. */
static bool replace_late_id(struct drain *drain, struct bytes *record, size_t spec,
			    struct error *err)
{
	size_t sampler = event_plan_sampler_of(drain->rings->plan, spec);
	uint64_t id = drain->events->all.items[sampler]->ids.items[0];
	uint32_t type = type_of(*record);
	if (type == RECORD_LOST && !patch(drain, record, LOST_ID_AT, id, 8, err))
		return false;
	if ((type == RECORD_THROTTLE || type == RECORD_UNTHROTTLE) &&
	    !(patch(drain, record, THROTTLE_ID_AT, id, 8, err) &&
	      patch(drain, record, THROTTLE_STREAM_ID_AT, id, 8, err)))
		return false;
	return patch(drain, record, identifier_at(drain, *record), id, 8, err);
}

static bool make_current(struct drain *drain, struct bytes bytes, struct error *err)
{
	drain->current = (struct raw_record){ .data = bytes.data,
					      .size = (uint32_t)bytes.size,
					      .offset = NO_OFFSET };
	if (!record_locate(drain->events, &drain->current, err))
		return false;
	uint32_t type = drain->current.type;
	if (type == RECORD_LOST || type == RECORD_LOST_SAMPLES || type == RECORD_THROTTLE) {
		struct record record;
		if (!record_decode(&drain->current, HOST_BIG_ENDIAN, &record, err))
			return false;
		loss_add(&drain->reported_loss, &record);
	}
	return true;
}

static bool take_from_ring(struct drain *drain, struct bytes record, enum ring_kind kind,
			   bool *is_duplicate, struct error *err)
{
	bool needs_origin = drain->rings->has_late_instances || drain->drops_duplicates;
	const struct instance_origin *origin = needs_origin ? origin_of(drain, record) : NULL;
	if (origin && origin->is_late && !replace_late_id(drain, &record, origin->spec, err))
		return false;
	if (kind == RING_SIDE_BAND && type_of(record) == RECORD_LOST &&
	    !patch(drain, &record, MISC_AT, MISC_LOST_SIDE_BAND, 2, err))
		return false;
	if (!make_current(drain, record, err))
		return false;
	return !origin || !drain->drops_duplicates ||
	       duplicate_filter_check(&drain->duplicates, drain->rings, &drain->current, origin,
				      is_duplicate, err);
}

/* The kernel tells of a loss only with its next record, but a full ring shows it at once. */
static void watch_for_gap(struct drain *drain, struct shared_ring *shared, struct bytes record)
{
	bool is_lost_record = record.size && type_of(record) == RECORD_LOST;
	if (record.size ? is_lost_record && !shared->awaits_lost_record : shared->is_full)
		drain->gap_from = MIN(drain->gap_from, shared->last_time);
	if (record.size || shared->is_full)
		shared->awaits_lost_record = !record.size;
}

static bool next_from_rings(struct drain *drain, const struct raw_record **raw, struct error *err)
{
	size_t cpu_count = drain->rings->cpus.count;
	while (!*raw && drain->rings_done < RING_KINDS * cpu_count) {
		enum ring_kind kind = (enum ring_kind)(drain->rings_done / cpu_count);
		struct cpu_rings *cpu =
			&drain->rings->cpus.items[drain->rings_done - kind * cpu_count];
		struct bytes record;
		bool is_duplicate = false;
		if (!ring_next(&cpu->rings[kind].ring, &drain->unwrapped, &record, err))
			return false;
		if (kind == RING_SIDE_BAND)
			watch_for_gap(drain, &cpu->rings[kind], record);
		drain->rings_done += !record.size;
		if (!record.size ||
		    (kind == RING_SWITCH_SAMPLES && type_of(record) != RECORD_SAMPLE))
			continue;
		if (!take_from_ring(drain, record, kind, &is_duplicate, err))
			return false;
		cpu->rings[kind].last_time = drain->current.time;
		if (!is_duplicate)
			*raw = &drain->current;
	}
	return true;
}

bool drain_next(struct drain *drain, const struct raw_record **raw, struct error *err)
{
	*raw = NULL;
	if (drain->synthesized_given == drain->synthesized.size) {
		drain->synthesized_given = drain->synthesized.size = 0;
		return next_from_rings(drain, raw, err);
	}
	const uint8_t *data = drain->synthesized.data + drain->synthesized_given;
	struct bytes record = { data, record_stated_size(data, HOST_BIG_ENDIAN) };
	drain->synthesized_given += record.size;
	if (!make_current(drain, record, err))
		return false;
	*raw = &drain->current;
	return true;
}
