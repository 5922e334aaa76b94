/*
 * jit_ranges: ranges of addresses that replace one another over time. Zeroed is empty.
 *
 * A range holds from its time until a later one covers the address; of two with one time, the one
 * added last wins. Lookups take logarithmic time however the ranges overlap, and write nothing.
 */
#pragma once

#include "base/array.h"
#include "symbols/jit/jit_overlaps.h"

enum {
	JIT_RANGE_BITS = 26, /* for the number of a range; keeps the tree's counts within 32 bits */
};

struct jit_ranges {
	ARRAY(struct jit_range) all; /* in the order they were added */

	/* The index of the first `indexed` ranges. Most overlap no other, and need no tree. */
	size_t indexed;
	struct numbered_key *by_start;
	uint64_t *block_starts; /* every few of `by_start`: few enough to stay in the CPU's cache */
	struct jit_overlaps overlaps;
};

void jit_ranges_free(struct jit_ranges *ranges);

/* These two return false when memory runs out. */
MUST_CHECK bool jit_ranges_add(struct jit_ranges *ranges, struct jit_range range);

/* Call it between adding and looking up, or the new ranges are searched linearly. */
MUST_CHECK bool jit_ranges_index(struct jit_ranges *ranges);

/* The match is valid until a range is added. */
struct jit_match jit_ranges_find(const struct jit_ranges *ranges, uint64_t address, uint64_t time);
