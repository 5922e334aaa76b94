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
		cr_assert_eq(jit_ranges_is_final(&ranges, address, time), !next);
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

enum {
	MANY = 5000, /* several blocks of the index */
	CLUSTER_SIZE = 700,
	CODE_SIZE = 48,
};

/* Code comes in clusters that lie far apart, with a gap after each function. */
static uint64_t start_of(uint64_t number)
{
	return ((number / CLUSTER_SIZE + 1) << 40) + number % CLUSTER_SIZE * 2 * CODE_SIZE;
}

/* Function N is loaded at time N, but they are added in another order. */
static void add_clusters(struct jit_ranges *ranges)
{
	for (uint32_t i = 0; i < MANY; i++) {
		uint32_t number = i * 7 % MANY;
		uint64_t start = start_of(number);
		cr_assert(jit_ranges_add(
			ranges, (struct jit_range){ start, start + CODE_SIZE, number, number }));
	}
}

Test(jit_ranges, in_clusters_are_found_in_groups)
{
	struct jit_ranges ranges = { 0 };
	add_clusters(&ranges);
	cr_assert(jit_ranges_index(&ranges));
	for (uint32_t number = 1; number < MANY; number++) {
		uint64_t start = start_of(number), end = start + CODE_SIZE;
		const struct jit_moment moments[] = {
			{ start, number }, { end - 1, MANY },	{ start, number - 1 },
			{ end, MANY },	   { start - 1, MANY }, { 0, MANY },
		};
		struct jit_match matches[COUNT_OF(moments)];
		jit_ranges_find_group(&ranges, moments, COUNT_OF(moments), matches);
		cr_assert_eq(matches[0].current->value, number);
		cr_assert_eq(matches[1].current->value, number);
		cr_assert_eq(matches[2].next->value, number);
		for (size_t i = 2; i < COUNT_OF(moments); i++)
			cr_assert_null(matches[i].current);
		cr_assert(jit_ranges_is_final(&ranges, start, number));
		cr_assert_not(jit_ranges_is_final(&ranges, start, number - 1));
	}
	jit_ranges_free(&ranges);
}

Test(jit_ranges, are_not_final_under_a_later_one_that_starts_far_below)
{
	struct jit_ranges ranges = { 0 };
	add_clusters(&ranges);
	cr_assert(jit_ranges_add(&ranges, (struct jit_range){ 1, start_of(MANY - 9), MANY + 1 }));
	cr_assert(jit_ranges_index(&ranges));
	for (uint32_t number = 0; number < MANY; number++)
		cr_assert_eq(jit_ranges_is_final(&ranges, start_of(number), MANY),
			     number >= MANY - 9);
	jit_ranges_free(&ranges);
}
