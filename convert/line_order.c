#include "convert/line_order.h"

#include <stdlib.h>

/*
 * A node stands twice among its siblings: as the line that ends with it, "a", and as the lines that
 * go on, "a;". They need not be neighbours: the order is "a", "a2;x", "a::b", "a;x".
 * Such an item is 2 * index for the first and 2 * index + 1 for the second, of labels and nodes.
 */
static int compare_label_items(const void *left, const void *right, void *context)
{
	const struct call_label *labels = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	struct call_label a_label = labels[a / 2], b_label = labels[b / 2];
	uint32_t common = MIN(a_label.length, b_label.length);
	int order = memcmp(a_label.text, b_label.text, common);
	if (order)
		return order;
	int a_next = common < a_label.length ? (uint8_t)a_label.text[common] : a % 2 ? ';' : -1;
	int b_next = common < b_label.length ? (uint8_t)b_label.text[common] : b % 2 ? ';' : -1;
	return a_next - b_next;
}

/* Lists hold an index plus one, so that zeroed ones are empty. */
struct lists {
	uint32_t *label_items;
	uint32_t *first_with_label, *next_with_label;
	uint32_t *first_item; /* below each node, and then below the top */
	uint32_t *next_item;
};

static size_t parent_slot(const struct call_tree *tree, uint32_t node)
{
	return MIN(tree->nodes.items[node].parent, tree->nodes.count);
}

static void prepend_item(const struct call_tree *tree, struct lists lists, uint32_t item)
{
	uint32_t *first = &lists.first_item[parent_slot(tree, item / 2)];
	lists.next_item[item] = *first;
	*first = item + 1;
}

/* Lists by their labels the nodes that have siblings. An only child is in order as it is. */
static void gather_siblings(const struct call_tree *tree, struct lists lists)
{
	uint32_t *child_counts = lists.first_item;
	for (uint32_t node = 0; node < tree->nodes.count; node++)
		child_counts[parent_slot(tree, node)]++;
	for (uint32_t node = 0; node < tree->nodes.count; node++) {
		uint32_t *first = &lists.first_with_label[tree->nodes.items[node].label];
		uint32_t *count = &child_counts[parent_slot(tree, node)];
		bool is_only_child = *count == 1;
		*count = 0;
		if (is_only_child) {
			prepend_item(tree, lists, 2 * node + 1);
			prepend_item(tree, lists, 2 * node);
		} else {
			lists.next_with_label[node] = *first;
			*first = node + 1;
		}
	}
}

/* Going through the labels from last to first leaves every node's items in order. */
static void sort_siblings(const struct call_tree *tree, struct lists lists)
{
	size_t item_count = 2 * tree->labels.count;
	for (uint32_t i = 0; i < item_count; i++)
		lists.label_items[i] = i;
	qsort_r(lists.label_items, item_count, sizeof(uint32_t), compare_label_items,
		tree->labels.items);

	gather_siblings(tree, lists);
	while (item_count--) {
		uint32_t label_item = lists.label_items[item_count];
		for (uint32_t link = lists.first_with_label[label_item / 2]; link;
		     link = lists.next_with_label[link - 1])
			prepend_item(tree, lists, 2 * (link - 1) + label_item % 2);
	}
}

static void rank_in_order(const struct call_tree *tree, struct lists lists, uint32_t *ranks)
{
	size_t top = tree->nodes.count;
	uint32_t rank = 0;
	for (size_t parent = top; parent != top || lists.first_item[top];) {
		uint32_t link = lists.first_item[parent];
		if (!link) {
			parent = parent_slot(tree, (uint32_t)parent);
			continue;
		}
		uint32_t item = link - 1;
		lists.first_item[parent] = lists.next_item[item];
		if (item % 2)
			parent = item / 2;
		else
			ranks[item / 2] = rank++;
	}
}

uint32_t *line_order_ranks(const struct call_tree *tree)
{
	size_t labels = tree->labels.count, nodes = tree->nodes.count;
	uint32_t *ranks = array_new_table(nodes + 1, sizeof *ranks);
	uint32_t *memory = array_new_table(3 * labels + 4 * nodes + 1, sizeof *memory);
	if (!ranks || !memory) {
		free(ranks);
		free(memory);
		return NULL;
	}
	uint32_t *of_nodes = memory + 3 * labels;
	struct lists lists = { memory, memory + 2 * labels, of_nodes, of_nodes + 3 * nodes,
			       of_nodes + nodes };
	sort_siblings(tree, lists);
	rank_in_order(tree, lists, ranks);
	free(memory);
	return ranks;
}
