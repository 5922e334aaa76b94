#include "base/intern.h"
#include "base/parallel.h"

#include <criterion/criterion.h>
#include <stdatomic.h>
#include <stdio.h>

Test(map, keeps_every_key_through_growth)
{
	struct map map = { 0 };
	cr_expect_eq(map_get(&map, 0), NO_INDEX);
	for (uint32_t i = 0; i < 5000; i++)
		cr_assert(map_put(&map, (uint64_t)i << 32, i));
	cr_assert(map_put(&map, 0, 77));
	cr_expect_eq(map.count, 5000);
	cr_expect_eq(map_get(&map, 0), 77);
	for (uint32_t i = 1; i < 5000; i++)
		cr_assert_eq(map_get(&map, (uint64_t)i << 32), i);
	cr_expect_eq(map_get(&map, 1), NO_INDEX);
	map_free(&map);
}

Test(intern, numbers_in_order_and_never_moves)
{
	struct intern intern = { 0 };
	const char *empty = intern_keep(&intern, "");
	for (uint32_t round = 0; round < 2; round++) {
		for (uint32_t i = 1; i < 3000; i++) {
			char text[16];
			snprintf(text, sizeof text, "name%u", i);
			cr_assert_eq(intern_add_text(&intern, text), i);
			cr_assert_str_eq(intern_text(&intern, i), text);
		}
	}
	cr_expect_eq(intern_keep(&intern, ""), empty);
	cr_expect_eq(intern_find(&intern, "name", 4), NO_INDEX);
	intern_free(&intern);
}

static bool count_or_fail(void *context, size_t index, struct error *err)
{
	atomic_fetch_add((atomic_size_t *)context, index);
	return index < 100 || FAIL(err, STATUS_MALFORMED, "task %zu", index);
}

Test(parallel, runs_each_task_once_and_reports_the_first_failure)
{
	for (unsigned jobs = 1; jobs <= 8; jobs *= 2) {
		atomic_size_t sum = 0;
		struct error err;
		cr_assert(parallel_for(jobs, 100, count_or_fail, &sum, &err));
		cr_expect_eq(sum, 99 * 100 / 2);
		cr_assert_not(parallel_for(jobs, 1000, count_or_fail, &sum, &err));
		cr_expect_str_eq(err.message, "task 100");
	}
}

Test(map, finds_the_rest_after_removals)
{
	struct map map = { 0 };
	map_remove(&map, 1);
	for (uint32_t i = 0; i < 5000; i++)
		cr_assert(map_put(&map, i, i));
	for (uint32_t i = 0; i < 6000; i += 3)
		map_remove(&map, i);
	cr_expect_eq(map.count, 5000 - 1667);
	for (uint32_t i = 0; i < 5000; i++)
		cr_assert_eq(map_get(&map, i), i % 3 ? i : NO_INDEX);
	map_free(&map);
}
