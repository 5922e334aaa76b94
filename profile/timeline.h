/*
 * timeline: the samples of one recording and the events of its threads' lives, on a track for each
 * thread. Times are on the recording's clock.
 */
#pragma once

#include "base/key_sort.h"
#include "profile/filter.h"
#include "profile/timeline_sink.h"

/* Numbers of items, in time order. */
struct track_items {
	const struct numbered_key *items;
	size_t count;
};

struct track {
	const struct thread_life *life;
	uint64_t start, end;		     /* 0 where the thread outlives the timeline */
	uint64_t process_start, process_end; /* likewise */
	struct track_items samples;	     /* of the summary's first event, and of tracepoints */
	struct track_items events;	     /* in `lives` */
};

/* Zeroed is empty. */
struct timeline {
	const struct profile *profile;
	const struct thread_lives *lives;
	struct timeline_samples samples;
	ARRAY(struct track) tracks; /* those of a process together, its main thread first */
	uint64_t start, end;	    /* 0 if nothing has a time */
	uint64_t waited_ns;	    /* in the samples that are intervals */
	size_t untimed_samples;
	bool *is_traced; /* by event_slot(): whether its samples have a `trace` */

	struct numbered_key *sample_order, *event_order;
};

/* `samples` has been filled from `sink`. Borrows that and `profile`. Drop it also after a failure.
 */
MUST_CHECK bool timeline_build(struct timeline *timeline, struct timeline_sink *sink,
			       const struct profile *profile, const struct sample_filter *filter,
			       struct error *err);

/* Also for SCOPED(timeline). */
void drop_timeline(struct timeline *timeline);

/* Whether it is of the event whose weights the timeline shows. */
static inline bool timeline_weighs(const struct timeline *timeline,
				   const struct timeline_sample *sample)
{
	return !timeline->profile->tallies.items[sample->event].in_summary;
}

/* Whether the thread is known to have waited from `time - weight` until `time`. */
static inline bool sample_is_interval(const struct timeline_sample *sample)
{
	return time_is_wait(sample->kind) && sample->weight && sample->weight < sample->time;
}

/* When it began. 0 if it has no time. */
static inline uint64_t sample_start(const struct timeline_sample *sample)
{
	return sample->time - (sample_is_interval(sample) ? sample->weight : 0);
}
