/*
 * derived_waits: makes waits from the context switches of a recording that has no samples of them.
 *
 * A wait's stack is that of the sample of sched:sched_switch or context-switches just before it.
 */
#pragma once

#include "profile/resolver.h"
#include "profile/thread_times.h"

struct derived_sink {
	/* `sample` lacks its record and its part. */
	bool (*take)(void *context, const struct raw_record *raw, struct settled_sample sample,
		     struct error *err);
	void *context;
};

/* Set the first two members, and zero the rest. It must not move afterwards. */
struct derived_waits {
	const struct resolver_setup *setup;
	struct derived_sink sink;

	struct thread_times times;
	uint64_t last_time;
	struct buffer scratch;
};

void derived_waits_free(struct derived_waits *waits);

/* Whether samples of this event say anything of waits. */
static inline bool derived_waits_need(const struct event *event)
{
	return event->role == ROLE_SWITCHES || event->role == ROLE_CLOCK;
}

/* All in time order. `event` and `weight` are one share of the sample. */
MUST_CHECK bool derived_waits_add_sample(struct derived_waits *waits, const struct record *sample,
					 const struct event *event, uint64_t weight,
					 struct error *err);
MUST_CHECK bool derived_waits_add_other(struct derived_waits *waits, const struct record *record,
					struct error *err);

/* Ends the waits that are still open at `time`, or at the last record if that is later. */
MUST_CHECK bool derived_waits_finish(struct derived_waits *waits, uint64_t time, struct error *err);
