#include "base/scoped.h"
#include "format/limits.h"
#include "tests/support/spelled.h"

#include <criterion/criterion.h>

static struct recording recording;
static struct error err;

static void forget(void)
{
	recording_free(&recording);
}

TestSuite(recording, .fini = forget);

static bool add_feature(unsigned feature, const char *spelling)
{
	SCOPED(buffer) struct buffer section = { .big_endian = recording.big_endian };
	spell(&section, spelling);
	return recording_add_feature(&recording, feature,
				     (struct bytes){ section.data, section.size }, 500, &err);
}

static const char *name_of(size_t index)
{
	return recording.events.all.items[index]->name;
}

Test(recording, derived_names_are_those_of_perf)
{
	static const struct {
		struct attr attr;
		const char *name;
	} rows[] = {
		{ { .flags = ATTR_EXCLUDE_GUEST }, "cycles" },
		{ { .config = 1, .flags = ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV },
		  "instructions:u" },
		{ { .flags = 2 << ATTR_PRECISE_SHIFT | ATTR_EXCLUDE_GUEST }, "cycles:ppH" },
		{ { .type = EVENT_SOFTWARE, .config = 2 }, "page-faults:HG" },
		{ { .type = EVENT_HW_CACHE, .config = 0x10000, .flags = ATTR_EXCLUDE_HOST },
		  "L1-dcache-load-misses:G" },
		{ { .type = EVENT_RAW, .config = 0x1c2, .flags = ATTR_EXCLUDE_USER },
		  "raw 0x1c2:kh" },
		{ { .type = EVENT_BREAKPOINT, .bp_type = 3, .config1 = 16 }, "mem:0x10:rw:HG" },
		{ { .type = 11 }, "unknown attr type: 11" },
	};
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		cr_expect_str_eq(add_spelled_event(&recording, rows[i].attr, 0)->name,
				 rows[i].name);
}

Test(recording, features_are_decoded_in_both_byte_orders)
{
	for (int big_endian = 0; big_endian < 2; big_endian++, forget()) {
		recording.big_endian = big_endian;
		cr_assert(add_feature(FEATURE_HOSTNAME, "s:box") &&
			  add_feature(FEATURE_ARCH, "4:2 t:armv7") &&
			  add_feature(FEATURE_NRCPUS, "4:8 4:6") &&
			  add_feature(FEATURE_CMDLINE, "4:2 s:perf s:record") &&
			  add_feature(FEATURE_GROUP_DESC, "4:1 s:g 4:0 4:2") &&
			  add_feature(FEATURE_CLOCK_DATA, "4:1 4:7 8:100 8:200") &&
			  add_feature(FEATURE_STAT, "") && add_feature(FEATURE_CPUID, ""));
		cr_expect_str_eq(recording.hostname, "box");
		cr_expect_str_eq(recording.arch, "ar");
		cr_expect(recording.cpus_available == 8 && recording.cpus_online == 6);
		cr_expect_str_eq(recording.command_line.items[1], "record");
		cr_expect_eq(recording.groups.items[0].members, 2);
		cr_expect(recording.clock.clockid == 7 && recording.clock.clock_ns == 200);
		cr_expect(recording.features[FEATURE_STAT].data &&
			  !recording.features[FEATURE_CPUID].data);
	}
}

Test(recording, a_bad_feature_is_located_and_changes_nothing)
{
	cr_assert_not(add_feature(FEATURE_CMDLINE, "4:2 s:perf 4:99 4:0"));
	cr_expect(err.status == STATUS_MALFORMED && err.offset == 520, "%s", err.message);
	cr_expect(strstr(err.message, "cmdline") && !recording.command_line.count);
	cr_expect_not(add_feature(FEATURE_NUMA_TOPOLOGY, "4:0xffffffff"));
	cr_expect_not(add_feature(FEATURE_BUILD_ID, "4:0 2:0 2:0"));
	cr_expect_not(add_feature(FEATURE_TRACING_DATA, "t:something_else"));
	cr_expect(add_feature(200, "t:anything"));
}

Test(recording, build_ids_with_and_without_a_pid)
{
	cr_assert(add_feature(FEATURE_BUILD_ID, "4:0 2:1 2:40 1:7 23t: 8t:[kern] "
						"4:0 2:2 2:44 4:5 1:9 23t: 8t:/bin/sh"));
	const struct build_id_entry *ids = recording.build_ids.items;
	cr_assert_eq(recording.build_ids.count, 2);
	cr_expect(ids[0].pid == -1 && ids[0].mode == MODE_KERNEL && ids[0].id.bytes[0] == 7);
	cr_expect_str_eq(ids[0].path, "[kern]");
	cr_expect(ids[1].pid == 5 && ids[1].id.size == 20 && ids[1].id.bytes[0] == 9);
	cr_expect_str_eq(ids[1].path, "/bin/sh");
}

