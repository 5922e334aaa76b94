#include "writer/writer.h"

#include "base/file.h"
#include "base/scoped.h"
#include "reader/reader.h"
#include "tests/support/spelled.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

/* The bits of a variant. */
enum {
	PIPE = 1,
	ZSTD = 2,
	BIG = 4,
	SEALED = 8,
};

static struct recording recording;
static struct error err;
static int fd = -1;

static void forget(void)
{
	recording_free(&recording);
	drop_fd(&fd);
}

TestSuite(writer, .fini = forget);

static struct writer *start(int variant)
{
	recording = (struct recording){ .big_endian = variant & BIG,
					.hostname = "box",
					.cpus_available = 4,
					.cpus_online = 3,
					.clock = { true, 1, 100, 200 } };
	struct attr attr = { .sample_type = SAMPLE_IDENTIFIER | SAMPLE_IP | SAMPLE_CALLCHAIN };
	cr_assert(event_set_name(&recording.events, add_spelled_event(&recording, attr, 7), "first",
				 &err));
	cr_assert(event_set_name(&recording.events, add_spelled_event(&recording, attr, 8),
				 "second", &err));
	fd = file_open_temporary(&err);
	struct writer_options options = { fd, "out", variant & PIPE, variant & ZSTD ? 1 : 0,
					  variant & SEALED };
	struct writer *writer = writer_open(&options, &recording, &err);
	cr_assert_not_null(writer, "%s", err.message);
	return writer;
}

/* Samples are numbered by their ip, and their chains don't compress. */
static bool add_sample(struct writer *writer, uint64_t number, uint64_t id, size_t depth)
{
	static uint64_t chain[8187];
	for (size_t i = 0; i < depth; i++)
		chain[i] = hash_u64(number << 16 | i);
	struct record record = {
		.raw = { .type = RECORD_SAMPLE, .event = recording.events.all.items[1] },
		.sample = { .id = id, .ip = number, .callchain = words_of(chain, depth) },
	};
	SCOPED(buffer) struct buffer bytes = { .big_endian = recording.big_endian };
	return record_encode(&record, &bytes, &err) &&
	       writer_add(writer, (struct bytes){ bytes.data, bytes.size }, &err);
}

/* Sample 100 fills a record. */
static bool write_samples(int variant, uint64_t count, uint64_t per_round)
{
	struct writer *writer = start(variant);
	bool ok = true;
	for (uint64_t i = 0; ok && i < count; i++)
		ok = add_sample(writer, i, 8, i == 100 ? 8187 : i % 8) &&
		     ((i + 1) % per_round || writer_end_round(writer, &err));
	struct build_id_entry entry = { -1, MODE_USER, { 3, { 1, 2, 3 } }, "/bin/app" };
	cr_assert(ARRAY_PUSH(&recording.build_ids, entry));
	ok = writer_finish(writer, &err) && ok;
	cr_expect(!ok || writer_size(writer) == (uint64_t)lseek(fd, 0, SEEK_END));
	writer_free(writer);
	return ok;
}

/* How many samples the file has, or -1 if it is refused. `kept` takes the reader over. */
static long read_samples(struct reader **kept)
{
	static char path[64];
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	static const struct reader_options options = { .path = path };
	struct reader *reader = reader_open(&options, &err);
	enum reader_step step = READER_FAILED;
	struct raw_record raw;
	struct record record;
	long count = 0, in_order = 0;
	while (reader && (step = reader_next(reader, &raw, &err)) == READER_RECORD &&
	       record_decode(&raw, reader_recording(reader)->big_endian, &record, &err))
		if (raw.type == RECORD_SAMPLE)
			in_order += record.sample.ip == (uint64_t)count++ && raw.event->index == 1;
	if (step == READER_END)
		cr_assert_eq(in_order, count);
	if (kept)
		*kept = reader;
	else
		reader_free(reader);
	return step == READER_END ? count : -1;
}

