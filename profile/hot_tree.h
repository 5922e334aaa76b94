/* hot_tree: the call tree of a summary's first event, for all threads together, without its twigs.
 */
#pragma once

#include "profile/call_tree.h"

struct hot_call {
	const char *name;
	uint64_t self, total;
	uint32_t depth;
	bool is_last; /* of its caller's listed callees */
	bool is_only; /* and the first */
};

/* Zeroed is empty. */
struct hot_tree {
	ARRAY(struct hot_call); /* each before its callees, and those heaviest first */
	struct call_tree calls;
};

/* Also for SCOPED(hot_tree). */
void drop_hot_tree(struct hot_tree *tree);

/* Leaves out the calls whose total is under `least`. Drop it also after a failure. */
MUST_CHECK bool hot_tree_make(struct hot_tree *tree, const struct summary *summary, uint64_t least,
			      struct error *err);
