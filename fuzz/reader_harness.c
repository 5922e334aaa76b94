/*
 * The reader alone, on a recording without wrappers. It makes no system call: the linker puts the
 * two functions below in place of those that open and read a file.
 */
#include "fuzz/harness.h"
#include "reader/source.h"

static struct bytes input;

__typeof__(source_open) __wrap_source_open;
__typeof__(file_read_at) __wrap_file_read_at;

bool __wrap_source_open(struct source *source, struct damage *damage, struct error *err)
{
	source->fd = source->spool.fd = -1;
	source->chosen = NO_INDEX;
	source->file = (struct extent){ -1, 0, input.size };
	buffer_append_text(&source->name, damage->options->path);
	damage->file = buffer_text(&source->name);
	return !source->name.failed || FAIL_MEMORY(err);
}

ssize_t __wrap_file_read_at(int fd, void *data, size_t size, uint64_t offset)
{
	(void)fd;
	if (!size)
		return 0;
	harness_expect(offset <= input.size && size <= input.size - offset,
		       "reads stay inside the file");
	memcpy(data, input.data + offset, size);
	return (ssize_t)size;
}

static bool read_records(struct reader *reader, bool salvage, struct error *err)
{
	const struct recording *recording = reader_recording(reader);
	struct raw_record raw;
	struct record record;
	enum reader_step step;
	while ((step = reader_next(reader, &raw, err)) == READER_RECORD) {
		harness_expect(raw.size >= RECORD_HEADER_SIZE && raw.offset < input.size,
			       "a record has a header and a place");
		if (!salvage && !record_decode(&raw, recording->big_endian, &record, err))
			return false;
	}
	return step == READER_END;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	input = (struct bytes){ data, size };
	/* One reading of each input, for speed. Its size chooses, so most mutations keep the way.
	 */
	const struct reader_options options = { .path = "input", .salvage = size / 8 % 2 };
	struct error err;
	struct reader *reader = reader_open(&options, &err);
	bool ok = reader && read_records(reader, options.salvage, &err);
	harness_expect(ok || (err.status && err.message[0]), "a failure gives its cause");
	reader_free(reader);
	return 0;
}
