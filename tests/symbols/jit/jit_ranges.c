#include "symbols/jit/jit_ranges.h"

#include "base/hash.h"

#include <criterion/criterion.h>

static uint64_t pick(uint64_t *state, uint64_t limit)
{
	return hash_u64(++*state) % limit;
}

/* Ranges arrive between lookups, so both the tree and the ranges outside it are searched. */
Test(jit_ranges, agree_with_a_linear_search)
{
	enum {
		COUNT = 1500
	};
	static struct jit_range added[COUNT];
	struct jit_ranges ranges = { 0 };
	uint64_t state = 0;
	for (uint32_t count = 0; count < COUNT; count++) {
		uint64_t start = pick(&state, 5000) << 30,
			 size = 1 + pick(&state, count % 9 ? 9 : 900);
		added[count] =
			(struct jit_range){ start, start + (size << 30), pick(&state, 50), count };
		cr_assert(jit_ranges_add(&ranges, added[count]));

		uint64_t address = (pick(&state, 6000) << 30) - count % 2, time = pick(&state, 50);
		const struct jit_range *current = NULL, *next = NULL;
		for (const struct jit_range *range = added; range <= added + count; range++) {
			if (address < range->start || address >= range->end)
				continue;
			if (range->time <= time && (!current || range->time >= current->time))
				current = range;
			if (range->time > time && (!next || range->time < next->time))
				next = range;
		}
		struct jit_match match;
		cr_assert(jit_ranges_find(&ranges, address, time, &match));
		cr_assert_eq(match.current ? match.current->value : COUNT,
			     current ? current->value : COUNT);
		cr_assert_eq(match.next ? match.next->value : COUNT, next ? next->value : COUNT);
	}
	cr_assert_gt(ranges.indexed, 0);
	jit_ranges_free(&ranges);
}
