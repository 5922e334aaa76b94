#include "capture/counting/counter_value.h"

#include <criterion/criterion.h>
#include <string.h>

Test(counter_value, labels_and_scales)
{
	static const struct {
		struct counter_reading reading;
		enum counter_state state;
		uint64_t count;
	} rows[] = {
		{ { 0, 10, 10 }, COUNTER_COMPLETE, 0 },
		{ { 7, 30, 10 }, COUNTER_MULTIPLEXED, 21 },
		{ { BIT(62) + 1, 3 * BIT(60), BIT(60) }, COUNTER_MULTIPLEXED, 3 * BIT(62) + 3 },
		{ { BIT(63), 4, 1 }, COUNTER_MULTIPLEXED, UINT64_MAX },
		{ { 0, 10, 0 }, COUNTER_NOT_COUNTED, 0 },
		{ { 0, 0, 0 }, COUNTER_NOT_COUNTED, 0 },
		{ { 5, 10, 11 }, COUNTER_INVALID, 5 },
		{ { 5, 0, 0 }, COUNTER_UNKNOWN, 5 },
	};
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct counter_total total = counter_total_of(rows[i].reading);
		cr_expect(total.state == rows[i].state && total.count == rows[i].count, "row %zu",
			  i);
	}
}

Test(counter_value, a_sum_is_as_weak_as_its_weakest_part)
{
	static const struct {
		struct counter_reading parts[2];
		enum counter_state state;
		uint64_t count;
	} rows[] = {
		{ { { 1, 5, 5 }, { 0, 0, 0 } }, COUNTER_COMPLETE, 1 },
		{ { { 1, 5, 5 }, { 10, 4, 2 } }, COUNTER_MULTIPLEXED, 21 },
		{ { { 1, 5, 5 }, { 0, 5, 0 } }, COUNTER_UNKNOWN, 1 },
		{ { { 0, 5, 0 }, { 0, 5, 0 } }, COUNTER_NOT_COUNTED, 0 },
		{ { { 1, 5, 5 }, { 1, 5, 6 } }, COUNTER_INVALID, 2 },
		{ { { 0, 5, 0 }, { 1, 5, 6 } }, COUNTER_INVALID, 1 },
		{ { { UINT64_MAX, 5, 5 }, { 2, 5, 5 } }, COUNTER_COMPLETE, UINT64_MAX },
	};
	for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
		struct counter_total sum = EMPTY_COUNTER_TOTAL;
		for (size_t j = 0; j < 2; j++) {
			struct counter_total part =
				counter_total_of(rows[i / 2].parts[(i + j) % 2]);
			counter_total_add(&sum, &part);
		}
		cr_expect(sum.state == rows[i / 2].state && sum.count == rows[i / 2].count, "%zu",
			  i);
	}
}

Test(counter_value, a_bad_group_reading_is_an_error)
{
	static const struct {
		uint64_t words[7];
		size_t size;
		const char *complaint;
	} rows[] = {
		{ { 2, 9, 9, 100, 1, 200, 3 }, 56, "unknown id 3" },
		{ { 2, 9, 9, 100, 2, 200, 2 }, 56, "duplicate id 2" },
		{ { 3, 9, 9, 100, 1, 200, 2 }, 56, "56 bytes" },
		{ { 1, 9, 9, 100, 1, 200 }, 48, "48 bytes" },
		{ { 0 }, 8, "8 bytes" },
	};
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct counter_slot slots[] = { { 1 }, { 2 } };
		struct error err;
		cr_assert(!counter_decode_group(rows[i].words, rows[i].size, slots, 2, &err));
		cr_expect(strstr(err.message, rows[i].complaint), "%s", err.message);
	}
}
