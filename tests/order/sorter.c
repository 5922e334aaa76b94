#include "order/sorter.h"

#include <criterion/criterion.h>

static void push(struct order *order, uint64_t time, uint64_t serial)
{
	struct error err;
	struct raw_record raw = { .data = (const uint8_t *)&serial,
				  .size = sizeof serial,
				  .time = time };
	cr_assert(order_push(order, &raw, &err));
}

static void expect_released(struct order *order, const char *serials)
{
	for (; *serials; serials++) {
		const struct raw_record *raw = order_pop(order);
		cr_assert_not_null(raw, "missing %s", serials);
		cr_assert_eq(load_u64(raw->data, HOST_BIG_ENDIAN), (uint64_t)*serials);
	}
	cr_assert_null(order_pop(order));
}

Test(order, a_round_releases_what_the_round_before_had_seen)
{
	struct error err;
	struct order *order = order_new(&err);
	push(order, 0, 'a');
	expect_released(order, "a");
	push(order, 30, 'd');
	push(order, 10, 'b');
	cr_assert(order_end_round(order, &err));
	expect_released(order, "");
	push(order, 40, 'f');
	push(order, 20, 'c');
	push(order, 30, 'e');
	cr_assert(order_end_round(order, &err));
	expect_released(order, "bcde");
	cr_assert(order_flush(order, &err));
	expect_released(order, "f");
	order_free(order);
}

Test(order, sorts_stably_however_many_runs_there_are)
{
	for (uint64_t count = 1; count < 20000; count = count * 3 + 1) {
		struct error err;
		struct order *order = order_new(&err);
		for (uint64_t i = 1; i <= count; i++)
			push(order, 1 + hash_u64(i) % 500, i);
		cr_assert(order_flush(order, &err));

		uint64_t seen = 0, last_time = 0, last_serial = 0;
		for (const struct raw_record *raw; (raw = order_pop(order)); seen++) {
			uint64_t serial = load_u64(raw->data, HOST_BIG_ENDIAN);
			cr_assert(raw->time > last_time ||
				  (raw->time == last_time && serial > last_serial));
			last_time = raw->time;
			last_serial = serial;
		}
		cr_expect_eq(seen, count);
		cr_expect_leq(order_size(order), BATCH_CAPACITY);
		order_free(order);
	}
}
