#include "order/sorter.h"

#include "base/hash.h"

#include <criterion/criterion.h>

static struct batch_pool pool;
static struct sorter sorter = { .pool = &pool };
static struct error err;

static void tear_down(void)
{
	sorter_free(&sorter);
	batch_pool_free(&pool);
}

TestSuite(sorter, .fini = tear_down);

static void push(uint64_t time, uint64_t serial)
{
	struct raw_record raw = { .data = (const uint8_t *)&serial, .size = sizeof serial };
	cr_assert(sorter_push(&sorter, &raw, (struct moment){ time, serial }, &err));
}

static void expect_released(uint64_t time, const char *serials)
{
	cr_assert(sorter_release(&sorter, time, &err));
	for (; *serials; serials++) {
		const struct timed_record *record = sorter_pop(&sorter);
		cr_assert_not_null(record, "missing %s", serials);
		cr_assert_eq(load_u64(record->raw.data, HOST_BIG_ENDIAN), (uint64_t)*serials);
	}
	cr_assert_null(sorter_pop(&sorter));
}

Test(sorter, releases_up_to_a_time)
{
	push(30, 'd');
	push(10, 'b');
	expect_released(9, "");
	push(40, 'f');
	push(20, 'c');
	push(30, 'e');
	expect_released(30, "bcde");
	cr_expect_eq(sorter_count(&sorter), 1);
	expect_released(UINT64_MAX, "f");
}

Test(sorter, sorts_however_many_runs_there_are)
{
	for (uint64_t count = 1; count < 20000; count = count * 3 + 1) {
		for (uint64_t i = 1; i <= count; i++)
			push(hash_u64(i) % 500, i);
		cr_assert(sorter_release(&sorter, UINT64_MAX, &err));

		uint64_t seen = 0;
		struct moment last = { 0 };
		for (const struct timed_record *record; (record = sorter_pop(&sorter)); seen++) {
			uint64_t serial = load_u64(record->raw.data, HOST_BIG_ENDIAN);
			struct moment moment = { hash_u64(serial) % 500, serial };
			cr_assert(moment_before(last, moment));
			last = moment;
		}
		cr_expect_eq(seen, count);
		cr_expect_leq(sorter.size, BATCH_CAPACITY);
	}
}
