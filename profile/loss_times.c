#include "profile/loss_times.h"

enum {
	MOST_TIMES = 2048, /* many times what a page has slices of time */
};

static bool join_to_last(struct loss_times *times, struct timed_loss loss)
{
	struct timed_loss *last = times->count ? &times->items[times->count - 1] : NULL;
	if (!last || loss.time - MIN(last->time, loss.time) > times->grain_ns)
		return false;
	last->count = add_saturating(last->count, loss.count);
	return true;
}

bool loss_times_add(struct loss_times *times, struct timed_loss loss)
{
	if (times->count == MOST_TIMES) {
		uint64_t span = times->items[MOST_TIMES - 1].time - times->items[0].time;
		times->grain_ns = span / (MOST_TIMES / 2);
		times->count = 0;
		for (size_t i = 0; i < MOST_TIMES; i++)
			if (!join_to_last(times, times->items[i]))
				times->items[times->count++] = times->items[i];
	}
	return join_to_last(times, loss) || ARRAY_PUSH(times, loss);
}
