#include "symbols/jit/jit_ranges.h"

#include "base/hash.h"

#include <criterion/criterion.h>

static uint64_t pick(uint64_t *state, uint64_t limit)
{
	return hash_u64(++*state) % limit;
}

/* Ranges arrive between lookups, so both the index and the ranges outside it are searched. */
static void compare_with_a_linear_search(uint64_t places, uint64_t longest)
{
	enum {
		COUNT = 1500
	};
	static struct jit_range added[COUNT];
	struct jit_ranges ranges = { 0 };
	uint64_t state = 0;
	for (uint32_t count = 0; count < COUNT; count++) {
		uint64_t start = pick(&state, places) << 30,
			 size = 1 + pick(&state, count % 9 ? 9 : longest);
		added[count] =
			(struct jit_range){ start, start + (size << 30), pick(&state, 50), count };
		cr_assert(jit_ranges_add(&ranges, added[count]));

		const struct jit_range *near = &added[pick(&state, count + 1)];
		uint64_t address = (count % 3 ? near->start : near->end) - count % 2;
		uint64_t time = pick(&state, 50);
		const struct jit_range *current = NULL, *next = NULL;
		for (const struct jit_range *range = added; range <= added + count; range++) {
			if (address < range->start || address >= range->end)
				continue;
			if (range->time <= time && (!current || range->time >= current->time))
				current = range;
			if (range->time > time && (!next || range->time < next->time))
				next = range;
		}
		cr_assert(jit_ranges_index(&ranges));
		struct jit_match match = jit_ranges_find(&ranges, address, time);
		cr_assert_eq(match.current ? match.current->value : COUNT,
			     current ? current->value : COUNT);
		cr_assert_eq(match.next ? match.next->value : COUNT, next ? next->value : COUNT);
	}
	cr_assert_gt(ranges.indexed, 0);
	jit_ranges_free(&ranges);
}

Test(jit_ranges, that_mostly_overlap_agree_with_a_linear_search)
{
	compare_with_a_linear_search(5000, 900);
}

Test(jit_ranges, that_seldom_overlap_agree_with_a_linear_search)
{
	compare_with_a_linear_search(50000, 50);
}
