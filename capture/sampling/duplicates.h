/*
 * duplicates: finds the records that a thread gives twice.
 *
 * A thread that starts while a session attaches may hold an event twice: inherited from its
 * creator, and opened on it directly. The kernel does not tell which threads do. So for each
 * thread, CPU and event, the instance that gives the first record counts, and any other does not.
 */
#pragma once

#include "capture/sampling/ring_set.h"
#include "format/record.h"

/* Zeroed is empty. */
struct duplicate_filter {
	struct map chosen; /* by tid, CPU and event: 1 + the `thread` of the origin that counts */
};

void duplicate_filter_free(struct duplicate_filter *filter);

MUST_CHECK bool duplicate_filter_check(struct duplicate_filter *filter,
				       const struct ring_set *rings, const struct raw_record *raw,
				       const struct instance_origin *origin, bool *is_duplicate,
				       struct error *err);

void duplicate_filter_forget(struct duplicate_filter *filter, const struct ring_set *rings,
			     int32_t tid);
