#include "symbols/find/mapping_time.h"

#include "symbols/find/file_stamp.h"
#include "symbols/find/provider.h"

#include <time.h>

enum {
	QUICK_COPY_NS = SECOND / 50,
};

/* perf's clock starts about when the monotonic one does, and then drifts by a few in a million. */
static uint64_t clock_error_at(uint64_t time)
{
	return SECOND / 10 + time / 10000;
}

/* Too late, if the machine has been started or has slept since. */
static uint64_t time_by_uptime(uint64_t time)
{
	struct timespec wall, uptime;
	clock_gettime(CLOCK_REALTIME, &wall);
	clock_gettime(CLOCK_MONOTONIC, &uptime);
	return add_saturating(file_time_ns(wall) - file_time_ns(uptime), time);
}

struct mapping_time mapping_time_of(const struct module_set *set, uint64_t time,
				    uint64_t first_time)
{
	const struct clock_data *clock = &set->recording->clock;
	if (set->options->live)
		return (struct mapping_time){ 0 };
	if (clock->present)
		return (struct mapping_time){ time ? clock_wall_time(*clock, time) : clock->wall_ns,
					      .is_exact = true };

	/* A recording's file is made before its first record, unless it is a copy. */
	uint64_t earliest = UINT64_MAX;
	if (set->created_ns && (!set->written_ns || set->created_ns <= set->written_ns))
		earliest = add_saturating(set->created_ns, time - MIN(time, first_time));
	time = time ? time : first_time;
	if (time > SECOND && provider_is_same_host(set)) {
		uint64_t likely = time_by_uptime(time), error = clock_error_at(time);
		bool is_like_a_copy = set->written_ns &&
				      add_saturating(earliest, QUICK_COPY_NS) > set->written_ns;
		if (add_saturating(likely, error) < earliest || is_like_a_copy)
			earliest = MIN(earliest, likely - error);
	}
	return (struct mapping_time){ earliest == UINT64_MAX ? 0 : earliest };
}
