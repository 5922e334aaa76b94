/*
 * thread_tree: the stacks of summaries under the names of their threads, as one tree in preorder.
 *
 * Node 0 is the root and its children are thread names. Only stacks that have rows are in it.
 */
#pragma once

#include "profile/call_tree.h"

/* A label is the number of a name, shifted, plus a frame_kind or THREAD_TREE_COMM. */
enum {
	THREAD_TREE_COMM = FRAME_THREAD,
	THREAD_TREE_KIND_BITS = 3,
	THREAD_TREE_MOST_SUMMARIES = 2,
};

struct thread_tree {
	struct intern names; /* valid UTF-8 without control characters */
	ARRAY(struct call_node) nodes;
	ARRAY(uint32_t) only_waits; /* labels that wait for their callers; none without waits */
	uint32_t
		*row_nodes[THREAD_TREE_MOST_SUMMARIES]; /* for each summary, the leaf of each row */
};

/* `tree` starts zeroed; free it also after a failure. */
MUST_CHECK bool thread_tree_build(struct thread_tree *tree, const struct summary *const *summaries,
				  size_t count, struct error *err);
void thread_tree_free(struct thread_tree *tree);
