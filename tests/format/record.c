#include "base/scoped.h"
#include "tests/support/spelled.h"

#include <criterion/criterion.h>

static struct recording recording;
static struct record record;
static struct error err;

static void forget(void)
{
	recording_free(&recording);
}

TestSuite(record, .fini = forget);

Test(record, every_type_has_a_case)
{
#define X(number, NAME, stem) number,
	static const uint32_t types[] = { RECORD_TYPES(X) };
#undef X
	for (size_t i = 0; i < COUNT_OF(types); i++) {
		size_t at = 0;
		while (at < record_case_count && record_cases[at].type != types[i])
			at++;
		cr_expect_lt(at, record_case_count, "%s has no case", record_type_name(types[i]));
	}
}

Test(record, encoding_gives_the_bytes_back)
{
	for (size_t i = 0; i < 2 * record_case_count; i++) {
		const struct record_case *c = &record_cases[i / 2];
		recording.big_endian = i % 2;
		add_spelled_event(&recording, (struct attr){ 0 }, 0);
		SCOPED(buffer) struct buffer bytes = spell_record(c->type, c->misc, c->body, i % 2);
		SCOPED(buffer) struct buffer again = { .big_endian = i % 2 };
		cr_assert(decode_spelled(&recording, &bytes, &record, &err), "%s", err.message);
		cr_assert(record_encode(&record, &again, &err));
		cr_expect(again.size == bytes.size && !memcmp(again.data, bytes.data, bytes.size),
			  "%s: %s", record_type_name(c->type), c->body);
		forget();
	}
}

/* Each prefix has an allocation of its own size, so that a sanitizer sees a read past it. */
Test(record, a_shortened_record_is_decoded_or_blamed)
{
	add_spelled_event(&recording, (struct attr){ 0 }, 0);
	for (size_t i = 0; i < record_case_count; i++) {
		const struct record_case *c = &record_cases[i];
		SCOPED(buffer) struct buffer bytes = spell_record(c->type, c->misc, c->body, false);
		for (size_t size = RECORD_HEADER_SIZE; size < bytes.size; size++) {
			SCOPED(buffer) struct buffer shortened = { malloc(size), size };
			memcpy(shortened.data, bytes.data, size);
			store_uint(shortened.data + 6, size, 2, false);
			if (!decode_spelled(&recording, &shortened, &record, &err))
				cr_assert(err.status == STATUS_MALFORMED && err.offset == 1000 &&
					  strstr(err.message, record_type_name(c->type)));
		}
	}
}

Test(record, errors_name_the_field_and_its_offset)
{
	static const struct {
		uint32_t type;
		uint16_t misc;
		const char *body, *message;
	} rows[] = {
		{ RECORD_LOST, 0, "8:1 4:0", "field count, at its byte 16, runs past the end" },
		{ RECORD_COMM, 0, "4:1 4:1 t:12345678", "field name, at its byte 16, has no term" },
		{ RECORD_MMAP, 0, "8:1 8:2 8:3", "field file_offset, at its byte 32," },
		{ RECORD_MMAP2, 0, "8:1 8:2 8:3", "field file_offset, at its byte 32," },
		{ RECORD_MMAP2, MISC_MMAP_BUILD_ID,
		  "32t: 1:21 39t:", "build_id.size, at its byte 40" },
		{ RECORD_BUILD_ID, MISC_BUILD_ID_SIZE, "24t: 1:21 7t:", "is larger than 20" },
		{ RECORD_NAMESPACES, 0, "8:1 8:0x1000000000000000", "field namespaces" },
		{ RECORD_CPU_MAP, 0, "2:1 2:1 2:3 8:0", "is neither 4 nor 8" },
		{ RECORD_ATTR, 0, "4:0 4:8", "states a size below 64" },
		{ RECORD_SAMPLE, 0, "8:2 8:1", "field callchain, at its byte 16," },
		{ RECORD_SAMPLE, 0, "8:0 8:8 8:0 8:9", "field user_stack.used, at its byte 32," },
	};
	add_spelled_event(&recording,
			  (struct attr){ .sample_type = SAMPLE_CALLCHAIN | SAMPLE_STACK_USER }, 0);
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		SCOPED(buffer)
		struct buffer bytes = spell_record(rows[i].type, rows[i].misc, rows[i].body, false);
		cr_assert_not(decode_spelled(&recording, &bytes, &record, &err), "row %zu", i);
		cr_expect(strstr(err.message, rows[i].message), "row %zu: %s", i, err.message);
	}
}

/* The index of the record's event, or -1 if it is refused. */
static int event_of(uint32_t type, const char *body)
{
	SCOPED(buffer) struct buffer bytes = spell_record(type, 0, body, false);
	return decode_spelled(&recording, &bytes, &record, &err) ? (int)record.raw.event->index
								 : -1;
}

