#include "capture/cpu_set.h"

#include <criterion/criterion.h>

static void expect_list(const struct cpu_set *set, const char *list)
{
	SCOPED(buffer) struct buffer text = { 0 };
	cpu_set_format(set, &text);
	cr_expect_str_eq(buffer_text(&text), list);
}

Test(cpu_set, lists_are_sorted_and_merged)
{
	static const struct {
		const char *written, *shown;
		size_t count;
	} rows[] = {
		{ "", "", 0 },
		{ "0,2-3", "0,2-3", 3 },
		{ "7,1-3,2-4,7", "1-4,7", 5 },
		{ "1020-4099,1048575", "1020-4099,1048575", 3081 },
	};
	SCOPED(cpu_set) struct cpu_set set = { 0 };
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		cr_assert(cpu_set_parse(&set, rows[i].written, &(struct error){ 0 }));
		cr_expect_eq(set.count, rows[i].count);
		expect_list(&set, rows[i].shown);
	}
}

Test(cpu_set, bad_lists_are_refused)
{
	static const char *const lists[] = { "-1",
					     "3-1",
					     "1,",
					     ",1",
					     "1-",
					     "a",
					     "1 2",
					     "1-2-3",
					     "1048576",
					     "4294967296",
					     "0-99999999999999999999" };
	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		struct error err;
		cr_assert(!cpu_set_parse(&(struct cpu_set){ 0 }, lists[i], &err), "%s", lists[i]);
		cr_expect_eq(err.status, STATUS_USAGE);
	}
}

Test(cpu_set, intersects_in_place)
{
	SCOPED(cpu_set) struct cpu_set a = { 0 };
	SCOPED(cpu_set) struct cpu_set b = { 0 };
	struct error err;
	cr_assert(cpu_set_parse(&a, "0,2-5,2000", &err) && cpu_set_parse(&b, "1-3,5-2000", &err));
	cr_assert(cpu_set_intersect(&a, &a, &b));
	expect_list(&a, "2-3,5,2000");
	cr_expect(cpu_set_has(&a, 2000) && !cpu_set_has(&a, 4) && !cpu_set_has(&a, -1));
}
