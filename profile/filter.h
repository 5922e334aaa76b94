/* filter: which samples a conversion keeps. Zeroed keeps all. */
#pragma once

#include "format/sample.h"
#include "profile/day_range.h"

struct id_range {
	int64_t first, last;
};

typedef ARRAY(struct id_range) id_ranges;

/* Nanoseconds on the recording's clock, or since its first sample. */
struct time_bound {
	bool given, relative;
	uint64_t ns;
};

static inline uint64_t time_bound_ns(struct time_bound bound, uint64_t first_time)
{
	return add_saturating(bound.ns, bound.relative ? first_time : 0);
}

/* A sample must match each list that is not empty. */
struct sample_filter {
	id_ranges pids, tids, cpus;
	ARRAY(const char *) comms;
	struct time_bound from, to; /* both included */
	struct day_range days;	    /* has no effect until a job has put it into those two */
	const char *event;
	bool keeps_tracepoints; /* beside `event`, if that asks for waits */
};

bool filter_is_set(const struct sample_filter *filter);

/* All but the event. `first_time` is that of the recording's first sample. */
bool filter_keeps(const struct sample_filter *filter, const char *comm, const struct sample *sample,
		  uint64_t first_time);

/* Fails if the filter asks about a field that the event's samples lack. */
MUST_CHECK bool filter_applies_to(const struct sample_filter *filter, const struct event *event,
				  struct error *err);