static void add_event(uint64_t sample_type, uint64_t id)
{
	struct attr attr = { .sample_type = sample_type, .flags = ATTR_SAMPLE_ID_ALL };
	add_spelled_event(&recording, attr, id);
}

Test(record, a_lone_event_takes_any_id)
{
	cr_expect_eq(event_of(RECORD_SAMPLE, "8:9"), -1);
	add_event(SAMPLE_ID, 0);
	cr_expect_eq(event_of(RECORD_SAMPLE, "8:9"), 0);
}

Test(record, the_identifier_tells_layouts_apart)
{
	add_event(SAMPLE_IDENTIFIER | SAMPLE_TIME, 7);
	add_event(SAMPLE_IDENTIFIER | SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | SAMPLE_CPU, 8);
	cr_expect(event_of(RECORD_SAMPLE, "8:7 8:50") == 0 && record.raw.time == 50);
	cr_expect(event_of(RECORD_SAMPLE, "8:8 8:1 4:2 4:3 8:60 8:0") == 1 &&
		  record.raw.time == 60);
	cr_expect(event_of(RECORD_SAMPLE, "8:0 8:-1") == 0 && record.raw.time == 0);
	cr_expect(event_of(RECORD_SAMPLE, "8:9 8:50") == -1 && strstr(err.message, "id 9"));

	cr_expect_eq(event_of(RECORD_CGROUP, "8:1 z:/c 8:0 4:2 4:3 8:70 4:4 4:0 8:8"), 1);
	cr_expect(record.raw.time == 70 && record.trailer.tid == 3 && record.trailer.cpu == 4);
	cr_expect(event_of(RECORD_LOST_SAMPLES, "8:1 8:80 8:0") == 0 && record.trailer.pid == -1);
	cr_expect(event_of(RECORD_SWITCH, "8:7") == -1 && strstr(err.message, "trailer"));

	apply_spelled(&recording, RECORD_SIMPLEPERF_EVENT_ID, 0, "8:1 8:0 8:9");
	cr_expect_eq(event_of(RECORD_SAMPLE, "8:9 8:50"), 0);
}

Test(record, a_plain_id_is_found_by_counting_fields)
{
	add_event(SAMPLE_IP | SAMPLE_ID | SAMPLE_CPU, 7);
	add_event(SAMPLE_IP | SAMPLE_ID | SAMPLE_CPU, 8);
	add_event(SAMPLE_IP | SAMPLE_ADDR | SAMPLE_ID, 9);
	cr_expect_eq(event_of(RECORD_SAMPLE, "8:7 8:8 8:0"), 1);
	cr_expect_eq(event_of(RECORD_SAMPLE, "8:7 8:9 8:9"), 2);
	cr_expect_eq(event_of(RECORD_LOST_SAMPLES, "8:7 8:8 8:0"), 1);
}

Test(record, without_ids_only_one_event_may_sample)
{
	add_spelled_event(&recording, (struct attr){ .type = EVENT_SOFTWARE, .config = 9 }, 0);
	add_event(SAMPLE_IP, 0);
	cr_expect_eq(event_of(RECORD_SAMPLE, "8:1"), 1);
	add_event(SAMPLE_IP, 0);
	cr_expect_eq(event_of(RECORD_SAMPLE, "8:1"), -1);
}

Test(record, payloads_follow_unless_they_are_inside)
{
	SCOPED(buffer) struct buffer after = spell_record(RECORD_TRACING_DATA, 0, "4:8 4:0", true);
	SCOPED(buffer) struct buffer inside = spell_record(RECORD_TRACING_DATA, 0, "4:8 8:0", true);
	SCOPED(buffer) struct buffer trace = spell_record(RECORD_AUXTRACE, 0, "8:99 32t:", true);
	cr_expect_eq(record_payload_size(after.data, after.size, true), 8);
	cr_expect_eq(record_payload_size(inside.data, inside.size, true), 0);
	cr_expect_eq(record_payload_size(trace.data, trace.size, true), 99);
}

Test(record, only_simpleperf_records_may_pass_64_kb)
{
	static const uint8_t large[70000];
	SCOPED(buffer) struct buffer out = { 0 };
	record = (struct record){ .raw.type = RECORD_COMPRESSED,
				  .compressed.data = { large, sizeof large } };
	cr_expect(!record_encode(&record, &out, &err) && !out.size);
	record = (struct record){ .raw.type = RECORD_SIMPLEPERF_SPLIT,
				  .blob.data = { large, sizeof large } };
	cr_assert(record_encode(&record, &out, &err));
	cr_expect_eq(record_stated_size(out.data, false), 70008);
}
