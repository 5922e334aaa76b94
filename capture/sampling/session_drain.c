/* Takes a session's records from its rings, and accounts for those that were lost. */
#include "capture/sampling/session_state.h"

enum {
	/* Where a record's body keeps ids. */
	LOST_ID_AT = 8,
	THROTTLE_ID_AT = 16,
	THROTTLE_STREAM_ID_AT = 24,
	MISC_AT = 4,
};

/* Sums what the streams of one event have lost, as the kernel counts it. */
static bool read_lost(const struct session *session, size_t spec, uint64_t *lost, bool *may_be_more,
		      struct error *err)
{
	const struct perf_event_attr *attr = &session->specs.items[spec].attr;
	*lost = session->states[spec].lost_when_closed;
	for (size_t slot = 0; attr->sample_period && slot < session->slots.count; slot++) {
		const struct channel *channel =
			&session->slots.items[slot].channels[channel_kind_of(session, spec)];
		for (size_t i = 0; i < channel->streams.count; i++) {
			struct stream_counts counts = { 0 };
			if (channel->streams.items[i].spec != spec)
				continue;
			if ((attr->read_format & READ_LOST) &&
			    !stream_read(session, &channel->streams.items[i], &counts, err))
				return false;
			*lost += counts.lost;
			*may_be_more |= !counts.is_known && channel->was_full;
		}
	}
	return true;
}

bool session_count_loss(struct session *session, struct session_loss *loss, struct error *err)
{
	*loss = (struct session_loss){ .throttles = session->loss.throttles };
	uint64_t totals[CHANNEL_KINDS] = { 0 };
	for (size_t i = 0; i < session->specs.count; i++) {
		uint64_t lost;
		if (!read_lost(session, i, &lost, &loss->may_be_more, err))
			return false;
		totals[channel_kind_of(session, i)] += lost;
	}
	struct loss so_far = session->loss;
	so_far.in_closing_totals = totals[CHANNEL_SAMPLES];
	loss->samples = loss_total(&so_far);
	loss->side_band = MAX(so_far.side_band, totals[CHANNEL_SIDE_BAND]);
	return true;
}

/* The kernel reports a loss only when the next record fits, so the last ones need this. */
static bool add_closing_totals(struct session *session, struct error *err)
{
	uint64_t side_band = 0;
	for (size_t i = 0; i < session->specs.count; i++) {
		uint64_t lost;
		bool may_be_more = false;
		if (!read_lost(session, i, &lost, &may_be_more, err))
			return false;
		const struct event *event = event_of(session, i);
		struct record total = {
			.raw = { .type = RECORD_LOST_SAMPLES, .event = event },
			.trailer.id = event->ids.items[0],
			.lost_samples.count = lost,
		};
		if (i >= session->sampler_count)
			side_band += lost;
		else if (lost && !record_encode(&total, &session->made_up, err))
			return false;
	}
	const struct event *first = event_of(session, 0);
	struct record rest = {
		.raw = { .type = RECORD_LOST, .misc = MISC_LOST_SIDE_BAND, .event = first },
		.trailer.id = first->ids.items[0],
		.lost = { first->ids.items[0], side_band - session->loss.side_band },
	};
	return side_band <= session->loss.side_band || record_encode(&rest, &session->made_up, err);
}

/* Samples first: the side-band that came before them is then within its own snapshot. */
static bool begin_pass(struct session *session, struct error *err)
{
	if (!watch_look(session, err))
		return false;
	for (int kind = CHANNEL_SAMPLES; kind >= CHANNEL_SIDE_BAND; kind--) {
		for (size_t i = 0; i < session->slots.count; i++) {
			struct channel *channel = &session->slots.items[i].channels[kind];
			uint64_t waiting = ring_snapshot(&channel->ring);
			if (waiting)
				channel->was_full = waiting > channel->ring.size / 4 * 3;
		}
	}
	session->in_pass = true;
	session->pass_is_last = session->is_stopped;
	session->position = 0;
	return true;
}

/* Where a record from a ring has its id; 0 if records have none. */
static size_t id_position(const struct session *session, struct bytes record)
{
	if (!(event_of(session, 0)->attr.sample_type & SAMPLE_IDENTIFIER) || record.size < 16)
		return 0;
	return load_u32(record.data, HOST_BIG_ENDIAN) == RECORD_SAMPLE ? RECORD_HEADER_SIZE
								       : record.size - 8;
}

static const struct origin *origin_of(const struct session *session, struct bytes record)
{
	size_t at = id_position(session, record);
	uint32_t index =
		at ? map_get(&session->origin_by_id, load_u64(record.data + at, HOST_BIG_ENDIAN))
		   : NO_INDEX;
	return index == NO_INDEX ? NULL : &session->origins.items[index];
}

