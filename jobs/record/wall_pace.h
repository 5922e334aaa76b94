/*
 * wall_pace: how often the recorder makes a pass under --wall, and whether switches come too fast
 * to sample each.
 *
 * The poller can read a wait only if a pass falls into it, but waking up is most of what the
 * recorder costs. So passes are frequent only while waits are short enough for that to matter.
 */
#pragma once

#include "base/macros.h"

/* Times are on CLOCK_MONOTONIC. Zeroed is ready, but for `window_start`. */
struct wall_pace {
	unsigned doublings; /* of the shortest pause */
	bool is_in_storm;
	uint64_t most_switches_a_second;

	uint64_t window_start, switches;
	uint64_t missed_ns[2]; /* in this window, by this pause and by twice it, beside the shortest
				*/
};

/* For each wait that blocked, at its end. */
void wall_pace_add_wait(struct wall_pace *pace, uint64_t length);

/* After each pass. */
void wall_pace_update(struct wall_pace *pace, uint64_t now);

/* Until the next pass. */
uint64_t wall_pace_pause(const struct wall_pace *pace, bool is_polling);
