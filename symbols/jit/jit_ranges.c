#include "symbols/jit/jit_ranges.h"

#include "base/key_sort.h"

#include <stdlib.h>

enum {
	BLOCK_SIZE = 16,
};

static void drop_index(struct jit_ranges *ranges)
{
	free(ranges->by_start);
	free(ranges->block_starts);
	jit_overlaps_free(&ranges->overlaps);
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
	return range.start >= range.end ||
	       (ranges->all.count < BIT(JIT_RANGE_BITS) && ARRAY_PUSH(&ranges->all, range));
}

static size_t count_blocks(size_t count)
{
	return (count + BLOCK_SIZE - 1) / BLOCK_SIZE;
}

static bool sort_by_start(struct jit_ranges *ranges)
{
	size_t count = ranges->all.count, blocks = count_blocks(count);
	struct numbered_key *keys = ranges->by_start = array_new_table(count, sizeof *keys);
	ranges->block_starts = array_new_table(blocks, sizeof *ranges->block_starts);
	if (!keys || !ranges->block_starts)
		return false;
	for (uint32_t i = 0; i < count; i++)
		keys[i] = (struct numbered_key){ ranges->all.items[i].start, i };
	if (!key_sort(keys, count))
		return false;
	for (size_t i = 0; i < blocks; i++)
		ranges->block_starts[i] = keys[i * BLOCK_SIZE].key;
	return true;
}

static void mark_overlaps(struct jit_ranges *ranges)
{
	const struct numbered_key *keys = ranges->by_start;
	uint64_t highest_end = 0;
	for (size_t i = 0; i < ranges->all.count; i++) {
		struct jit_range *range = &ranges->all.items[keys[i].number];
		if (range->start < highest_end ||
		    (i + 1 < ranges->all.count && keys[i + 1].key < range->end))
			range->overlaps = true;
		highest_end = MAX(highest_end, range->end);
	}
}

bool jit_ranges_index(struct jit_ranges *ranges)
{
	/* While a file grows, a few new ranges cost less to search linearly than to index. */
	size_t recent = ranges->all.count - ranges->indexed;
	if (recent <= 16 || recent / 16 * recent <= ranges->indexed)
		return true;

	drop_index(ranges);
	if (!sort_by_start(ranges))
		return false;
	mark_overlaps(ranges);
	if (!jit_overlaps_build(&ranges->overlaps, ranges->all.items, ranges->all.count))
		return false;
	ranges->indexed = ranges->all.count;
	return true;
}

/* The last indexed range to start at or below `address`. No branch depends on a key. */
static const struct jit_range *find_nearest(const struct jit_ranges *ranges, uint64_t address)
{
	if (!ranges->indexed || address < ranges->block_starts[0])
		return NULL;
	size_t block = 0;
	for (size_t left = count_blocks(ranges->indexed); left > 1; left -= left / 2)
		block = ranges->block_starts[block + left / 2] <= address ? block + left / 2
									  : block;

	size_t first = block * BLOCK_SIZE, nearest = first;
	for (size_t i = first + 1; i < MIN(first + BLOCK_SIZE, ranges->indexed); i++)
		nearest += ranges->by_start[i].key <= address;
	return &ranges->all.items[ranges->by_start[nearest].number];
}

struct jit_match jit_ranges_find(const struct jit_ranges *ranges, uint64_t address, uint64_t time)
{
	struct jit_match match = { 0 };
	const struct jit_range *nearest = find_nearest(ranges, address);
	if (nearest && nearest->overlaps)
		jit_overlaps_find(&ranges->overlaps, ranges->all.items, address, time, &match);
	else if (nearest && address < nearest->end)
		jit_match_offer(&match, nearest, time);

	for (size_t i = ranges->indexed; i < ranges->all.count; i++) {
		const struct jit_range *range = &ranges->all.items[i];
		if (range->start <= address && address < range->end)
			jit_match_offer(&match, range, time);
	}
	return match;
}
