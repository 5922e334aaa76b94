#include "convert/thread_tree.h"

#include <stdlib.h>

/* Each function that gives a node gives NO_INDEX when memory runs out. */
struct builder {
	struct thread_tree *tree;
	struct children children;
	struct location_labels sites; /* of the summary at hand, as is the next */
	struct map callers;	      /* nodes, by their thread's node and their list of callers */
};

static uint32_t find_child(struct builder *builder, uint32_t parent, uint32_t site)
{
	uint32_t child = children_find(&builder->children, parent, site);
	if (child != NO_INDEX)
		return child;
	child = (uint32_t)builder->tree->nodes.count;
	bool added = child < INT32_MAX &&
		     ARRAY_PUSH(&builder->tree->nodes, (struct call_node){ parent, site }) &&
		     children_add(&builder->children, parent, site, child);
	return added ? child : NO_INDEX;
}

static uint32_t descend(struct builder *builder, uint32_t node, struct location_list locations)
{
	for (size_t i = 0; i < locations.count; i++) {
		const uint32_t *start = &builder->sites.starts[locations.items[i]];
		for (uint32_t j = start[0]; node != NO_INDEX && j < start[1]; j++)
			node = find_child(builder, node, builder->sites.items[j]);
	}
	return node;
}

static uint32_t place_thread(struct builder *builder, const char *comm)
{
	uint32_t site = sites_add_thread(&builder->tree->sites, comm);
	return site == NO_INDEX ? NO_INDEX : find_child(builder, 0, site);
}

static uint32_t place_stack(struct builder *builder, const struct summary *summary,
			    const struct summary_row *row, uint32_t thread)
{
	if (thread == NO_INDEX || summary->locations.items[row->leaf].kind == LOCATION_THREAD)
		return thread;
	uint64_t key = pair_key(thread, row->callers);
	uint32_t node = map_get(&builder->callers, key);
	if (node == NO_INDEX) {
		node = descend(builder, thread, summary->callers.items[row->callers]);
		if (node == NO_INDEX || !map_put(&builder->callers, key, node))
			return NO_INDEX;
	}
	return descend(builder, node, (struct location_list){ &row->leaf, 1 });
}

static bool place_rows(struct builder *builder, const struct summary *summary, uint32_t *row_nodes)
{
	/* 0 until a row needs it. */
	uint32_t *threads = calloc(summary->threads.count + 1, sizeof *threads);
	bool ok = threads;
	for (size_t i = 0; ok && i < summary->rows.count; i++) {
		const struct summary_row *row = &summary->rows.items[i];
		uint32_t *thread = &threads[row->thread];
		if (!*thread)
			*thread = place_thread(builder, summary->threads.items[row->thread].comm);
		ok = (row_nodes[i] = place_stack(builder, summary, row, *thread)) != NO_INDEX;
	}
	free(threads);
	return ok;
}

static bool add_summary(struct builder *builder, const struct summary *summary,
			uint32_t **row_nodes, struct error *err)
{
	*row_nodes = calloc(summary->rows.count + 1, sizeof **row_nodes);
	bool ok = *row_nodes &&
		  sites_add_locations(&builder->tree->sites, summary, &builder->sites, err) &&
		  place_rows(builder, summary, *row_nodes);
	location_labels_free(&builder->sites);
	map_free(&builder->callers);
	*builder = (struct builder){ builder->tree, builder->children };
	return ok || FAIL_MEMORY(err);
}

/* The index that each node has in preorder, or NULL. Parents come before their children. */
static uint32_t *find_preorder(const struct call_node *nodes, size_t count)
{
	uint32_t *place = calloc(count, sizeof *place), *next = calloc(count, sizeof *next);
	if (!place || !next) {
		free(place);
		free(next);
		return NULL;
	}
	/* `next` counts a node's descendants until it is placed, then says where a child goes. */
	for (size_t i = count - 1; i > 0; i--)
		next[nodes[i].parent] += next[i] + 1;
	next[0] = 1;
	for (size_t i = 1; i < count; i++) {
		place[i] = next[nodes[i].parent];
		next[nodes[i].parent] += next[i] + 1;
		next[i] = place[i] + 1;
	}
	free(next);
	return place;
}

static bool renumber(struct thread_tree *tree, const struct summary *const *summaries, size_t count)
{
	struct call_node *old = tree->nodes.items;
	uint32_t *place = find_preorder(old, tree->nodes.count);
	struct call_node *nodes = place ? calloc(tree->nodes.count, sizeof *nodes) : NULL;
	if (nodes) {
		nodes[0] = old[0];
		for (size_t i = 1; i < tree->nodes.count; i++)
			nodes[place[i]] = (struct call_node){ place[old[i].parent], old[i].label };
		for (size_t side = 0; side < count; side++)
			for (size_t i = 0; i < summaries[side]->rows.count; i++)
				tree->row_nodes[side][i] = place[tree->row_nodes[side][i]];
		free(old);
		tree->nodes.items = nodes;
		tree->nodes.capacity = tree->nodes.count;
	}
	free(place);
	return nodes;
}

static bool any_has_waits(const struct summary *const *summaries, size_t count)
{
	for (size_t side = 0; side < count; side++)
		for (size_t i = 0; i < summaries[side]->events.count; i++)
			if (summaries[side]->events.items[i].holds_waits)
				return true;
	return false;
}

bool thread_tree_build(struct thread_tree *tree, const struct summary *const *summaries,
		       size_t count, struct error *err)
{
	struct builder builder = { .tree = tree };
	tree->sites.finds_waiters = any_has_waits(summaries, count);
	bool ok = ARRAY_PUSH(&tree->nodes, (struct call_node){ NO_INDEX, 0 }) || FAIL_MEMORY(err);
	for (size_t i = 0; ok && i < count; i++)
		ok = add_summary(&builder, summaries[i], &tree->row_nodes[i], err);
	children_free(&builder.children);
	return ok && (renumber(tree, summaries, count) || FAIL_MEMORY(err));
}

void thread_tree_free(struct thread_tree *tree)
{
	sites_free(&tree->sites);
	free(tree->nodes.items);
	for (size_t i = 0; i < COUNT_OF(tree->row_nodes); i++)
		free(tree->row_nodes[i]);
	*tree = (struct thread_tree){ 0 };
}