/* Rings can't be written to, so a record is changed in a copy. */
static bool patch(struct session *session, struct bytes *record, size_t at, uint64_t value,
		  size_t width, struct error *err)
{
	struct buffer *copy = &session->patched;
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

/* The events have been written with their ids, so a later stream goes by one of those. */
static bool rename_late_stream(struct session *session, struct bytes *record,
			       const struct origin *origin, struct error *err)
{
	uint64_t id = event_of(session, origin->spec)->ids.items[0];
	uint32_t type = load_u32(record->data, HOST_BIG_ENDIAN);
	if (type == RECORD_LOST && !patch(session, record, LOST_ID_AT, id, 8, err))
		return false;
	if ((type == RECORD_THROTTLE || type == RECORD_UNTHROTTLE) &&
	    !(patch(session, record, THROTTLE_ID_AT, id, 8, err) &&
	      patch(session, record, THROTTLE_STREAM_ID_AT, id, 8, err)))
		return false;
	return patch(session, record, id_position(session, *record), id, 8, err);
}

static uint64_t copy_key(const struct session *session, int32_t tid, size_t slot, size_t spec)
{
	return pair_key((uint32_t)tid, (uint32_t)(slot * session->specs.count + spec));
}

/* A new task may have the tid of an earlier one. */
static bool forget_thread(struct session *session, int32_t tid)
{
	for (size_t slot = 0; slot < session->slots.count; slot++) {
		for (size_t spec = 0; spec < session->specs.count; spec++) {
			uint64_t key = copy_key(session, tid, slot, spec);
			if (map_get(&session->chosen_thread, key) != NO_INDEX &&
			    !map_put(&session->chosen_thread, key, 0))
				return false;
		}
	}
	return true;
}

/*
 * A thread that started during attachment may hold an event twice: inherited, and opened on it.
 * Nothing tells beforehand, so the copy that speaks first counts and the other is dropped.
 */
static bool is_repeat(struct session *session, const struct origin *origin, bool *repeat,
		      struct error *err)
{
	struct record record;
	uint32_t type = session->current.type;
	if (type == RECORD_LOST || type == RECORD_LOST_SAMPLES)
		return true;
	if (!record_decode(&session->current, HOST_BIG_ENDIAN, &record, err))
		return false;
	int32_t tid = type == RECORD_SAMPLE ? record.sample.tid : record.trailer.tid;
	uint64_t key = copy_key(session, tid, origin->slot, origin->spec);
	uint32_t chosen = map_get(&session->chosen_thread, key), own = origin->thread + 1;
	if (chosen && chosen != NO_INDEX)
		*repeat = chosen != own;
	else if (!map_put(&session->chosen_thread, key, own))
		return FAIL_MEMORY(err);
	return *repeat || type != RECORD_FORK || forget_thread(session, record.task.tid) ||
	       FAIL_MEMORY(err);
}

static bool make_current(struct session *session, struct bytes bytes, struct error *err)
{
	session->current = (struct raw_record){ .data = bytes.data,
						.size = (uint32_t)bytes.size,
						.offset = NO_OFFSET };
	if (!record_locate(&session->events, &session->current, err))
		return false;
	uint32_t type = session->current.type;
	if (type == RECORD_LOST || type == RECORD_LOST_SAMPLES || type == RECORD_THROTTLE) {
		struct record record;
		if (!record_decode(&session->current, HOST_BIG_ENDIAN, &record, err))
			return false;
		loss_add(&session->loss, &record);
	}
	return true;
}

static bool accept_from_ring(struct session *session, struct bytes record, enum channel_kind kind,
			     bool *repeat, struct error *err)
{
	const struct origin *origin = session->has_late_streams || session->may_repeat
					      ? origin_of(session, record)
					      : NULL;
	if (origin && origin->is_late && !rename_late_stream(session, &record, origin, err))
		return false;
	if (kind == CHANNEL_SIDE_BAND && load_u32(record.data, HOST_BIG_ENDIAN) == RECORD_LOST &&
	    !patch(session, &record, MISC_AT, MISC_LOST_SIDE_BAND, 2, err))
		return false;
	return make_current(session, record, err) &&
	       (!origin || !session->may_repeat || is_repeat(session, origin, repeat, err));
}

static bool next_from_rings(struct session *session, bool *found, struct error *err)
{
	size_t count = session->slots.count;
	while (!*found && session->position < CHANNEL_KINDS * count) {
		enum channel_kind kind =
			session->position < count ? CHANNEL_SIDE_BAND : CHANNEL_SAMPLES;
		struct cpu_slot *slot = &session->slots.items[session->position - kind * count];
		struct bytes record;
		bool repeat = false;
		if (!ring_next(&slot->channels[kind].ring, &session->joined, &record, err) ||
		    (record.size && !accept_from_ring(session, record, kind, &repeat, err)))
			return false;
		session->position += !record.size;
		*found = record.size && !repeat;
	}
	return true;
}

static bool next_made_up(struct session *session, bool *found, struct error *err)
{
	if (session->made_up_position == session->made_up.size)
		return true;
	const uint8_t *data = session->made_up.data + session->made_up_position;
	struct bytes record = { data, record_stated_size(data, HOST_BIG_ENDIAN) };
	session->made_up_position += record.size;
	*found = true;
	return make_current(session, record, err);
}

static bool end_pass(struct session *session, struct error *err)
{
	session->in_pass = false;
	session->made_up.size = session->made_up_position = 0;
	return watch_repair(session, err);
}

bool session_next(struct session *session, const struct raw_record **raw, struct error *err)
{
	*raw = NULL;
	bool found = false;
	if (!session->in_pass && !begin_pass(session, err))
		return false;
	if (!next_made_up(session, &found, err) || !next_from_rings(session, &found, err))
		return false;
	if (!found && session->pass_is_last && !session->totals_given) {
		session->totals_given = true;
		if (!add_closing_totals(session, err) || !next_made_up(session, &found, err))
			return false;
	}
	if (!found)
		return end_pass(session, err);
	*raw = &session->current;
	return true;
}

bool session_drain(struct session *session, session_sink *sink, void *context, struct error *err)
{
	for (;;) {
		const struct raw_record *raw;
		if (!session_next(session, &raw, err))
			return false;
		if (!raw)
			return true;
		if (!sink(context, raw, err))
			return false;
	}
}
