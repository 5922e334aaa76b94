/* filter: which samples a conversion keeps. Zeroed keeps all. */
#pragma once

#include "base/array.h"

struct id_range {
	int64_t first, last;
};

typedef ARRAY(struct id_range) id_ranges;

/* Nanoseconds on the recording's clock, or since its first sample. */
struct time_bound {
	bool given, relative;
	uint64_t ns;
};

/* A sample must match each list that is not empty. */
struct sample_filter {
	id_ranges pids, tids, cpus;
	ARRAY(const char *) comms;
	struct time_bound from, to; /* both included */
	const char *event;
};
