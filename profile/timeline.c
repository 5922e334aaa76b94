#include "profile/timeline.h"

#include "profile/row_table.h"

/* The times that a filter keeps, both included. */
struct time_range {
	uint64_t from, to;
};

void drop_timeline(struct timeline *timeline)
{
	timeline_samples_free(&timeline->samples);
	free(timeline->tracks.items);
	free(timeline->is_traced);
	free(timeline->sample_order);
	free(timeline->event_order);
}

/* Makes the timeline long enough. */
static void cover(struct timeline *timeline, uint64_t time)
{
	if (time && (!timeline->start || time < timeline->start))
		timeline->start = time;
	timeline->end = MAX(timeline->end, time);
}

/* Samples go on for a moment after a thread's EXIT. */
static void stretch_life(struct thread_life *life, const struct timeline_sample *sample)
{
	if (sample->time)
		life->start = MIN(life->start, sample_start(sample));
	if (life->end)
		life->end = MAX(life->end, sample->time);
}

/* Leaves in `sample_order` the `*count` samples that are shown, by life and then by time. */
static bool order_samples(struct timeline *timeline, struct thread_lives *lives, size_t *count,
			  struct error *err)
{
	struct timeline_samples *samples = &timeline->samples;
	struct numbered_key *order = sample_places_order(samples->places.items, samples->count);
	free(samples->places.items);
	memset(&samples->places, 0, sizeof samples->places);
	timeline->sample_order = order;
	timeline->is_traced = calloc(timeline->profile->tallies.count + 1, sizeof(bool));
	if (!order || !timeline->is_traced)
		return FAIL_MEMORY(err);

	for (size_t i = 0; i < samples->count; i++) {
		const struct timeline_sample *sample = &samples->items[order[i].number];
		if (!sample->trace && !timeline_weighs(timeline, sample))
			continue;
		uint32_t life =
			thread_lives_find(lives, sample->pid, sample->tid, order[i].key, err);
		if (life == NO_INDEX)
			return false;
		order[(*count)++] = (struct numbered_key){ life, order[i].number };
		stretch_life(&lives->threads.items[life], sample);
		cover(timeline, sample_start(sample));
		cover(timeline, sample->time);
		timeline->is_traced[sample->event] |= sample->trace != NULL;
		timeline->untimed_samples += !sample->time;
		timeline->waited_ns += sample_is_interval(sample) ? sample->weight : 0;
	}
	return key_sort(order, *count) || FAIL_MEMORY(err);
}

/* Whether a sample of the thread would be kept, if it had this name, CPU and time. */
static bool filter_keeps_life(const struct timeline *timeline, const struct sample_filter *filter,
			      const struct thread_life *life, const char *name, int32_t cpu,
			      uint64_t time)
{
	struct sample sample = { .pid = life->pid, .tid = life->tid, .cpu = cpu, .time = time };
	return filter_keeps(filter, name, &sample, timeline->profile->census.first_time);
}

/* As order_samples(). */
static bool order_events(struct timeline *timeline, const struct sample_filter *filter,
			 size_t *count)
{
	const struct thread_lives *lives = timeline->lives;
	struct numbered_key *order = array_new_table(lives->events.count + 1, sizeof *order);
	if (!(timeline->event_order = order))
		return false;
	for (uint32_t i = 0; i < lives->events.count; i++) {
		const struct life_event *event = &lives->events.items[i];
		if (!filter_keeps_life(timeline, filter, &lives->threads.items[event->life],
				       event->name, event->cpu, event->time))
			continue;
		order[(*count)++] = (struct numbered_key){ event->life, i };
		cover(timeline, event->time);
	}
	return key_sort(order, *count);
}

static struct track_items take_items(struct track_items *rest, uint32_t life)
{
	struct track_items taken = { rest->items, 0 };
	while (taken.count < rest->count && rest->items[taken.count].key == life)
		taken.count++;
	*rest = (struct track_items){ rest->items + taken.count, rest->count - taken.count };
	return taken;
}

static struct time_range range_of(const struct timeline *timeline,
				  const struct sample_filter *filter)
{
	uint64_t first = timeline->profile->census.first_time;
	return (struct time_range){ filter->from.given ? time_bound_ns(filter->from, first) : 0,
				    filter->to.given ? time_bound_ns(filter->to, first)
						     : UINT64_MAX };
}

/* A thread that has nothing to show gets a track if the filter would keep a sample of it. */
static bool add_tracks(struct timeline *timeline, const struct sample_filter *filter,
		       struct track_items samples, struct track_items events)
{
	struct time_range range = range_of(timeline, filter);
	for (uint32_t i = 0; i < timeline->lives->threads.count; i++) {
		const struct thread_life *life = &timeline->lives->threads.items[i];
		struct track track = { life, .samples = take_items(&samples, i),
				       .events = take_items(&events, i) };
		uint64_t first = MAX(life->start, range.from);
		if (!track.samples.count && !track.events.count &&
		    ((life->end && life->end < first) ||
		     !filter_keeps_life(timeline, filter, life, life->name, -1, first)))
			continue;
		if (!ARRAY_PUSH(&timeline->tracks, track))
			return false;
		cover(timeline, life->start >= range.from ? life->start : 0);
		cover(timeline, life->end <= range.to ? life->end : 0);
	}
	return true;
}

static uint64_t if_within(const struct timeline *timeline, uint64_t time)
{
	return time >= timeline->start && time <= timeline->end ? time : 0;
}

static bool set_times(struct timeline *timeline)
{
	const struct thread_lives *lives = timeline->lives;
	uint64_t *process_ends = array_new_table(lives->processes.count + 1, sizeof *process_ends);
	if (!process_ends)
		return false;
	for (size_t i = 0; i < lives->threads.count; i++) {
		const struct thread_life *life = &lives->threads.items[i];
		process_ends[life->process] =
			MAX(process_ends[life->process], life->end ? life->end : UINT64_MAX);
	}
	for (size_t i = 0; i < timeline->tracks.count; i++) {
		struct track *track = &timeline->tracks.items[i];
		uint32_t process = track->life->process;
		track->start = if_within(timeline, track->life->start);
		track->end = if_within(timeline, track->life->end);
		track->process_start = if_within(timeline, lives->processes.items[process].start);
		track->process_end = if_within(timeline, process_ends[process]);
	}
	free(process_ends);
	return true;
}

static int by_process(const void *left, const void *right)
{
	const struct thread_life *a = ((const struct track *)left)->life;
	const struct thread_life *b = ((const struct track *)right)->life;
	if (a->process != b->process)
		return a->process < b->process ? -1 : 1;
	if ((a->pid == a->tid) != (b->pid == b->tid))
		return a->pid == a->tid ? -1 : 1;
	return (a > b) - (a < b);
}

bool timeline_build(struct timeline *timeline, struct timeline_sink *sink,
		    const struct profile *profile, const struct sample_filter *filter,
		    struct error *err)
{
	timeline->profile = profile;
	timeline->lives = &sink->lives;
	size_t samples = 0, events = 0;
	if (!order_samples(timeline, &sink->lives, &samples, err))
		return false;
	if (!order_events(timeline, filter, &events) ||
	    !add_tracks(timeline, filter, (struct track_items){ timeline->sample_order, samples },
			(struct track_items){ timeline->event_order, events }) ||
	    !set_times(timeline))
		return FAIL_MEMORY(err);
	if (timeline->tracks.count)
		qsort(timeline->tracks.items, timeline->tracks.count, sizeof(struct track),
		      by_process);
	return true;
}
