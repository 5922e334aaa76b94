#include "profile/call_tree.h"

#include <stdlib.h>

#define FAILED (NO_INDEX - 1) /* as a node, since NO_INDEX is the top */

void call_tree_free(struct call_tree *tree)
{
	frame_labels_free(&tree->labels);
	free(tree->nodes.items);
	children_free(&tree->children);
}

static uint32_t find_child(struct call_tree *tree, uint32_t parent, uint32_t label)
{
	uint32_t child = children_find(&tree->children, parent, label);
	if (child != NO_INDEX)
		return child;
	child = (uint32_t)tree->nodes.count;
	bool added = child < INT32_MAX &&
		     ARRAY_PUSH(&tree->nodes, (struct call_node){ parent, label }) &&
		     children_add(&tree->children, parent, label, child);
	return added ? child : FAILED;
}

static uint32_t descend(struct call_tree *tree, const struct location_labels *labels, uint32_t node,
			struct location_list locations)
{
	for (size_t i = 0; i < locations.count; i++) {
		const uint32_t *start = &labels->starts[locations.items[i]];
		for (uint32_t j = start[0]; node != FAILED && j < start[1]; j++)
			node = find_child(tree, node, labels->items[j]);
	}
	return node;
}

static bool add_rows(struct call_tree *tree, const struct summary *summary,
		     const struct location_labels *labels, uint32_t *nodes)
{
	/* The node of each list of callers, plus two, so that 0 is for one that has none yet. */
	uint32_t *of_callers = array_new_table(summary->callers.count + 1, sizeof *of_callers);
	bool ok = of_callers;
	for (size_t i = 0; ok && i < summary->rows.count; i++) {
		const struct summary_row *row = &summary->rows.items[i];
		uint32_t *known = &of_callers[row->callers];
		if (!*known)
			*known = 2 + descend(tree, labels, NO_INDEX,
					     summary->callers.items[row->callers]);
		nodes[i] =
			descend(tree, labels, *known - 2, (struct location_list){ &row->leaf, 1 });
		ok = nodes[i] != FAILED;
	}
	free(of_callers);
	return ok;
}

uint32_t *call_tree_add(struct call_tree *tree, const struct summary *summary, struct error *err)
{
	struct location_labels labels = { 0 };
	uint32_t *nodes = array_new_table(summary->rows.count + 1, sizeof *nodes);
	if (!nodes || !frame_labels_add_locations(&tree->labels, summary, &labels, err) ||
	    !add_rows(tree, summary, &labels, nodes)) {
		free(nodes);
		nodes = NULL;
		error_set_no_memory(err);
	}
	location_labels_free(&labels);
	return nodes;
}
