/*
 * call_tree: stacks as the names that a flame graph shows. Inlined frames are expanded, and stacks
 * that differ only in their addresses, or come from different summaries, are one node.
 */
#pragma once

#include "base/children.h"
#include "profile/frame_labels.h"

/* A parent has a lower index than its children. */
struct call_node {
	uint32_t parent; /* NO_INDEX at the top */
	uint32_t label;
};

/* Zeroed, apart from the labels' style, is empty. */
struct call_tree {
	struct frame_labels labels;
	ARRAY(struct call_node) nodes;
	struct children children;
};

void call_tree_free(struct call_tree *tree);

/*
 * Adds the stack of every row of `summary`. Returns the node of each row, for the caller to free;
 * NULL on failure.
 */
uint32_t *call_tree_add(struct call_tree *tree, const struct summary *summary, struct error *err);
