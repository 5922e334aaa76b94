#include "symbols/jit/jit_ranges.h"

#include <stdlib.h>

enum {
	RANGE_LIMIT = 1 << 26, /* keeps the tree's counts within 32 bits */
	DIGIT_BITS = 11,
	DIGIT_VALUES = 1 << DIGIT_BITS,
};

static void drop_index(struct jit_ranges *ranges)
{
	free(ranges->bounds);
	free(ranges->first_member);
	free(ranges->members);
	*ranges = (struct jit_ranges){ .all = ranges->all };
}

void jit_ranges_free(struct jit_ranges *ranges)
{
	drop_index(ranges);
	free(ranges->all.items);
	*ranges = (struct jit_ranges){ 0 };
}

bool jit_ranges_add(struct jit_ranges *ranges, struct jit_range range)
{
	range.serial = (uint32_t)ranges->all.count;
	return range.start >= range.end ||
	       (ranges->all.count < RANGE_LIMIT && ARRAY_PUSH(&ranges->all, range));
}

static bool is_earlier(const struct jit_range *a, const struct jit_range *b)
{
	return a->time != b->time ? a->time < b->time : a->serial < b->serial;
}

static int compare_ranges(const void *a, const void *b)
{
	return is_earlier(b, a) - is_earlier(a, b);
}

static void sort_by_time(struct jit_range *all, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (is_earlier(&all[i], &all[i - 1])) {
			qsort(all, count, sizeof *all, compare_ranges);
			return;
		}
}

/* Where a range starts or ends. `number` is twice the range's index, and one more for its end. */
struct __attribute__((packed, aligned(4))) edge {
	uint64_t address;
	uint32_t number;
};

/* A radix sort from one array to the other and back. Gives the one that ends up sorted. */
static struct edge *sort_edges(struct edge *from, struct edge *to, size_t count)
{
	uint64_t varying = 0;
	for (size_t i = 0; i < count; i++)
		varying |= from[i].address ^ from[0].address;
	for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
		uint32_t next[DIGIT_VALUES + 1] = { 0 };
		for (size_t i = 0; i < count; i++)
			next[(from[i].address >> shift) % DIGIT_VALUES + 1]++;
		for (size_t digit = 0; digit < DIGIT_VALUES; digit++)
			next[digit + 1] += next[digit];
		for (size_t i = 0; i < count; i++)
			to[next[(from[i].address >> shift) % DIGIT_VALUES]++] = from[i];
		struct edge *sorted = to;
		to = from;
		from = sorted;
	}
	return from;
}

/* Each leaf reaches from the address of one edge to the next. Gives each edge's leaf. */
static bool find_leaves(struct jit_ranges *ranges, uint32_t *leaf_of)
{
	size_t count = 2 * ranges->all.count;
	struct edge *edges = calloc(2 * count, sizeof *edges);
	uint64_t *bounds = ranges->bounds = calloc(count, sizeof *bounds);
	if (!edges || !bounds) {
		free(edges);
		return false;
	}
	for (uint32_t i = 0; i < count; i++) {
		const struct jit_range *range = &ranges->all.items[i / 2];
		edges[i] = (struct edge){ i % 2 ? range->end : range->start, i };
	}
	const struct edge *sorted = sort_edges(edges, edges + count, count);
	for (size_t i = 0; i < count; i++) {
		if (!i || sorted[i].address != sorted[i - 1].address)
			bounds[ranges->leaves++] = sorted[i].address;
		leaf_of[sorted[i].number] = (uint32_t)ranges->leaves - 1;
	}
	free(edges);
	return true;
}

/* Without `members`, counts the node's ranges. With it, fills the node from its end. */
static void enter(struct jit_ranges *ranges, size_t node, size_t index)
{
	if (ranges->members)
		ranges->members[--ranges->first_member[node]] = (uint32_t)index;
	else
		ranges->first_member[node]++;
}

static void distribute(struct jit_ranges *ranges, const uint32_t *leaf_of)
{
	for (size_t i = 0; i < ranges->all.count; i++) {
		size_t low = ranges->leaves + leaf_of[2 * i],
		       high = ranges->leaves + leaf_of[2 * i + 1];
		for (; low < high; low /= 2, high /= 2) {
			if (low % 2)
				enter(ranges, low++, i);
			if (high % 2)
				enter(ranges, --high, i);
		}
	}
}

static bool fill_nodes(struct jit_ranges *ranges, const uint32_t *leaf_of)
{
	size_t nodes = 2 * ranges->leaves;
	ranges->first_member = calloc(nodes + 1, sizeof *ranges->first_member);
	if (!ranges->first_member)
		return false;
	distribute(ranges, leaf_of);
	for (size_t node = 0; node < nodes; node++)
		ranges->first_member[node + 1] += ranges->first_member[node];
	ranges->members = calloc(ranges->first_member[nodes] + (size_t)1, sizeof *ranges->members);
	if (ranges->members)
		distribute(ranges, leaf_of);
	return ranges->members != NULL;
}

static bool build_index(struct jit_ranges *ranges)
{
	drop_index(ranges);
	sort_by_time(ranges->all.items, ranges->all.count);
	uint32_t *leaf_of = calloc(2 * ranges->all.count, sizeof *leaf_of);
	bool ok = leaf_of && find_leaves(ranges, leaf_of) && fill_nodes(ranges, leaf_of);
	free(leaf_of);
	ranges->indexed = ok ? ranges->all.count : 0;
	return ok;
}

/* The node of the leaf that holds `address`, or 0. */
static size_t find_leaf(const struct jit_ranges *ranges, uint64_t address)
{
	size_t low = 0;
	for (size_t high = ranges->indexed ? ranges->leaves : 0; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (ranges->bounds[middle] <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? ranges->leaves + low - 1 : 0;
}

static void offer(const struct jit_range *range, uint64_t time, struct jit_match *match)
{
	if (range->time <= time && (!match->current || is_earlier(match->current, range)))
		match->current = range;
	if (range->time > time && (!match->next || is_earlier(range, match->next)))
		match->next = range;
}

/* A node's members are the latest first. */
static void search_node(const struct jit_ranges *ranges, size_t node, uint64_t time,
			struct jit_match *match)
{
	const struct jit_range *all = ranges->all.items;
	size_t first = ranges->first_member[node], end = ranges->first_member[node + 1];
	size_t low = first;
	for (size_t high = end; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (all[ranges->members[middle]].time > time)
			low = middle + 1;
		else
			high = middle;
	}
	if (low < end)
		offer(&all[ranges->members[low]], time, match);
	if (low > first)
		offer(&all[ranges->members[low - 1]], time, match);
}

bool jit_ranges_find(struct jit_ranges *ranges, uint64_t address, uint64_t time,
		     struct jit_match *match)
{
	/* While a file grows, what came lately is searched linearly, up to a point. */
	size_t recent = ranges->all.count - ranges->indexed;
	if (recent > 16 && recent / 16 * recent > ranges->indexed && !build_index(ranges))
		return false;

	*match = (struct jit_match){ 0 };
	for (size_t node = find_leaf(ranges, address); node; node /= 2)
		search_node(ranges, node, time, match);
	for (size_t i = ranges->indexed; i < ranges->all.count; i++) {
		const struct jit_range *range = &ranges->all.items[i];
		if (range->start <= address && address < range->end)
			offer(range, time, match);
	}
	return true;
}
