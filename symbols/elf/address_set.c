#include "symbols/elf/address_set.h"

#include <stdlib.h>

enum {
	BUCKETS_PER_ADDRESS = 4,
};

static size_t bucket_of(const struct address_set *set, uint64_t address)
{
	return (size_t)((address - set->lowest) >> set->bucket_shift);
}

bool address_set_init(struct address_set *set, const uint64_t *addresses, size_t count)
{
	*set = (struct address_set){ .sorted = calloc(count, sizeof *set->sorted) };
	for (size_t i = 0; set->sorted && i < count; i++)
		set->sorted[i].key = addresses[i];
	if (!set->sorted || !key_sort(set->sorted, count))
		return false;
	set->lowest = set->sorted[0].key;
	set->highest = set->sorted[count - 1].key;
	while (((set->highest - set->lowest) >> set->bucket_shift) / BUCKETS_PER_ADDRESS > count)
		set->bucket_shift++;

	size_t buckets = bucket_of(set, set->highest) + 1;
	set->bucket_starts = calloc(buckets + 1, sizeof *set->bucket_starts);
	for (size_t bucket = 0, i = 0; set->bucket_starts && bucket <= buckets; bucket++) {
		while (i < count && bucket_of(set, set->sorted[i].key) < bucket)
			i++;
		set->bucket_starts[bucket] = (uint32_t)i;
	}
	return set->bucket_starts;
}

void address_set_free(struct address_set *set)
{
	free(set->sorted);
	free(set->bucket_starts);
}

/* The index of the first that is not below `address`, which lies within their span. */
static size_t find_first_from(const struct address_set *set, uint64_t address)
{
	size_t bucket = bucket_of(set, address);
	size_t low = set->bucket_starts[bucket], high = set->bucket_starts[bucket + 1];
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (set->sorted[middle].key < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

uint64_t address_set_round_down(const struct address_set *set, uint64_t address)
{
	if (address < set->lowest || address >= set->highest)
		return address;
	return set->sorted[find_first_from(set, address + 1) - 1].key;
}

bool address_set_meets(const struct address_set *set, uint64_t start, uint64_t end)
{
	return start <= set->highest && end > set->lowest &&
	       set->sorted[find_first_from(set, MAX(start, set->lowest))].key < end;
}
