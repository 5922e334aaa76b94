#include "convert/thread_tree.h"

#include "base/text.h"

#include <stdlib.h>

/* Each function that gives a number gives NO_INDEX when memory runs out. */
struct builder {
	struct thread_tree *tree;
	struct call_tree calls;
	ARRAY(uint32_t) labels; /* for each label of `calls` */
	struct map placed;	/* nodes, by their comm's node and their node in `calls` */
	ARRAY(uint32_t) missing;
	struct buffer text;
};

static uint32_t add_label(struct thread_tree *tree, const char *text, unsigned kind)
{
	uint32_t name = intern_add_text(&tree->names, text);
	return name >= NO_INDEX >> THREAD_TREE_KIND_BITS ? NO_INDEX
							 : name << THREAD_TREE_KIND_BITS | kind;
}

static uint32_t add_node(struct builder *builder, uint64_t key, struct call_node node)
{
	uint32_t index = (uint32_t)builder->tree->nodes.count;
	bool ok = index != NO_INDEX && ARRAY_PUSH(&builder->tree->nodes, node) &&
		  map_put(&builder->placed, key, index);
	return ok ? index : NO_INDEX;
}

static uint32_t place_comm(struct builder *builder, const char *comm)
{
	builder->text.size = 0;
	text_append_printable(&builder->text, comm, strlen(comm));
	uint32_t label = add_label(builder->tree, buffer_text(&builder->text), THREAD_TREE_COMM);
	if (label == NO_INDEX || builder->text.failed)
		return NO_INDEX;
	uint32_t node = map_get(&builder->placed, pair_key(0, label));
	return node != NO_INDEX
		       ? node
		       : add_node(builder, pair_key(0, label), (struct call_node){ 0, label });
}

static uint32_t place_stack(struct builder *builder, uint32_t comm, uint32_t call)
{
	const struct call_node *calls = builder->calls.nodes.items;
	uint32_t node = comm;
	for (; call != NO_INDEX; call = calls[call].parent) {
		uint32_t placed = map_get(&builder->placed, pair_key(comm, call));
		if (placed != NO_INDEX) {
			node = placed;
			break;
		}
		if (!ARRAY_PUSH(&builder->missing, call))
			return NO_INDEX;
	}
	while (builder->missing.count && node != NO_INDEX) {
		call = builder->missing.items[--builder->missing.count];
		struct call_node child = { node, builder->labels.items[calls[call].label] };
		node = add_node(builder, pair_key(comm, call), child);
	}
	return node;
}

/* Names are numbered as the calls first use them, so a caller's comes before its callee's. */
static bool add_new_labels(struct builder *builder, size_t first_new_call)
{
	const struct call_tree *calls = &builder->calls;
	while (builder->labels.count < calls->labels.count)
		if (!ARRAY_PUSH(&builder->labels, NO_INDEX))
			return false;
	for (size_t i = first_new_call; i < calls->nodes.count; i++) {
		const struct frame_label *call = &calls->labels.items[calls->nodes.items[i].label];
		uint32_t *label = &builder->labels.items[calls->nodes.items[i].label];
		if (*label == NO_INDEX &&
		    (*label = add_label(builder->tree, call->text, call->kind)) == NO_INDEX)
			return false;
	}
	return true;
}

static bool place_rows(struct builder *builder, const struct summary *summary,
		       const uint32_t *row_calls, uint32_t *row_nodes)
{
	/* 0 until a row needs it. */
	uint32_t *comms = calloc(summary->threads.count + 1, sizeof *comms);
	bool ok = comms;
	for (size_t i = 0; ok && i < summary->rows.count; i++) {
		const struct summary_row *row = &summary->rows.items[i];
		uint32_t *comm = &comms[row->thread];
		if (!*comm)
			*comm = place_comm(builder, summary->threads.items[row->thread].comm);
		bool has_frames = summary->locations.items[row->leaf].kind != LOCATION_THREAD;
		row_nodes[i] = *comm != NO_INDEX && has_frames
				       ? place_stack(builder, *comm, row_calls[i])
				       : *comm;
		ok = row_nodes[i] != NO_INDEX;
	}
	free(comms);
	return ok;
}

static bool add_summary(struct builder *builder, const struct summary *summary,
			uint32_t **row_nodes, struct error *err)
{
	size_t known_calls = builder->calls.nodes.count;
	uint32_t *row_calls = call_tree_add(&builder->calls, summary, err);
	if (!row_calls)
		return false;
	*row_nodes = calloc(summary->rows.count + 1, sizeof **row_nodes);
	bool ok = *row_nodes && add_new_labels(builder, known_calls) &&
		  place_rows(builder, summary, row_calls, *row_nodes);
	free(row_calls);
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

static bool list_only_waits(struct builder *builder)
{
	for (size_t i = 0; i < builder->labels.count; i++) {
		uint32_t label = builder->labels.items[i];
		if (label != NO_INDEX && builder->calls.labels.items[i].only_waits &&
		    !ARRAY_PUSH(&builder->tree->only_waits, label))
			return false;
	}
	return true;
}

bool thread_tree_build(struct thread_tree *tree, const struct summary *const *summaries,
		       size_t count, struct error *err)
{
	struct builder builder = { .tree = tree };
	builder.calls.labels.style.finds_waiters = any_has_waits(summaries, count);
	bool ok = ARRAY_PUSH(&tree->nodes, (struct call_node){ NO_INDEX, 0 }) || FAIL_MEMORY(err);
	for (size_t i = 0; ok && i < count; i++)
		ok = add_summary(&builder, summaries[i], &tree->row_nodes[i], err);
	ok = ok && (list_only_waits(&builder) || FAIL_MEMORY(err));
	call_tree_free(&builder.calls);
	free(builder.labels.items);
	map_free(&builder.placed);
	free(builder.missing.items);
	buffer_free(&builder.text);
	return ok && (renumber(tree, summaries, count) || FAIL_MEMORY(err));
}

void thread_tree_free(struct thread_tree *tree)
{
	intern_free(&tree->names);
	free(tree->nodes.items);
	free(tree->only_waits.items);
	for (size_t i = 0; i < COUNT_OF(tree->row_nodes); i++)
		free(tree->row_nodes[i]);
	*tree = (struct thread_tree){ 0 };
}
