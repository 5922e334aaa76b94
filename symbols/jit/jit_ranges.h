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
	JIT_GROUP_SIZE = 32,
};

struct jit_ranges {
	ARRAY(struct jit_range) all;

	/* The first `indexed` of `all` are sorted by start, and the members below cover them. */
	size_t indexed;
	struct jit_block *blocks;
	uint16_t *buckets;	      /* how many ranges of its block start before each */
	struct jit_overlaps overlaps; /* most ranges overlap no other, and are not in this tree */
};

void jit_ranges_free(struct jit_ranges *ranges);

/* These two return false when memory runs out. */
MUST_CHECK bool jit_ranges_add(struct jit_ranges *ranges, struct jit_range range);

/* Call it between adding and looking up, or the new ranges are searched linearly. */
MUST_CHECK bool jit_ranges_index(struct jit_ranges *ranges);

/* Whether no range that holds `address` is later than `time`. Usually quicker than a search. */
bool jit_ranges_is_final(const struct jit_ranges *ranges, uint64_t address, uint64_t time);

/* The match is valid until a range is added or indexed. */
struct jit_match jit_ranges_find(const struct jit_ranges *ranges, uint64_t address, uint64_t time);

/* The same for up to JIT_GROUP_SIZE moments. Quicker, because their cache misses overlap. */
void jit_ranges_find_group(const struct jit_ranges *ranges, const struct jit_moment *moments,
			   size_t count, struct jit_match *matches);
