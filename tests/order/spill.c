#include "order/spill.h"

#include "base/hash.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum {
	RECORDS = 5000,
	RUNS = 7,
};

/* Some are larger than the window through which a run is read. */
static uint32_t size_of(uint64_t serial)
{
	return serial % 500 ? 8 + (uint32_t)(serial % 90) : 60000;
}

static uint64_t time_of(uint64_t serial)
{
	return hash_u64(serial) % 300;
}

Test(spill, gives_back_all_runs_as_one_in_order)
{
	static uint8_t data[60000];
	struct error err;
	struct batch_pool pool = { 0 };
	struct sorter sorter = { .pool = &pool };
	struct spill *spill = spill_new(&err);
	cr_assert(spill);
	for (uint64_t serial = 1; serial <= (uint64_t)RUNS * RECORDS; serial++) {
		struct raw_record raw = { data, size_of(serial), .offset = serial };
		memset(data, (uint8_t)serial, raw.size);
		cr_assert(sorter_push(&sorter, &raw, (struct moment){ time_of(serial), serial },
				      &err));
		cr_assert(serial % RECORDS || spill_take(spill, &sorter, &err));
	}
	cr_expect_eq(sorter_count(&sorter), 0);
	cr_expect_eq(spill_run_count(spill), RUNS);

	size_t seen = 0;
	struct moment last = { 0 };
	for (const struct timed_record *record; (record = spill_peek(spill)); seen++) {
		uint64_t serial = record->raw.offset;
		struct moment moment = { time_of(serial), serial };
		memset(data, (uint8_t)serial, size_of(serial));
		cr_assert(moment_before(last, moment) && record->raw.size == size_of(serial) &&
			  !memcmp(record->raw.data, data, size_of(serial)));
		last = moment;
		cr_assert(spill_advance(spill, &err));
	}
	cr_expect_eq(seen, (size_t)RUNS * RECORDS);
	cr_expect_eq(spill_run_count(spill), 0);
	spill_free(spill);
	sorter_free(&sorter);
	batch_pool_free(&pool);
}

Test(spill, says_where_temporary_files_go_if_it_gets_none)
{
	struct error err;
	setenv("TMPDIR", "/missing/folder", true);
	cr_assert_null(spill_new(&err));
	cr_expect(strstr(err.hint, "TMPDIR"), "%s", err.hint);
}