Test(recording, a_description_names_its_event_whichever_comes_first)
{
	static const char descriptions[] =
		"8:12 4:2 4:64 64t: 4:1 s:first 8:7 64t: 4:1 s:second 8:8";
	for (int early = 0; early < 2; early++, forget()) {
		if (early)
			apply_spelled(&recording, RECORD_FEATURE, 0, descriptions);
		apply_spelled(&recording, RECORD_ATTR, 0, "64t:");
		apply_spelled(&recording, RECORD_ATTR, 0, "64t: 8:8");
		if (!early)
			apply_spelled(&recording, RECORD_FEATURE, 0, descriptions);
		cr_expect_str_eq(name_of(0), "first");
		cr_expect_str_eq(name_of(1), "second");
		cr_expect_eq(event_list_find(&recording.events, 7), recording.events.all.items[0]);
	}
}

Test(recording, tracepoints_are_named_by_their_config)
{
	for (uint64_t config = 5; config < 9; config++)
		add_spelled_event(&recording, (struct attr){ EVENT_TRACEPOINT, .config = config },
				  config);
	apply_spelled(&recording, RECORD_EVENT_UPDATE, 0, "8:2 8:8 z:chosen");
	apply_spelled(&recording, RECORD_EVENT_TYPE, 0, "8:8 z:not:chosen");
	apply_spelled(&recording, RECORD_EVENT_TYPE, 0, "8:5 z:old:style");
	SCOPED(buffer) struct buffer data = spell_tracing_data("name: tick\nID: 6\n", true);
	cr_assert(recording_add_feature(&recording, FEATURE_TRACING_DATA,
					(struct bytes){ data.data, data.size }, 0, &err));
	cr_assert(add_feature(FEATURE_SIMPLEPERF_META_INFO, "16t:event_type_info 8t:a:b,2,7"));
	cr_expect_str_eq(name_of(0), "old:style");
	cr_expect_str_eq(name_of(1), "demo:tick");
	cr_expect_str_eq(name_of(2), "a:b");
	cr_expect_str_eq(name_of(3), "chosen");
}

static struct words stored_chain(int32_t pid, uint64_t leaf, uint64_t depth)
{
	uint8_t reference[8];
	store_uint(reference, depth << 23 | leaf, 8, false);
	struct sample sample = { .pid = pid, .excess = { reference, 8 } };
	static uint64_t chain[LIMIT_STORED_CHAIN_DEPTH + 1];
	return words_of(chain, recording_stored_chain(&recording, &sample, chain));
}

Test(recording, stacks_come_from_the_table_of_hiperf)
{
	cr_assert(add_feature(FEATURE_HIPERF_STACK_TABLE,
			      "4:1 4:42 4:64 4:4 4:1 8:0x1000 4:2 8:0x8000010000002000 "
			      "4:3 8:0x0000030000003000 4:4 8:0x0000090000004000"));
	struct words chain = stored_chain(42, 2, 2);
	cr_assert_eq(chain.count, 2);
	cr_expect(words_at(chain, 0) == 0xffffff0000002000 && words_at(chain, 1) == 0x1000);
	cr_expect_eq(stored_chain(43, 2, 2).count, 0);

	chain = stored_chain(42, 4, 2); /* its caller is missing */
	cr_expect(chain.count == 2 && words_at(chain, 1) == CHAIN_TRUNCATED);
	chain = stored_chain(42, 3, BIT(40)); /* it is its own caller */
	cr_expect_eq(chain.count, LIMIT_STORED_CHAIN_DEPTH + 1);
}

Test(recording, limits_are_unsupported_rather_than_malformed)
{
	struct event *event = add_spelled_event(&recording, (struct attr){ 0 }, 0);
	int renames = 0;
	while (event_set_name(&recording.events, event, renames % 2 ? "a" : "b", &err))
		renames++;
	cr_expect(renames == LIMIT_EVENT_RENAMES && err.status == STATUS_UNSUPPORTED);

	while (event_list_add(&recording.events, &event->attr, (struct words){ 0 }, &err))
		;
	cr_expect(recording.events.all.count == LIMIT_EVENTS && err.status == STATUS_UNSUPPORTED);
}
