#include "profile/hot_tree.h"

#include <stdlib.h>

struct listed_call {
	struct hot_call call;
	uint32_t node;
	uint32_t above; /* the caller's node plus one; 0 at the top */
};

struct lister {
	struct hot_tree *tree;
	ARRAY(struct listed_call) listed; /* the callees of each call lie together */
	struct map first_callees;	  /* in `listed`, by `above` */
	ARRAY(uint32_t) path;
};

void drop_hot_tree(struct hot_tree *tree)
{
	free(tree->items);
	call_tree_free(&tree->calls);
}

static bool list_heavy(struct lister *lister, const struct summary *summary, const uint32_t *nodes,
		       uint64_t least)
{
	const struct call_tree *calls = &lister->tree->calls;
	struct {
		uint64_t self, total;
	} *weights = array_new_table(calls->nodes.count + 1, sizeof *weights);
	bool ok = weights;
	for (size_t i = 0; ok && i < summary->rows.count; i++)
		weights[nodes[i]].self +=
			summary->rows.items[i].event ? 0 : summary->rows.items[i].weight;
	for (uint32_t i = (uint32_t)calls->nodes.count; ok && i--;) {
		struct call_node node = calls->nodes.items[i];
		struct hot_call call = { calls->labels.items[node.label].text, weights[i].self,
					 weights[i].total + weights[i].self };
		if (node.parent != NO_INDEX)
			weights[node.parent].total += call.total;
		if (call.total >= MAX(least, 1))
			ok = ARRAY_PUSH(&lister->listed,
					(struct listed_call){ call, i, node.parent + 1 });
	}
	free(weights);
	return ok;
}

static int by_caller_then_weight(const void *left, const void *right)
{
	const struct listed_call *a = left, *b = right;
	if (a->above != b->above)
		return a->above < b->above ? -1 : 1;
	if (a->call.total != b->call.total)
		return a->call.total > b->call.total ? -1 : 1;
	return strcmp(a->call.name, b->call.name);
}

static bool find_families(struct lister *lister)
{
	struct listed_call *listed = lister->listed.items;
	size_t count = lister->listed.count;
	qsort(listed, count, sizeof *listed, by_caller_then_weight);
	for (uint32_t i = 0; i < count; i++) {
		bool is_first = !i || listed[i - 1].above != listed[i].above;
		listed[i].call.is_last = i + 1 == count || listed[i + 1].above != listed[i].above;
		listed[i].call.is_only = is_first && listed[i].call.is_last;
		if (is_first && !map_put(&lister->first_callees, listed[i].above, i))
			return false;
	}
	return true;
}

/* Without recursion, as a stack can have thousands of frames. */
static bool put_in_preorder(struct lister *lister)
{
	const struct listed_call *listed = lister->listed.items;
	for (uint32_t at = 0;;) {
		struct hot_call call = listed[at].call;
		call.depth = (uint32_t)lister->path.count;
		uint32_t callee = map_get(&lister->first_callees, listed[at].node + 1);
		if (!ARRAY_PUSH(lister->tree, call) ||
		    (callee != NO_INDEX && !ARRAY_PUSH(&lister->path, at)))
			return false;
		while (callee == NO_INDEX && listed[at].call.is_last) {
			if (!lister->path.count)
				return true;
			at = lister->path.items[--lister->path.count];
		}
		at = callee != NO_INDEX ? callee : at + 1;
	}
}

bool hot_tree_make(struct hot_tree *tree, const struct summary *summary, uint64_t least,
		   struct error *err)
{
	struct lister lister = { tree };
	tree->calls.labels.style.joins_kinds = true;
	uint32_t *nodes = call_tree_add(&tree->calls, summary, err);
	bool ok = nodes && list_heavy(&lister, summary, nodes, least) &&
		  (!lister.listed.count || (find_families(&lister) && put_in_preorder(&lister)));
	free(nodes);
	free(lister.listed.items);
	map_free(&lister.first_callees);
	free(lister.path.items);
	return ok || FAIL_MEMORY(err);
}
