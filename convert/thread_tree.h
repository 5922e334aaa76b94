/*
 * thread_tree: the stacks of summaries under the names of their threads, as one tree in preorder.
 *
 * Node 0 is the root and its children are thread names. Only stacks that have rows are in it.
 */
#pragma once

#include "convert/html_sites.h"
#include "profile/call_tree.h"

enum {
	THREAD_TREE_MOST_SUMMARIES = 2,
};

struct thread_tree {
	struct sites sites;
	ARRAY(struct call_node) nodes; /* a label is the number of a site */
	/* For each summary, the leaf of each row. */
	uint32_t *row_nodes[THREAD_TREE_MOST_SUMMARIES];
};

/* `tree` starts zeroed; free it also after a failure. */
MUST_CHECK bool thread_tree_build(struct thread_tree *tree, const struct summary *const *summaries,
				  size_t count, struct error *err);
void thread_tree_free(struct thread_tree *tree);
