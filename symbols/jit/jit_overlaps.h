/* jit_overlaps: a segment tree over the ranges that overlap others. Zeroed is empty. */
#pragma once

#include "symbols/jit/jit_range.h"

/* Node N has the children 2N and 2N+1. Leaf N starts at `bounds[N - leaves]`. */
struct jit_overlaps {
	size_t leaves;
	uint64_t *bounds;
	uint32_t *first_member; /* by node */
	uint32_t *members;	/* numbers of ranges, in each node the latest first */
};

void jit_overlaps_free(struct jit_overlaps *tree);

/* Fills an empty tree with those of `all` that are marked `overlaps`. False without memory. */
MUST_CHECK bool jit_overlaps_build(struct jit_overlaps *tree, const struct jit_range *all,
				   size_t count);

/* Updates `match` with the tree's ranges that hold `address`. */
void jit_overlaps_find(const struct jit_overlaps *tree, const struct jit_range *all,
		       uint64_t address, uint64_t time, struct jit_match *match);