Test(writer, every_variant_reads_back)
{
	for (int variant = 0; variant < 16; variant++, forget()) {
		cr_assert(write_samples(variant, 9000, 7000), "%s", err.message);
		struct reader *reader;
		cr_assert_eq(read_samples(&reader), 9000, "variant %d: %s", variant, err.message);
		const struct recording *read = reader_recording(reader);
		cr_expect_eq(read->layout, variant & PIPE ? LAYOUT_PIPE : LAYOUT_FILE);
		cr_expect(read->big_endian == !!(variant & BIG) &&
			  read->compression.present == !!(variant & ZSTD));
		cr_expect_str_eq(read->hostname, "box");
		cr_expect_str_eq(read->events.all.items[1]->name, "second");
		cr_expect(read->cpus_online == 3 && read->clock.clock_ns == 200);
		cr_assert_eq(read->build_ids.count, 1);
		cr_expect_eq(read->build_ids.items[0].id.size, 3);
		cr_expect_str_eq(read->build_ids.items[0].path, "/bin/app");
		reader_free(reader);
	}
}

Test(writer, a_recording_without_records_is_finished)
{
	for (int variant = 0; variant < 16; variant++, forget())
		cr_expect(write_samples(variant, 0, 1) && read_samples(NULL) == 0, "%d", variant);
}

Test(writer, ids_may_come_after_the_header)
{
	struct writer *writer = start(SEALED);
	cr_assert(event_list_add_id(&recording.events, recording.events.all.items[1], 9, &err) &&
		  add_sample(writer, 0, 9, 0) && writer_finish(writer, &err));
	writer_free(writer);
	cr_expect_eq(read_samples(NULL), 1, "%s", err.message);
}

Test(writer, any_changed_byte_and_any_truncation_is_noticed)
{
	static const int variants[] = { 0, PIPE, ZSTD | BIG, PIPE | ZSTD | BIG };
	for (size_t i = 0; i < COUNT_OF(variants); i++, forget()) {
		cr_assert(write_samples(variants[i] | SEALED, 5, 2));
		off_t size = lseek(fd, 0, SEEK_END);
		for (off_t at = 0; at < size; at++) {
			uint8_t byte;
			cr_assert_eq(pread(fd, &byte, 1, at), 1);
			uint8_t changed = byte ^ (uint8_t)BIT(hash_u64((uint64_t)at + i) % 8);
			if (pwrite(fd, &changed, 1, at) != 1 || read_samples(NULL) >= 0 ||
			    pwrite(fd, &byte, 1, at) != 1)
				cr_assert_fail("variant %d, byte %ld", variants[i], (long)at);
		}
		cr_assert_eq(read_samples(NULL), 5);

		/* A pipe that ends before its seal has no samples yet, and can't be told. */
		while (size--)
			if (ftruncate(fd, size) != 0 ||
			    read_samples(NULL) > (variants[i] & PIPE) - 1)
				cr_assert_fail("variant %d, truncated at %ld", variants[i],
					       (long)size);
	}
}

Test(writer, a_full_disk_leaves_a_whole_file)
{
	signal(SIGXFSZ, SIG_IGN);
	static const rlim_t limits[] = { 5000, 100000, 262900, 700001 };
	for (size_t i = 0; i < 4 * COUNT_OF(limits); i++, forget()) {
		struct rlimit usual, limit;
		cr_assert_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
		limit = (struct rlimit){ limits[i / 4], usual.rlim_max };
		cr_assert_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
		bool ok = write_samples((i & 1 ? SEALED : 0) | (i & 2 ? ZSTD : 0), 100000, 3000);
		cr_assert_eq(setrlimit(RLIMIT_FSIZE, &usual), 0);

		cr_assert(!ok && err.os_error == EFBIG && strstr(err.hint, "is whole"), "%zu", i);
		cr_expect_gt(read_samples(NULL), 0, "case %zu: %s", i, err.message);
		cr_expect_gt(lseek(fd, 0, SEEK_END) + 70000, (off_t)limits[i / 4]);
	}
}
