/*
 * children: finds a tree's nodes by their parent and their label. Zeroed is empty.
 *
 * Most nodes of a call tree have one child, so the first is kept by its parent's index, close to
 * those of its neighbours, and only the others are hashed. A parent of NO_INDEX is the top.
 */
#pragma once

#include "base/array.h"
#include "base/map.h"

struct first_child {
	uint32_t label, child_plus_one;
};

struct children {
	ARRAY(struct first_child) first; /* of the top, then of each node */
	struct map others;
};

void children_free(struct children *children);

static inline uint32_t children_find(const struct children *children, uint32_t parent,
				     uint32_t label)
{
	uint32_t slot = parent + 1;
	if (slot >= children->first.count)
		return NO_INDEX;
	struct first_child first = children->first.items[slot];
	return !first.child_plus_one || first.label == label
		       ? first.child_plus_one - 1
		       : map_get(&children->others, pair_key(parent, label));
}

/* False when memory runs out. */
MUST_CHECK bool children_add(struct children *children, uint32_t parent, uint32_t label,
			     uint32_t child);
