#include "symbols/jit_ranges.h"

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

/* A radix sort from one array to the other and back. Gives the one that ends up sorted. */
static uint64_t *sort_numbers(uint64_t *from, uint64_t *to, size_t count)
{
	uint64_t varying = 0;
	for (size_t i = 0; i < count; i++)
		varying |= from[i] ^ from[0];
	for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
		uint32_t next[DIGIT_VALUES + 1] = { 0 };
		for (size_t i = 0; i < count; i++)
			next[(from[i] >> shift) % DIGIT_VALUES + 1]++;
		for (size_t digit = 0; digit < DIGIT_VALUES; digit++)
			next[digit + 1] += next[digit];
		for (size_t i = 0; i < count; i++)
			to[next[(from[i] >> shift) % DIGIT_VALUES]++] = from[i];
		uint64_t *sorted = to;
		to = from;
		from = sorted;
	}
	return from;
}

/* Each leaf reaches from one of the addresses where a range starts or ends to the next. */
static bool find_bounds(struct jit_ranges *ranges)
{
	size_t count = 2 * ranges->all.count;
	uint64_t *one = calloc(count, sizeof *one), *other = calloc(count, sizeof *other);
	if (one && other) {
		for (size_t i = 0; i < ranges->all.count; i++) {
			one[2 * i] = ranges->all.items[i].start;
			one[2 * i + 1] = ranges->all.items[i].end;
		}
		ranges->bounds = sort_numbers(one, other, count);
		for (size_t i = 0; i < count; i++)
			if (!i || ranges->bounds[i] != ranges->bounds[ranges->leaves - 1])
				ranges->bounds[ranges->leaves++] = ranges->bounds[i];
	}
	if (ranges->bounds != one)
		free(one);
	if (ranges->bounds != other)
		free(other);
	return ranges->bounds != NULL;
}

/* How many bounds are at most `address`, given that `low` are. It looks near `low` first. */
static size_t count_bounds(const struct jit_ranges *ranges, size_t low, uint64_t address)
{
	size_t high = low;
	for (size_t step = 1; high < ranges->leaves && ranges->bounds[high] <= address; step *= 4) {
		low = high + 1;
		high = MIN(low + step, ranges->leaves);
	}
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (ranges->bounds[middle] <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Without `members`, counts each node's ranges. With it, fills the nodes from their ends. */
static void distribute(struct jit_ranges *ranges)
{
	size_t first = 0;
	for (size_t i = 0, count = ranges->all.count; i < count; i++) {
		const struct jit_range *range = &ranges->all.items[i];
		first = count_bounds(ranges, ranges->bounds[first] <= range->start ? first : 0,
				     range->start) -
			1;
		size_t low = ranges->leaves + first;
		size_t high = ranges->leaves + count_bounds(ranges, first, range->end) - 1;
		for (; low < high; low = (low + 1) / 2, high /= 2) {
			const size_t nodes[] = { low % 2 ? low : 0, high % 2 ? high - 1 : 0 };
			for (size_t side = 0; side < 2; side++) {
				uint32_t *slot = &ranges->first_member[nodes[side]];
				if (nodes[side] && ranges->members)
					ranges->members[--*slot] = (uint32_t)i;
				else if (nodes[side])
					++*slot;
			}
		}
	}
}

static bool build_index(struct jit_ranges *ranges)
{
	drop_index(ranges);
	sort_by_time(ranges->all.items, ranges->all.count);
	if (!find_bounds(ranges))
		return false;
	size_t nodes = 2 * ranges->leaves;
	ranges->first_member = calloc(nodes + 1, sizeof *ranges->first_member);
	if (!ranges->first_member)
		return false;
	distribute(ranges);
	for (size_t node = 0; node < nodes; node++)
		ranges->first_member[node + 1] += ranges->first_member[node];
	ranges->members = calloc(ranges->first_member[nodes] + (size_t)1, sizeof *ranges->members);
	if (!ranges->members)
		return false;
	distribute(ranges);
	ranges->indexed = ranges->all.count;
	return true;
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
	size_t below = ranges->indexed ? count_bounds(ranges, 0, address) : 0;
	for (size_t node = below ? ranges->leaves + below - 1 : 0; node; node /= 2)
		search_node(ranges, node, time, match);
	for (size_t i = ranges->indexed; i < ranges->all.count; i++) {
		const struct jit_range *range = &ranges->all.items[i];
		if (range->start <= address && address < range->end)
			offer(range, time, match);
	}
	return true;
}
