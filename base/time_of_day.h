/*
 * time_of_day: dates and times as people write them, and the instants that they mean.
 *
 * An instant is in nanoseconds since the epoch. Local time is the C library's, so $TZ decides it.
 */
#pragma once

#include "base/error.h"

enum {
	SECONDS_PER_DAY = 24 * 60 * 60,
};

/* Zeroed is not given. */
struct typed_time {
	const char *text; /* borrowed */
	bool has_date, has_time;
	int64_t day; /* since the epoch */
	uint32_t second, nanosecond;
	bool has_offset;
	int32_t offset;	   /* in seconds east of UTC */
	char zone_name[8]; /* which has to be that of local time, such as CET; or empty */
};

MUST_CHECK bool typed_time_parse(const char *text, struct typed_time *time, struct error *err);

/* For one with a date. A date alone is its start. Fails unless the clocks showed it just once. */
MUST_CHECK bool typed_time_instant(const struct typed_time *time, int64_t *instant,
				   struct error *err);

/* The same, but on `day`, and never failing: it may be off by a change of the clocks. */
int64_t typed_time_on_day(const struct typed_time *time, int64_t day);

/* The day of `instant`, in the zone of `time`. */
int64_t typed_time_day_of(const struct typed_time *time, int64_t instant);

/* Of local time, in seconds east of UTC. */
int32_t local_offset_at(int64_t instant);

struct time_text {
	char text[64];
};

/* Local time, such as "2026-12-24 03:10:00.250 +01:00", which typed_time_parse() reads. */
struct time_text time_of_day_text(int64_t instant);

/* Such as "2026-12-24". */
struct time_text day_text(int64_t day);
