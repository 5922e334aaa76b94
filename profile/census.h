/* census: how many records of each type a recording holds, and what they say besides samples. */
#pragma once

#include "format/loss.h"
#include "format/recording.h"
#include "profile/loss_times.h"

struct type_count {
	uint32_t type;
	uint64_t count;
};

/* The last value that `perf stat record` wrote for one counter. */
struct counter_total {
	const struct event *event;
	uint64_t value;
};

/* Zeroed is empty. */
struct census {
	ARRAY(struct type_count) types; /* in the order of each type's earliest record */
	uint64_t unknown;		/* records of types that pconv does not know */
	uint64_t trace_bytes;		/* of AUX traces */
	ARRAY(struct counter_total) counters;
	struct loss loss;
	struct loss_times loss_times;
	uint64_t late_side_band; /* records that were applied after their time */
	uint64_t late_build_ids; /* records in a file that came after a sample */
	uint64_t timeless_waits; /* perf's sums, if a range of time leaves them out */
	uint64_t unknown_ids;	 /* counter values that belong to no event */

	uint64_t samples;			    /* records */
	uint64_t first_time, last_time;		    /* of those; 0 if none has a time */
	uint64_t first_other_time, last_other_time; /* of the other records */
	bool has_placed_sample;

	struct map type_index, counter_index;
};

void census_free(struct census *census);

/* Takes all records but samples, in time order. */
MUST_CHECK bool census_add(struct census *census, const struct recording *recording,
			   const struct record *record, struct error *err);

/* Takes every sample, in any order. */
static inline void census_count_sample(struct census *census, uint64_t time)
{
	census->samples++;
	census->last_time = MAX(census->last_time, time);
}

/* For the samples that are sorted, after they were counted. The earliest one is always sorted. */
MUST_CHECK bool census_place_sample(struct census *census, uint64_t time, struct error *err);

/* For a derived span, which may lie outside the samples' times. The start is fixed once set. */
static inline void census_cover(struct census *census, uint64_t start, uint64_t end)
{
	census->first_time = census->first_time ? census->first_time : start;
	census->last_time = MAX(census->last_time, end);
}

/* Completes `types`. */
void census_finish(struct census *census);

/* Adds all but `counters` and `loss_times`. False when memory runs out. */
MUST_CHECK bool census_merge(struct census *census, const struct census *other);

uint64_t census_count(const struct census *census, uint32_t type);
