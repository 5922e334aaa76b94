#include "tests/support/reading.h"

#include "base/hash.h"
#include "base/scoped.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <sys/mman.h>

const char *path_of_bytes(struct bytes bytes, int *fd, char path[static 32])
{
	*fd = memfd_create("input", MFD_CLOEXEC);
	if (!file_write(*fd, bytes.data, bytes.size))
		cr_assert_fail("can't store the input");
	snprintf(path, 32, "/proc/self/fd/%d", *fd);
	return path;
}

static bool take(struct reading *reading, const struct raw_record *raw, bool big_endian,
		 struct error *err)
{
	struct record record;
	if (!record_decode(raw, big_endian, &record, err))
		return false;
	reading->is_compressed |= raw->type == RECORD_COMPRESSED || raw->type == RECORD_COMPRESSED2;
	struct seen_sample sample = { raw->offset + raw->size,
				      hash_bytes(raw->data, raw->size, 0) };
	return (ARRAY_PUSH(&reading->boundaries, raw->offset) &&
		(raw->type != RECORD_SAMPLE || ARRAY_PUSH(&reading->samples, sample))) ||
	       FAIL_MEMORY(err);
}

struct reading read_bytes(struct bytes bytes, bool salvage)
{
	SCOPED(fd) int fd = -1;
	char path[32];
	struct reader_options options = { path_of_bytes(bytes, &fd, path), .salvage = salvage };
	struct reading reading = { 0 };
	struct error err;
	struct reader *reader = reader_open(&options, &err);
	enum reader_step step = READER_FAILED;
	if (reader) {
		const struct recording *recording = reader_recording(reader);
		struct raw_record raw;
		while ((step = reader_next(reader, &raw, &err)) == READER_RECORD &&
		       take(&reading, &raw, recording->big_endian, &err))
			;
		reading.is_pipe = recording->layout == LAYOUT_PIPE;
	}
	reading.status = step == READER_END ? STATUS_OK : err.status;
	reader_free(reader);
	return reading;
}

void drop_reading(struct reading *reading)
{
	free(reading->samples.items);
	free(reading->boundaries.items);
}

struct buffer load_source_file(const char *name)
{
	char path[4096];
	const char *root = getenv("PCONV_SOURCE");
	snprintf(path, sizeof path, "%s/%s", root ? root : ".", name);
	struct buffer contents = { 0 };
	cr_assert(file_read_path(path, SIZE_MAX, &contents), "can't read %s", path);
	return contents;
}
