/*
 * jit_ranges: ranges of addresses that replace one another over time. Zeroed is empty.
 *
 * A range holds from its time until a later one covers the address; of two with one time, the one
 * added last wins. Lookups take logarithmic time however the ranges overlap.
 */
#pragma once

#include "base/array.h"

struct jit_range {
	uint64_t start, end, time;
	uint32_t value;
	uint32_t serial; /* the table's own */
};

struct jit_ranges {
	ARRAY(struct jit_range) all;

	/* A segment tree over the first `indexed` ranges, which are then in order of time. */
	size_t indexed, leaves;
	uint64_t *bounds;
	uint32_t *first_member, *members;
};

void jit_ranges_free(struct jit_ranges *ranges);

/* These return false when memory runs out. */
MUST_CHECK bool jit_ranges_add(struct jit_ranges *ranges, struct jit_range range);

/* Both are NULL if there is none, and valid until the next call. */
struct jit_match {
	const struct jit_range *current; /* what holds at the time */
	const struct jit_range *next;	 /* what replaces that */
};

MUST_CHECK bool jit_ranges_find(struct jit_ranges *ranges, uint64_t address, uint64_t time,
				struct jit_match *match);
