#include "symbols/elf/ranges.h"

#include <stdlib.h>

static int compare_starts(const void *left, const void *right)
{
	const struct range *a = left, *b = right;
	return (a->start > b->start) - (a->start < b->start);
}

void ranges_sort(struct range *ranges, size_t count)
{
	size_t in_order = 1;
	while (in_order < count && ranges[in_order - 1].start <= ranges[in_order].start)
		in_order++;
	if (in_order < count)
		qsort(ranges, count, sizeof *ranges, compare_starts);
	uint64_t reach = 0;
	for (size_t i = 0; i < count; i++)
		reach = ranges[i].reach = MAX(reach, ranges[i].end);
}

struct range_walk ranges_at(const struct range *ranges, size_t count, uint64_t address)
{
	size_t low = 0, high = count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (ranges[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return (struct range_walk){ ranges, low, address };
}

uint32_t range_walk_next(struct range_walk *walk)
{
	while (walk->left && walk->ranges[walk->left - 1].reach > walk->address)
		if (walk->ranges[--walk->left].end > walk->address)
			return walk->ranges[walk->left].value;
	return NO_INDEX;
}

uint32_t ranges_find(const struct range *ranges, size_t count, uint64_t address)
{
	struct range_walk walk = ranges_at(ranges, count, address);
	uint32_t lowest = NO_INDEX;
	for (uint32_t value; (value = range_walk_next(&walk)) != NO_INDEX;)
		lowest = MIN(lowest, value);
	return lowest;
}
