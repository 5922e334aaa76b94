/* No changed byte of a recording with checksums goes unnoticed, or into a salvaged sample. */
#include "base/scoped.h"
#include "tests/support/reading.h"
#include "writer/writer.h"

#include <criterion/criterion.h>
#include <sys/mman.h>

enum {
	ROUNDS = 4,
	SAMPLES_A_ROUND = 3,
};

static struct buffer write_recording(bool pipe_layout, int zstd_level)
{
	struct error err;
	struct recording recording = { 0 };
	struct attr attr = { .sample_type = SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | SAMPLE_PERIOD };
	const struct event *event =
		event_list_add(&recording.events, &attr, (struct words){ 0 }, &err);
	SCOPED(fd) int fd = memfd_create("recording", MFD_CLOEXEC);
	struct writer_options options = { fd, "recording", pipe_layout, zstd_level, true };
	struct writer *writer = writer_open(&options, &recording, &err);
	cr_assert(event && writer);
	for (uint64_t number = 1; number <= ROUNDS * SAMPLES_A_ROUND; number++) {
		SCOPED(buffer) struct buffer bytes = { 0 };
		struct record record = { .raw = { .type = RECORD_SAMPLE, .event = event },
					 .sample = { .time = number, .period = number } };
		cr_assert(record_encode(&record, &bytes, &err));
		cr_assert(writer_add(writer, (struct bytes){ bytes.data, bytes.size }, &err));
		cr_assert(number % SAMPLES_A_ROUND || writer_end_round(writer, &err));
	}
	cr_assert(writer_finish(writer, &err));
	writer_free(writer);
	recording_free(&recording);
	struct buffer file = { 0 };
	cr_assert(!lseek(fd, 0, SEEK_SET) && file_read_rest(fd, SIZE_MAX, &file));
	return file;
}

static bool is_subset(const struct reading *part, const struct reading *whole)
{
	size_t matched = 0;
	for (size_t i = 0; i < whole->samples.count && matched < part->samples.count; i++)
		matched += part->samples.items[matched].hash == whole->samples.items[i].hash;
	return matched == part->samples.count;
}

static void change_each_byte(bool pipe_layout, int zstd_level)
{
	SCOPED(buffer) struct buffer file = write_recording(pipe_layout, zstd_level);
	struct bytes bytes = { file.data, file.size };
	SCOPED(reading) struct reading whole = read_bytes(bytes, true);
	cr_assert_eq(whole.samples.count, ROUNDS * SAMPLES_A_ROUND);
	for (size_t at = 0; at < file.size; at++) {
		file.data[at] ^= 1 << at % 7;
		SCOPED(reading) struct reading strict = read_bytes(bytes, false);
		SCOPED(reading) struct reading rest = read_bytes(bytes, true);
		file.data[at] ^= 1 << at % 7;
		/* In a pipe, a size that has grown past the end is just like truncation. */
		if (strict.status != STATUS_MALFORMED && !(pipe_layout && strict.status))
			cr_assert_fail("byte %zu: status %d", at, strict.status);
		if (!is_subset(&rest, &whole))
			cr_assert_fail("byte %zu: a sample was invented", at);
	}
}

Test(checksums, cover_a_file)
{
	change_each_byte(false, 0);
	change_each_byte(false, 1);
}

Test(checksums, cover_a_pipe)
{
	change_each_byte(true, 0);
	change_each_byte(true, 1);
}

Test(checksums, cost_a_salvager_the_round_of_a_changed_value)
{
	for (int pipe_layout = 0; pipe_layout < 2; pipe_layout++) {
		SCOPED(buffer) struct buffer file = write_recording(pipe_layout, 0);
		struct bytes bytes = { file.data, file.size };
		SCOPED(reading) struct reading whole = read_bytes(bytes, false);
		cr_assert_eq(whole.status, STATUS_OK);
		uint64_t start = whole.samples.items[SAMPLES_A_ROUND - 1].end + RECORD_HEADER_SIZE +
				 ROUND_MARK_SIZE;
		for (uint64_t at = start + RECORD_HEADER_SIZE;
		     at < whole.samples.items[SAMPLES_A_ROUND].end; at++) {
			file.data[at] ^= 0x28;
			SCOPED(reading) struct reading rest = read_bytes(bytes, true);
			file.data[at] ^= 0x28;
			cr_expect_eq(rest.samples.count, (ROUNDS - 1) * SAMPLES_A_ROUND, "byte %zu",
				     (size_t)at);
		}
	}
}

/* From the start of one sample to that of another, also across the mark between two rounds. */
Test(checksums, cost_a_salvager_no_more_than_a_stretch_that_shows)
{
	for (int pipe_layout = 0; pipe_layout < 2; pipe_layout++) {
		for (size_t lost = 1; lost <= SAMPLES_A_ROUND; lost++) {
			SCOPED(buffer) struct buffer file = write_recording(pipe_layout, 0);
			struct bytes bytes = { file.data, file.size };
			SCOPED(reading) struct reading whole = read_bytes(bytes, false);
			uint64_t start = whole.samples.items[SAMPLES_A_ROUND].end;
			uint64_t end = whole.samples.items[SAMPLES_A_ROUND + lost].end;
			memset(file.data + start, 0xaa, end - start);
			SCOPED(reading) struct reading rest = read_bytes(bytes, true);
			cr_expect_eq(rest.samples.count, whole.samples.count - lost);
			cr_expect(is_subset(&rest, &whole));
		}
	}
}

Test(checksums, show_any_truncation_and_keep_the_samples_before_it)
{
	for (int pipe_layout = 0; pipe_layout < 2; pipe_layout++) {
		SCOPED(buffer) struct buffer file = write_recording(pipe_layout, 0);
		SCOPED(reading)
		struct reading whole = read_bytes((struct bytes){ file.data, file.size }, false);
		size_t count = 0;
		for (size_t size = whole.samples.items[0].end; size < file.size; size++) {
			count += count < whole.samples.count &&
				 whole.samples.items[count].end == size;
			SCOPED(reading)
			struct reading strict =
				read_bytes((struct bytes){ file.data, size }, false);
			SCOPED(reading)
			struct reading rest = read_bytes((struct bytes){ file.data, size }, true);
			if (strict.status != STATUS_TRUNCATED || rest.status ||
			    rest.samples.count != count)
				cr_assert_fail("truncated to %zu: status %d, %zu samples", size,
					       strict.status, rest.samples.count);
		}
	}
}
