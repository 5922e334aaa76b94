/* ranges: numbers for ranges of addresses that may overlap. Add, sort, then look up. */
#pragma once

#include "base/array.h"
#include "base/map.h"

struct range {
	uint64_t start, end;
	uint64_t reach; /* the highest end up to here, once sorted */
	uint32_t value;
};

/* Zeroed is empty; release it with free(ranges.items). */
struct ranges {
	ARRAY(struct range);
};

void ranges_sort(struct range *ranges, size_t count);

/* The lowest value among the ranges that hold `address`, or NO_INDEX. */
uint32_t ranges_find(const struct range *ranges, size_t count, uint64_t address);

/* Steps through the values of all the ranges that hold an address. */
struct range_walk {
	const struct range *ranges;
	size_t left;
	uint64_t address;
};

struct range_walk ranges_at(const struct range *ranges, size_t count, uint64_t address);
uint32_t range_walk_next(struct range_walk *walk); /* NO_INDEX past the last */
