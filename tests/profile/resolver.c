#include "profile/resolver.h"

#include "tests/support/side_band.h"

#include <criterion/criterion.h>
#include <inttypes.h>

static struct missing_modules modules;
static struct history *history;
static struct sample_filter filter;
static struct resolver_setup setup;
static struct resolver *resolver;
static struct batch_pool pool;
static struct batch *batch;
static struct buffer encoded, seen;
static struct error err;

/* A line for each sample: its comm, its weight, and the module and offset of each frame. */
static bool describe(void *context, const struct sample_group *group, struct error *error)
{
	(void)context, (void)error;
	for (size_t i = 0; i < group->count; i++) {
		const struct resolved_sample *sample = &group->samples[i];
		buffer_printf(&seen, "%s %" PRIu64, sample->comm, sample->weight);
		for (struct frame_walk walk = frame_walk_start(group->table, sample);
		     frame_walk_next(&walk);) {
			const struct location *at = &group->table->locations.items[walk.location];
			if (at->module)
				buffer_printf(&seen, " %s+%" PRIx64, module_info(at->module)->name,
					      at->offset);
			else
				buffer_printf(&seen, " %c", "ukjt"[at->kind]);
		}
		buffer_append_text(&seen, sample->cut ? " cut\n" : "\n");
	}
	return true;
}

static void set_up(void)
{
	missing_modules_open(&modules);
	history = history_new(modules.set, &err);
	setup = (struct resolver_setup){ &modules.recording,
					 history,
					 &filter,
					 { { .resolution = RESOLVE_STACK, .take = describe } },
					 1 };
	resolver = resolver_new(&setup, 0, &err);
	batch = batch_take(&pool, &(struct raw_record){ 0 });
	cr_assert(history && resolver && batch);
}

static void tear_down(void)
{
	resolver_free(resolver);
	batch_give_back(&pool, batch);
	batch_pool_free(&pool);
	history_free(history);
	missing_modules_close(&modules);
	buffer_free(&encoded);
	buffer_free(&seen);
}

TestSuite(resolver, .init = set_up, .fini = tear_down);

static void apply(uint64_t time, struct record record)
{
	cr_assert(history_apply(history, &record, (struct moment){ time }, &err));
}

#define CHAIN(...) words_of((uint64_t[]){ __VA_ARGS__ }, COUNT_OF(((uint64_t[]){ __VA_ARGS__ })))

static const struct timed_record *add_sample(uint64_t time, enum cpu_mode mode, struct words chain)
{
	struct record record = {
		.raw = { .type = RECORD_SAMPLE,
			 .misc = (uint16_t)mode,
			 .event = modules.recording.events.all.items[0] },
		.sample = { .ip = 0x1abc,
			    .pid = 7,
			    .tid = 7,
			    .time = time,
			    .period = 3,
			    .callchain = chain },
	};
	encoded.size = 0;
	cr_assert(record_encode(&record, &encoded, &err));
	record.raw.data = encoded.data;
	record.raw.size = (uint32_t)encoded.size;
	return batch_add(batch, &record.raw, (struct moment){ time, 1 });
}

static void expect_run(struct sample_run run, const char *lines)
{
	seen.size = 0;
	cr_assert(resolver_run(resolver, &run, &err), "%s", err.message);
	cr_expect_str_eq(buffer_text(&seen), lines);
	batch->used = 0;
}

static void expect_batch(const char *lines)
{
	expect_run((struct sample_run){ batch }, lines);
}

Test(resolver, one_chain_means_what_was_mapped_at_each_time_in_any_order)
{
	struct words chain = CHAIN(CHAIN_USER, 0x1010, 0x1021, 0x1031, 0x1041);
	apply(10, mmap_record(7, 0x1000, "/missing/one"));
	apply(20, comm_record(7, 7, "app", false));
	apply(20, mmap_record(7, 0x1000, "/missing/two"));
	add_sample(25, MODE_USER, chain);
	add_sample(15, MODE_USER, chain);
	add_sample(5, MODE_USER, chain);
	add_sample(26, MODE_USER, chain);
	expect_batch("app 3 two+10 two+20 two+30 two+40\n"
		     ":7 3 one+10 one+20 one+30 one+40\n"
		     ":7 3 u u u u\n"
		     "app 3 two+10 two+20 two+30 two+40\n");

	apply(30, mmap_record(7, 0x1000, "/missing/three"));
	add_sample(35, MODE_USER, chain);
	expect_batch("app 3 three+10 three+20 three+30 three+40\n");
}

Test(resolver, the_old_program_is_seen_only_from_the_kernel_and_inside_the_exec)
{
	apply(10, mmap_record(7, 0x1000, "/missing/old"));
	apply(20, comm_record(7, 7, "app", true));
	apply(21, mmap_record(7, 0x5000, "/missing/new"));
	add_sample(30, MODE_USER, CHAIN(CHAIN_USER, 0x5010, 0x1021));
	add_sample(22, MODE_KERNEL, CHAIN(CHAIN_KERNEL, 0x10, CHAIN_USER, 0x1010, 0x1021));
	add_sample(31, MODE_KERNEL, CHAIN(CHAIN_KERNEL, 0x10, CHAIN_USER, 0x5010, 0x1021));
	expect_batch("app 3 new+10 u\napp 3 k old+10 old+20\napp 3 k new+10 u\n");
}

Test(resolver, a_chain_without_addresses_gives_the_sampled_one_and_a_cut_is_a_frame)
{
	apply(10, mmap_record(7, 0x1000, "/missing/one"));
	add_sample(20, MODE_USER, CHAIN(CHAIN_USER));
	add_sample(20, MODE_USER, CHAIN(CHAIN_USER, 0x1010, CHAIN_TRUNCATED));
	expect_batch(":7 3 one+abc\n:7 3 one+10 t cut\n");
}

Test(resolver, settled_samples_keep_their_weights_chains_and_names_across_groups)
{
	apply(10, mmap_record(7, 0x1000, "/missing/one"));
	const struct timed_record *record = add_sample(20, MODE_KERNEL, CHAIN(CHAIN_KERNEL, 0x10));
	struct words joined = CHAIN(CHAIN_KERNEL, 0x10, CHAIN_USER, 0x1010);
	struct settled_sample samples[2 * MOST_IN_GROUP + 1];
	struct buffer expected = { 0 };
	for (uint32_t i = 0; i < COUNT_OF(samples); i++) {
		samples[i] = (struct settled_sample){ record, record->raw.event, i,
						      i,      TIME_SAMPLED,	 joined,
						      "then" };
		buffer_printf(&expected, "then %u k one+10\n", i);
	}
	expect_run((struct sample_run){ NULL, samples, COUNT_OF(samples) }, buffer_text(&expected));
	buffer_free(&expected);
}
