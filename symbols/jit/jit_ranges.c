#include "symbols/jit/jit_ranges.h"

#include "base/key_sort.h"

#include <stdlib.h>

enum {
	BLOCK_SIZE = 1024, /* ranges */
	BUCKETS = 1024,	   /* in a block; one more entry marks its end */
};

/*
 * The addresses from the start of BLOCK_SIZE sorted ranges up to the next block, in buckets of
 * equal width. Each block has its own width, because code comes in dense clusters that lie far
 * apart.
 */
struct jit_block {
	uint64_t start;
	uint64_t latest; /* no range that holds one of these addresses has a later time */
	unsigned shift;	 /* log2 of a bucket's width */
};

static void drop_index(struct jit_ranges *ranges)
{
	free(ranges->blocks);
	free(ranges->buckets);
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
	range.serial = (uint32_t)ranges->all.count;
	return range.start >= range.end ||
	       (ranges->all.count < BIT(JIT_RANGE_BITS) && ARRAY_PUSH(&ranges->all, range));
}

static bool sort_by_start(struct jit_ranges *ranges)
{
	size_t count = ranges->all.count;
	const struct jit_range *unsorted = ranges->all.items;
	size_t in_order = 1;
	while (in_order < count && unsorted[in_order - 1].start <= unsorted[in_order].start)
		in_order++;
	if (in_order == count)
		return true;

	struct numbered_key *keys = array_new_table(count, sizeof *keys);
	for (uint32_t i = 0; keys && i < count; i++)
		keys[i] = (struct numbered_key){ unsorted[i].start, i };
	struct jit_range *sorted =
		keys && key_sort(keys, count) ? array_new_table(count, sizeof *sorted) : NULL;
	if (sorted) {
		for (size_t i = 0; i < count; i++) {
			size_t ahead = MIN(i + PREFETCH_DISTANCE, count - 1);
			__builtin_prefetch(&unsorted[keys[ahead].number].start);
			__builtin_prefetch(&unsorted[keys[ahead].number].value);
			sorted[i] = unsorted[keys[i].number];
		}
		free(ranges->all.items);
		ranges->all.items = sorted;
		ranges->all.capacity = count;
	}
	free(keys);
	return sorted;
}

static void mark_overlaps(struct jit_range *sorted, size_t count)
{
	uint64_t highest_end = 0;
	for (size_t i = 0; i < count; i++) {
		struct jit_range *range = &sorted[i];
		if (range->start < highest_end || (i + 1 < count && range[1].start < range->end))
			range->overlaps = true;
		highest_end = MAX(highest_end, range->end);
	}
}

/* Gives the block's shift. */
static unsigned fill_buckets(uint16_t *buckets, const struct jit_range *sorted, size_t count)
{
	unsigned shift = 0;
	while ((sorted[count - 1].start - sorted[0].start) >> shift >= BUCKETS)
		shift++;
	for (size_t i = 0; i < count; i++)
		buckets[((sorted[i].start - sorted[0].start) >> shift) + 1]++;
	for (size_t i = 0; i < BUCKETS; i++)
		buckets[i + 1] += buckets[i];
	return shift;
}

static size_t count_blocks(size_t ranges)
{
	return (ranges + BLOCK_SIZE - 1) / BLOCK_SIZE;
}

static bool make_blocks(struct jit_ranges *ranges)
{
	size_t blocks = count_blocks(ranges->all.count);
	ranges->blocks = array_new_table(blocks, sizeof *ranges->blocks);
	ranges->buckets = array_new_table(blocks * (BUCKETS + 1), sizeof *ranges->buckets);
	if (!ranges->blocks || !ranges->buckets)
		return false;

	uint64_t highest_end = 0, latest = 0;
	for (size_t number = 0; number < blocks; number++) {
		const struct jit_range *sorted = &ranges->all.items[number * BLOCK_SIZE];
		size_t count = MIN(BLOCK_SIZE, ranges->all.count - number * BLOCK_SIZE);
		/* The times of earlier blocks count only if one of their ranges reaches this one.
		 */
		if (highest_end <= sorted->start)
			latest = 0;
		for (size_t i = 0; i < count; i++) {
			highest_end = MAX(highest_end, sorted[i].end);
			latest = MAX(latest, sorted[i].time);
		}
		unsigned shift =
			fill_buckets(&ranges->buckets[number * (BUCKETS + 1)], sorted, count);
		ranges->blocks[number] = (struct jit_block){ sorted->start, latest, shift };
	}
	return true;
}

