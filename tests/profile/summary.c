#include "profile/summary_sink.h"

#include "profile/summary_builder.h"
#include "tests/support/side_band.h"

#include <criterion/criterion.h>

enum {
	SAMPLES = 3000,
	WORKERS = 3,
	OFFSETS = 5,
	FIRST_TIME = 1000,
	NS_APART = 1000000,
};

static struct missing_modules modules;
static struct module *module;
static struct error err;

static void set_up(void)
{
	missing_modules_open(&modules);
	struct record mmap = mmap_record(7, 0x1000, "/missing/one");
	struct mapping mapping;
	cr_assert(module_set_map(modules.set, &mmap, &mapping, &err));
	module = mapping.module;
}

static void tear_down(void)
{
	missing_modules_close(&modules);
}

TestSuite(summary, .init = set_up, .fini = tear_down);

/* Sample N weighs N, and all else about it follows from N too. */
struct known_sample {
	uint32_t event, caller, leaf;
};

static struct known_sample known(uint64_t number)
{
	uint64_t hash = hash_u64(number + 1);
	return (struct known_sample){ hash % 2, (hash >> 8) % OFFSETS, (hash >> 16) % OFFSETS };
}

static uint32_t add_location(struct stack_table *table, uint64_t offset, bool is_caller)
{
	return stack_table_add_location(
		table, &(struct location){ LOCATION_USER, is_caller, module, offset }, &err);
}

static void give(const struct sink *sink, struct stack_table *table, unsigned worker,
		 uint64_t number)
{
	struct known_sample facts = known(number);
	const struct event *event = modules.recording.events.all.items[facts.event];
	struct record record = { .raw = { .event = event,
					  .time = FIRST_TIME + number * NS_APART } };
	uint32_t caller = add_location(table, facts.caller, true);
	struct resolved_sample sample = {
		.record = &record,
		.place = { { record.raw.time, number } },
		.event = event,
		.weight = number,
		.comm = "app",
		.callers =
			stack_table_add_callers(table, (struct location_list){ &caller, 1 }, &err),
		.leaf = add_location(table, facts.leaf, false),
	};
	if (!sink->take(sink->context,
			&(struct sample_group){ &sample, 1, worker, table, FIRST_TIME }, &err))
		cr_assert_fail("%s", err.message);
}

/* With several workers the samples come last first, and the first worker gets only early ones. */
static struct profile profile_of(struct summary_detail detail, unsigned jobs)
{
	struct profile profile = { 0 };
	struct summary_sink summing = { &modules.recording, &profile, detail };
	struct sink sink = summary_sink_of(&summing);
	struct stack_table tables[WORKERS] = { 0 };
	for (uint64_t i = 0; i < SAMPLES; i++) {
		uint64_t number = jobs == 1 ? i : SAMPLES - 1 - i;
		unsigned worker =
			jobs == 1 || (number < 100 && number % 2) ? 0 : 1 + number % (jobs - 1);
		give(&sink, &tables[worker], worker, number);
	}
	cr_assert(sink.finish(sink.context, tables, jobs, &err), "%s", err.message);
	for (size_t i = 0; i < WORKERS; i++)
		stack_table_free(&tables[i]);
	drop_summary_sink(&summing);
	return profile;
}

static void expect_weights(const struct summary *summary, uint64_t copies)
{
	static uint64_t missing[2][OFFSETS][OFFSETS][SUMMARY_MOST_SLICES];
	for (uint64_t i = 0; i < SAMPLES; i++)
		missing[known(i).event][known(i).caller][known(i).leaf]
		       [summary->slice_ns ? i * NS_APART / summary->slice_ns : 0] += i * copies;
	const struct summary_location *locations = summary->locations.items;
	for (size_t i = 0; i < summary->rows.count; i++) {
		const struct summary_row *row = &summary->rows.items[i];
		uint32_t caller = summary->callers.items[row->callers].items[0];
		missing[row->event][locations[caller].offset][locations[row->leaf].offset]
		       [row->slice] -= row->weight;
	}
	static const uint8_t zeros[sizeof missing];
	cr_expect(!memcmp(missing, zeros, sizeof missing));
	cr_expect_eq(summary->events.items[0].samples + summary->events.items[1].samples,
		     SAMPLES * copies);
	cr_expect(summary->locations.count == 2 * (size_t)OFFSETS && summary->threads.count == 1);
}

Test(summary, lanes_add_up_to_the_samples)
{
	for (unsigned variant = 0; variant < 4; variant++) {
		struct summary_detail detail = { .time = variant & 1, .in_order = variant & 2 };
		struct profile profile = profile_of(detail, WORKERS);
		/* Three seconds need slices of over 23 ms. */
		cr_expect_eq(profile.summary.slice_ns, detail.time ? 32000000 : 0);
		expect_weights(&profile.summary, 1);
		drop_profile(&profile);
	}
}

Test(summary, in_order_it_is_the_same_whatever_the_workers_did)
{
	struct summary_detail detail = { .time = true, .in_order = true };
	struct profile one = profile_of(detail, 1), several = profile_of(detail, WORKERS);
	const struct summary *a = &one.summary, *b = &several.summary;
	cr_assert_eq(a->rows.count, b->rows.count);
	cr_expect(!memcmp(a->rows.items, b->rows.items, a->rows.count * sizeof *a->rows.items));
	for (size_t i = 0; i < a->locations.count; i++)
		cr_expect_eq(a->locations.items[i].offset, b->locations.items[i].offset);
	cr_expect_eq(b->locations.items[0].offset, known(0).leaf);
	drop_profile(&one);
	drop_profile(&several);
}

Test(summary, merging_joins_equal_rows)
{
	struct profile profile = profile_of((struct summary_detail){ 0 }, WORKERS);
	struct summary merged = { 0 };
	struct summary_builder builder = { &merged };
	cr_assert(summary_merge(&builder, &profile.summary, NULL, &err) &&
		  summary_merge(&builder, &profile.summary, NULL, &err) &&
		  summary_builder_finish(&builder, &err));
	summary_builder_free(&builder);
	drop_profile(&profile);
	expect_weights(&merged, 2);
	cr_expect_eq(merged.rows.count, 2 * (size_t)OFFSETS * OFFSETS);
	summary_free(&merged);
}
