#include "convert/folded_lines.h"

#include "base/byte_sort.h"
#include "base/threshold.h"

#include <stdlib.h>

enum {
	MOST_RECENT_LINES = THRESHOLD(1 << 15, 4),
	/* Lists of callers that lie side by side, and go to one share. */
	LISTS_TOGETHER = THRESHOLD(256, 2),
};

/* Most rows differ from some other only in the address within the leaf, and need no code. */
struct recent_line {
	uint32_t root, callers, leaf;
	uint32_t line_plus_one;
};

struct line_maker {
	const struct line_source *source;
	struct line_order order;
	struct recent_line *recent;
	size_t recent_mask;
	struct arena *arena;
	ARRAY(struct bytes) codes;
	ARRAY(uint64_t) weights;
};

/* A bare line is only its thread's name. */
static bool add_code(struct line_maker *maker, const struct summary_row *row, bool is_bare)
{
	struct line_order order = maker->order;
	struct thread_root root = maker->source->roots[row->thread];
	const struct location_labels *labels = &maker->source->of_locations[root.is_java];
	struct location_list callers = maker->source->summary->callers.items[row->callers];
	const uint32_t *starts = labels->starts, *items = labels->items;
	uint32_t leaf_end = starts[row->leaf + !is_bare];
	size_t count = 1 + leaf_end - starts[row->leaf];
	bool is_one_each = labels->count == maker->source->summary->locations.count;
	for (size_t i = 0; !is_one_each && i < callers.count; i++)
		count += starts[callers.items[i] + 1] - starts[callers.items[i]];
	count += is_one_each ? callers.count : 0;
	uint8_t *code = arena_alloc(maker->arena, count * order.width + LINE_CODE_SLACK);
	if (!code)
		return false;

	uint8_t *at = line_order_put(&order, code, root.label, is_bare);
	for (size_t i = 0; is_one_each && i < callers.count; i++)
		at = line_order_put(&order, at, items[callers.items[i]], false);
	for (size_t i = 0; !is_one_each && i < callers.count; i++)
		for (uint32_t j = starts[callers.items[i]], end = starts[callers.items[i] + 1];
		     j < end; j++)
			at = line_order_put(&order, at, items[j], false);
	for (uint32_t j = starts[row->leaf]; j < leaf_end; j++)
		at = line_order_put(&order, at, items[j], j + 1 == leaf_end);
	return ARRAY_PUSH(&maker->codes, (struct bytes){ code, count * order.width }) &&
	       ARRAY_PUSH(&maker->weights, 0);
}

static bool have_same_labels(const struct location_labels *labels, uint32_t a, uint32_t b)
{
	uint32_t count = labels->starts[a + 1] - labels->starts[a];
	bool are_same = count == labels->starts[b + 1] - labels->starts[b];
	for (uint32_t i = 0; are_same && i < count; i++)
		are_same = labels->items[labels->starts[a] + i] ==
			   labels->items[labels->starts[b] + i];
	return are_same;
}

static bool add_row(struct line_maker *maker, const struct summary_row *row)
{
	struct thread_root root = maker->source->roots[row->thread];
	const struct location_labels *labels = &maker->source->of_locations[root.is_java];
	/* A function may have the name of its thread. */
	const struct summary *summary = maker->source->summary;
	bool is_bare = !summary->callers.items[row->callers].count &&
		       summary->locations.items[row->leaf].kind == LOCATION_THREAD;
	uint32_t callers = is_bare ? NO_INDEX : row->callers;
	uint32_t innermost = labels->items[labels->starts[row->leaf + 1] - 1];
	uint64_t hash = hash_u64(pair_key(innermost, row->callers) + hash_u64(root.label));
	struct recent_line *slot = &maker->recent[hash & maker->recent_mask];
	if (slot->line_plus_one - 1 >= maker->weights.count || slot->root != root.label ||
	    slot->callers != callers || !have_same_labels(labels, row->leaf, slot->leaf)) {
		if (!add_code(maker, row, is_bare))
			return false;
		*slot = (struct recent_line){ root.label, callers, row->leaf,
					      (uint32_t)maker->codes.count };
	}
	maker->weights.items[slot->line_plus_one - 1] +=
		maker->source->counts_samples ? row->samples : row->weight;
	return true;
}

static bool put_in_order(struct line_share *share, const struct line_maker *maker)
{
	size_t count = maker->codes.count;
	struct numbered_key *sorted = byte_sort(maker->codes.items, count);
	share->lines = sorted ? array_new_table(count + 1, sizeof *share->lines) : NULL;
	for (; share->lines && share->count < count; share->count++) {
		uint32_t line = sorted[share->count].number;
		share->lines[share->count] =
			(struct line){ maker->codes.items[line], maker->weights.items[line] };
	}
	free(sorted);
	return share->lines;
}

bool line_share_make(struct line_share *share, const struct line_source *source,
		     const struct line_order *order, unsigned index, unsigned share_count)
{
	const struct summary *summary = source->summary;
	size_t slots = 1;
	while (slots < MIN(summary->rows.count, MOST_RECENT_LINES))
		slots *= 2;
	struct line_share made = { 0 };
	struct line_maker maker = { source, *order, array_new_table(slots, sizeof *maker.recent),
				    slots - 1, .arena = &made.codes };
	bool ok = maker.recent;
	for (size_t i = 0; ok && i < summary->rows.count; i++) {
		const struct summary_row *row = &summary->rows.items[i];
		/* With few lists, as where samples have no callers, the leaves share the rows out.
		 */
		uint32_t key = summary->callers.count < (size_t)LISTS_TOGETHER * share_count
				       ? row->leaf
				       : row->callers;
		ok = key / LISTS_TOGETHER % share_count != index || add_row(&maker, row);
	}
	free(maker.recent);
	ok = ok && put_in_order(&made, &maker);
	free(maker.codes.items);
	free(maker.weights.items);
	*share = made;
	return ok;
}

void line_share_free(struct line_share *share)
{
	free(share->lines);
	arena_free(&share->codes);
}
