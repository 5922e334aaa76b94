#include "profile/timeline_sink.h"

#include "profile/waits.h"

#include <stdatomic.h>

enum {
	MOST_SAMPLES = 1 << 24,
	MOST_TRACE_BYTES = 1 << 29,
};

void timeline_samples_free(struct timeline_samples *samples)
{
	free(samples->items);
	free(samples->places.items);
	arena_free(&samples->traces);
	*samples = (struct timeline_samples){ 0 };
}

void drop_timeline_sink(struct timeline_sink *sink)
{
	thread_lives_free(&sink->lives);
	for (size_t i = 0; i < COUNT_OF(sink->lanes); i++) {
		if (sink->lanes[i])
			timeline_samples_free(sink->lanes[i]);
		free(sink->lanes[i]);
	}
}

/* Adds to a total of all the workers. */
static bool count_against(_Atomic size_t *total, size_t more, int limit, const char *what,
			  struct error *err)
{
	if (atomic_fetch_add(total, more) + more <= (size_t)limit)
		return true;
	error_set_too_many(err, limit, what);
	return false;
}

static bool keep_trace(struct timeline_sink *sink, struct timeline_samples *lane,
		       const struct sample *fields, struct timeline_sample *kept, struct error *err)
{
	if (!count_against(&sink->trace_bytes, fields->raw.size, MOST_TRACE_BYTES,
			   "bytes of tracepoints in a timeline", err))
		return false;
	struct trace_data *trace = arena_alloc(&lane->traces, sizeof *trace + fields->raw.size);
	if (!trace)
		return FAIL_MEMORY(err);
	trace->cpu = fields->cpu;
	trace->size = (uint32_t)fields->raw.size;
	if (trace->size)
		memcpy(trace->bytes, fields->raw.data, trace->size);
	kept->trace = trace;
	return true;
}

/* A span lies before its time, at which another thread may have taken over its id. */
static struct sample_place place_by_time(const struct resolved_sample *sample)
{
	uint64_t time = sample->record->raw.time;
	struct sample_place place = sample->place;
	place.moment.time = time ? time - (sample->kind != TIME_SAMPLED) : UINT64_MAX;
	return place;
}

static bool take(void *context, const struct sample_group *group, struct error *err)
{
	struct timeline_sink *sink = context;
	if (!count_against(&sink->sample_count, group->count, MOST_SAMPLES, "samples in a timeline",
			   err))
		return false;
	struct timeline_samples *lane = sink->lanes[group->worker];
	if ((!lane && !(lane = sink->lanes[group->worker] = calloc(1, sizeof *lane))) ||
	    !ARRAY_RESERVE(lane, lane->count + group->count) ||
	    !ARRAY_RESERVE(&lane->places, lane->count + group->count))
		return FAIL_MEMORY(err);

	for (size_t i = 0; i < group->count; i++) {
		const struct resolved_sample *sample = &group->samples[i];
		const struct record *record = sample->record;
		struct timeline_sample *kept = &lane->items[lane->count++];
		*kept = (struct timeline_sample){ .time = record->raw.time,
						  .weight = sample->weight,
						  .pid = record->sample.pid,
						  .tid = record->sample.tid,
						  .callers = sample->callers,
						  .leaf = sample->leaf,
						  .event = event_slot(sample->event),
						  .kind = sample->kind };
		lane->places.items[lane->places.count++] = place_by_time(sample);
		/* A tracepoint that is only counted in another's group did not fire just then. */
		if (UNLIKELY(sample->event->attr.type == EVENT_TRACEPOINT) &&
		    sample->event == record->raw.event &&
		    !keep_trace(sink, lane, &record->sample, kept, err))
			return false;
	}
	return true;
}

static bool take_thread_record(void *context, const struct record *record, struct error *err)
{
	struct timeline_sink *sink = context;
	return thread_lives_add(&sink->lives, record, err);
}

struct sink timeline_sink_of(struct timeline_sink *sink)
{
	return (struct sink){ .resolution = RESOLVE_STACK,
			      .take = take,
			      .take_thread_record = take_thread_record,
			      .context = sink };
}

static bool move_samples(struct timeline_samples *into, struct timeline_samples *lane)
{
	if (!into->items) {
		*into = *lane;
		*lane = (struct timeline_samples){ 0 };
		return true;
	}
	size_t count = into->count + lane->count;
	if (!ARRAY_RESERVE(into, count) || !ARRAY_RESERVE(&into->places, count))
		return false;
	memcpy(into->items + into->count, lane->items, lane->count * sizeof *lane->items);
	memcpy(into->places.items + into->count, lane->places.items,
	       lane->count * sizeof *lane->places.items);
	into->count = into->places.count = count;
	arena_absorb(&into->traces, &lane->traces);
	timeline_samples_free(lane);
	return true;
}

static void renumber(struct timeline_samples *lane, const struct renumbering *numbers)
{
	for (size_t i = 0; i < lane->count; i++) {
		lane->items[i].callers = numbers->callers.items[lane->items[i].callers];
		lane->items[i].leaf = numbers->locations.items[lane->items[i].leaf];
	}
}

bool timeline_sink_join(struct timeline_sink *sink, const struct profile *profile,
			const struct renumbering *joined, struct timeline_samples *samples,
			struct error *err)
{
	for (size_t worker = 0; worker < COUNT_OF(sink->lanes); worker++) {
		struct timeline_samples *lane = sink->lanes[worker];
		if (!lane || !lane->count)
			continue;
		const struct renumbering *numbers = &profile->renumberings[worker];
		renumber(lane, numbers);
		if (joined)
			renumber(lane, joined);
		if (!move_samples(samples, lane))
			return FAIL_MEMORY(err);
	}
	return true;
}
