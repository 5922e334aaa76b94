/*
 * first_loads: where each file was loaded in the earliest sample that touched it.
 *
 * Processes load one file at different addresses, and share its locations all the same. This gives
 * those locations addresses that do not depend on which worker saw which sample.
 */
#pragma once

#include "profile/sink.h"

struct first_load {
	bool is_known;
	struct sample_place place;
	uint64_t bias; /* from an offset to an address */
};

/* Zeroed is empty. Calls that return false have run out of memory. */
struct first_loads {
	ARRAY(struct first_load) by_module;
	struct sample_place latest; /* no entry's place is after it */
	size_t locations_seen;
};

void first_loads_free(struct first_loads *loads);

/* The groups of one worker. */
MUST_CHECK bool first_loads_add(struct first_loads *loads, const struct sample_group *group);

MUST_CHECK bool first_loads_merge(struct first_loads *loads, const struct first_loads *other);

/* Sets the address of each location that is in a file. */
void first_loads_apply(const struct first_loads *loads, struct stack_table *table);
