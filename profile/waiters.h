/*
 * waiters: which code asked for a wait. Every wait ends in the same few functions of the kernel and
 * the C library, so tables rank waits by the innermost frame that is none of those.
 */
#pragma once

#include "profile/summary.h"

enum row_state {
	ROW_RUNNING,
	ROW_BLOCKED, /* or waiting in a way that the recording does not tell */
	ROW_PREEMPTED,
	ROW_UNKNOWN, /* running or waiting. It is ranked as a wait, since it may be one */
};

enum row_state row_state(const struct summary *summary, const struct summary_row *row);

/* Whether a frame of `location` with this name only carries out its caller's waits. */
bool frame_only_waits(const struct summary *summary, const struct summary_location *location,
		      const char *name);

/* The same for all of its frames. */
bool location_only_waits(const struct summary *summary, const struct summary_location *location);
