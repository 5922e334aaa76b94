/* day_range: the instants that --since and --until mean, given when the recordings were made. */
#pragma once

#include "base/notice.h"
#include "base/time_of_day.h"

/* Both ends are included. */
struct instants {
	int64_t first, last;
};

/* Zeroed is all time. */
struct day_range {
	struct typed_time since, until;
};

static inline bool day_range_is_set(const struct day_range *range)
{
	return range->since.text || range->until.text;
}

/* Finds the faults that need no recording. */
MUST_CHECK bool day_range_check(struct day_range range, struct error *err);

/*
 * A time without a date is on the day of the other end, or else on the one day that fits
 * `recorded`. An end that is not given is INT64_MIN or INT64_MAX.
 */
MUST_CHECK bool day_range_resolve(struct day_range range, struct instants recorded,
				  const struct notifier *notifier, struct instants *chosen,
				  struct error *err);
