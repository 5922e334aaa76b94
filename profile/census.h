/* census: how many records of each type a recording holds, and what they say besides samples. */
#pragma once

#include "format/recording.h"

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
	ARRAY(struct type_count) types; /* in order of arrival */
	uint64_t unknown;		/* records of types that pconv does not know */
	uint64_t trace_bytes;		/* of AUX traces */
	ARRAY(struct counter_total) counters;
	struct type_count *last_counted; /* or NULL */
	struct map type_index, counter_index;
};

void census_free(struct census *census);

MUST_CHECK bool census_add(struct census *census, const struct recording *recording,
			   const struct record *record, struct error *err);

uint64_t census_count(const struct census *census, uint32_t type);
