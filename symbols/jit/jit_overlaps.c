#include "symbols/jit/jit_overlaps.h"

#include "base/array.h"
#include "base/key_sort.h"

#include <stdlib.h>

struct builder {
	struct jit_overlaps *tree;
	const struct jit_range *all;
	ARRAY(struct numbered_key) by_time;
	uint32_t *leaf_of; /* for each of `by_time`, the leaf at its start and then at its end */
};

void jit_overlaps_free(struct jit_overlaps *tree)
{
	free(tree->bounds);
	free(tree->first_member);
	free(tree->members);
	*tree = (struct jit_overlaps){ 0 };
}

/* A leaf starts wherever a range starts or ends. */
static bool find_leaves(struct builder *builder)
{
	struct jit_overlaps *tree = builder->tree;
	size_t count = 2 * builder->by_time.count;
	struct numbered_key *edges = array_new_table(count, sizeof *edges);
	for (uint32_t i = 0; edges && i < count; i++) {
		const struct jit_range *range = &builder->all[builder->by_time.items[i / 2].number];
		edges[i] = (struct numbered_key){ i % 2 ? range->end : range->start, i };
	}
	bool ok = edges && key_sort(edges, count) &&
		  (tree->bounds = array_new_table(count, sizeof *tree->bounds)) &&
		  (builder->leaf_of = array_new_table(count, sizeof *builder->leaf_of));
	for (size_t i = 0; ok && i < count; i++) {
		if (!i || edges[i].key != edges[i - 1].key)
			tree->bounds[tree->leaves++] = edges[i].key;
		builder->leaf_of[edges[i].number] = (uint32_t)tree->leaves - 1;
	}
	free(edges);
	return ok;
}

/* The first run, without `members`, counts a node's ranges. The second stores them, backwards. */
static void enter(struct jit_overlaps *tree, size_t node, uint32_t number)
{
	if (tree->members)
		tree->members[--tree->first_member[node]] = number;
	else
		tree->first_member[node]++;
}

static void distribute(const struct builder *builder)
{
	struct jit_overlaps *tree = builder->tree;
	for (size_t i = 0; i < builder->by_time.count; i++) {
		uint32_t number = builder->by_time.items[i].number;
		size_t low = tree->leaves + builder->leaf_of[2 * i];
		size_t high = tree->leaves + builder->leaf_of[2 * i + 1];
		for (; low < high; low /= 2, high /= 2) {
			if (low % 2)
				enter(tree, low++, number);
			if (high % 2)
				enter(tree, --high, number);
		}
	}
}

static bool fill_nodes(const struct builder *builder)
{
	struct jit_overlaps *tree = builder->tree;
	size_t nodes = 2 * tree->leaves;
	tree->first_member = array_new_table(nodes + 1, sizeof *tree->first_member);
	if (!tree->first_member)
		return false;
	distribute(builder);
	for (size_t node = 0; node < nodes; node++)
		tree->first_member[node + 1] += tree->first_member[node];
	tree->members = array_new_table(tree->first_member[nodes], sizeof *tree->members);
	if (!tree->members)
		return false;
	distribute(builder);
	return true;
}

/* Sorts by serial first, which the stable sort by time then keeps among equal times. */
static bool sort_by_time(struct builder *builder)
{
	struct numbered_key *keys = builder->by_time.items;
	if (!key_sort(keys, builder->by_time.count))
		return false;
	for (size_t i = 0; i < builder->by_time.count; i++)
		keys[i].key = builder->all[keys[i].number].time;
	return key_sort(keys, builder->by_time.count);
}

bool jit_overlaps_build(struct jit_overlaps *tree, const struct jit_range *all, size_t count)
{
	struct builder builder = { .tree = tree, .all = all };
	bool ok = true;
	for (uint32_t i = 0; ok && i < count; i++)
		if (all[i].overlaps)
			ok = ARRAY_PUSH(&builder.by_time,
					(struct numbered_key){ all[i].serial, i });
	if (ok && builder.by_time.count)
		ok = sort_by_time(&builder) && find_leaves(&builder) && fill_nodes(&builder);
	free(builder.by_time.items);
	free(builder.leaf_of);
	return ok;
}

/* The node of the leaf that holds `address`, or 0. */
static size_t find_leaf(const struct jit_overlaps *tree, uint64_t address)
{
	size_t low = 0;
	for (size_t high = tree->leaves; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (tree->bounds[middle] <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? tree->leaves + low - 1 : 0;
}

static void search_node(const struct jit_overlaps *tree, const struct jit_range *all, size_t node,
			uint64_t time, struct jit_match *match)
{
	size_t first = tree->first_member[node], end = tree->first_member[node + 1];
	size_t low = first;
	for (size_t high = end; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (all[tree->members[middle]].time > time)
			low = middle + 1;
		else
			high = middle;
	}
	if (low < end)
		jit_match_offer(match, &all[tree->members[low]], time);
	if (low > first)
		jit_match_offer(match, &all[tree->members[low - 1]], time);
}

void jit_overlaps_find(const struct jit_overlaps *tree, const struct jit_range *all,
		       uint64_t address, uint64_t time, struct jit_match *match)
{
	for (size_t node = find_leaf(tree, address); node; node /= 2)
		search_node(tree, all, node, time, match);
}