bool jit_ranges_index(struct jit_ranges *ranges)
{
	/* While a file grows, a few new ranges cost less to search linearly than to index. */
	size_t recent = ranges->all.count - ranges->indexed;
	if (recent <= 16 || recent / 16 * recent <= ranges->indexed)
		return true;

	drop_index(ranges);
	if (!sort_by_start(ranges) || !make_blocks(ranges))
		return false;
	mark_overlaps(ranges->all.items, ranges->all.count);
	if (!jit_overlaps_build(&ranges->overlaps, ranges->all.items, ranges->all.count))
		return false;
	ranges->indexed = ranges->all.count;
	return true;
}

/* NULL if `address` is below every indexed range. */
static const struct jit_block *find_block(const struct jit_ranges *ranges, uint64_t address)
{
	const struct jit_block *block = ranges->blocks;
	if (!ranges->indexed || address < block->start)
		return NULL;
	for (size_t left = count_blocks(ranges->indexed); left > 1; left -= left / 2)
		block = block[left / 2].start <= address ? block + left / 2 : block;
	return block;
}

struct bucket {
	const struct jit_range *block; /* its first range; NULL if there is no block */
	const uint16_t *bounds;	       /* two, which count from there */
};

static struct bucket find_bucket(const struct jit_ranges *ranges, uint64_t address)
{
	const struct jit_block *block = find_block(ranges, address);
	if (!block)
		return (struct bucket){ 0 };
	size_t number = (size_t)(block - ranges->blocks);
	size_t bucket = MIN((address - block->start) >> block->shift, BUCKETS - 1);
	return (struct bucket){ &ranges->all.items[number * BLOCK_SIZE],
				&ranges->buckets[number * (BUCKETS + 1) + bucket] };
}

/* The last range of an earlier bucket may reach into this one, so a search starts there. */
static const struct jit_range *first_candidate(struct bucket bucket)
{
	return bucket.block + bucket.bounds[0] - (bucket.bounds[0] > 0);
}

/* The last indexed range to start at or below `address`, or NULL. */
static const struct jit_range *find_nearest(struct bucket bucket, uint64_t address)
{
	if (!bucket.block)
		return NULL;
	const struct jit_range *nearest = first_candidate(bucket);
	size_t left = (size_t)(bucket.block + bucket.bounds[1] - nearest);
	for (; left > 1; left -= left / 2)
		nearest = nearest[left / 2].start <= address ? nearest + left / 2 : nearest;
	return nearest;
}

static struct jit_match find_match(const struct jit_ranges *ranges, struct bucket bucket,
				   uint64_t address, uint64_t time)
{
	struct jit_match match = { 0 };
	const struct jit_range *nearest = find_nearest(bucket, address);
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

struct jit_match jit_ranges_find(const struct jit_ranges *ranges, uint64_t address, uint64_t time)
{
	return find_match(ranges, find_bucket(ranges, address), address, time);
}

void jit_ranges_find_group(const struct jit_ranges *ranges, const struct jit_moment *moments,
			   size_t count, struct jit_match *matches)
{
	struct bucket buckets[JIT_GROUP_SIZE];
	for (size_t i = 0; i < count; i++) {
		buckets[i] = find_bucket(ranges, moments[i].address);
		__builtin_prefetch(buckets[i].bounds);
	}
	for (size_t i = 0; i < count; i++) {
		if (!buckets[i].block)
			continue;
		__builtin_prefetch(first_candidate(buckets[i]));
		__builtin_prefetch(&buckets[i].block[buckets[i].bounds[1] - 1].value);
	}
	for (size_t i = 0; i < count; i++)
		matches[i] = find_match(ranges, buckets[i], moments[i].address, moments[i].time);
}

bool jit_ranges_is_final(const struct jit_ranges *ranges, uint64_t address, uint64_t time)
{
	const struct jit_block *block = find_block(ranges, address);
	if (ranges->indexed == ranges->all.count && (!block || block->latest <= time))
		return true;
	return !jit_ranges_find(ranges, address, time).next;
}
