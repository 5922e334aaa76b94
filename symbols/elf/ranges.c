#include "symbols/elf/ranges.h"

#include <stdlib.h>

static int compare_starts(const void *left, const void *right)
{
	const struct range *a = left, *b = right;
	return (a->start > b->start) - (a->start < b->start);
}

void ranges_sort(struct ranges *ranges)
{
	if (ranges->count)
		qsort(ranges->items, ranges->count, sizeof *ranges->items, compare_starts);
	uint64_t reach = 0;
	for (size_t i = 0; i < ranges->count; i++)
		reach = ranges->items[i].reach = MAX(reach, ranges->items[i].end);
}

uint32_t ranges_find(const struct ranges *ranges, uint64_t address)
{
	size_t low = 0, high = ranges->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (ranges->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	uint32_t value = NO_INDEX;
	while (low-- > 0 && ranges->items[low].reach > address)
		if (ranges->items[low].end > address)
			value = MIN(value, ranges->items[low].value);
	return value;
}
