#include "jobs/record/wall_pace.h"

#define SHORTEST_PAUSE_NS UINT64_C(1000000)
#define WINDOW_NS UINT64_C(250000000)
#define SECOND UINT64_C(1000000000)

enum {
	MOST_DOUBLINGS = 4,
	LATENESS_NS = 300 * 1000, /* of a pass, with the time that it takes */
	MOST_MISSED_NS = WINDOW_NS / 100,

	/* Switches a second. A sample at each costs its thread about 7 microseconds. */
	STORM_BEGINS = 20000,
	STORM_ENDS = 15000,
};

/* On average, of a wait of this length. */
static uint64_t missed_by(uint64_t pause, uint64_t length)
{
	pause += LATENESS_NS;
	return length < pause ? length * (pause - length) / pause : 0;
}

void wall_pace_add_wait(struct wall_pace *pace, uint64_t length)
{
	for (unsigned i = 0; i < COUNT_OF(pace->missed_ns); i++)
		pace->missed_ns[i] +=
			missed_by(SHORTEST_PAUSE_NS << (pace->doublings + i), length) -
			missed_by(SHORTEST_PAUSE_NS, length);
}

void wall_pace_update(struct wall_pace *pace, uint64_t now)
{
	uint64_t elapsed = now - pace->window_start;
	uint64_t rate = pace->switches * (SECOND / 1000) / MAX(elapsed / 1000, 1);
	bool is_too_slow = pace->missed_ns[0] > MOST_MISSED_NS;
	bool is_crowded = pace->switches > STORM_BEGINS * WINDOW_NS / SECOND && rate > STORM_BEGINS;
	if (elapsed < WINDOW_NS && !is_too_slow && (!is_crowded || pace->is_in_storm))
		return;
	if (is_too_slow)
		pace->doublings = 0;
	else if (pace->missed_ns[1] < MOST_MISSED_NS / 2 && pace->doublings < MOST_DOUBLINGS)
		pace->doublings++;
	pace->is_in_storm = is_crowded || (pace->is_in_storm && rate > STORM_ENDS);
	if (is_crowded)
		pace->most_switches_a_second = MAX(pace->most_switches_a_second, rate);
	pace->window_start = now;
	pace->switches = pace->missed_ns[0] = pace->missed_ns[1] = 0;
}

uint64_t wall_pace_pause(const struct wall_pace *pace, bool is_polling)
{
	return SHORTEST_PAUSE_NS << (is_polling ? pace->doublings : MOST_DOUBLINGS);
}
