/* The mutator's outputs get past the reader, and do differ in what it is meant to change. */
#include "base/file.h"
#include "base/scoped.h"
#include "fuzz/harness.h"
#include "fuzz/mutator/mutator.h"
#include "jobs/check.h"

#include <stdio.h>

enum {
	OUTPUTS = 1000, /* of each recording */
	LARGEST_OUTPUT = 1 << 16,
};

/* Of a recording that `check` accepts. */
struct shape {
	uint64_t attrs, types_in_order, types_in_any_order, bodies;
	enum layout layout;
};

struct tally {
	unsigned whole, sealed, other_attrs, other_order, other_fields, other_layout;
};

static struct shape shape_of(const char *path)
{
	struct error err;
	struct raw_record raw;
	struct shape shape = { 0 };
	struct reader *reader = reader_open(&(struct reader_options){ .path = path }, &err);
	harness_expect(reader, "a whole recording opens");
	while (reader_next(reader, &raw, &err) == READER_RECORD) {
		if (!raw.event)
			continue;
		shape.types_in_order = hash_u64(shape.types_in_order + raw.type);
		shape.types_in_any_order += hash_u64(raw.type);
		shape.bodies += hash_bytes(raw.data, raw.size, 0);
	}
	const struct recording *recording = reader_recording(reader);
	for (size_t i = 0; i < recording->events.all.count; i++)
		shape.attrs += hash_u64(recording->events.all.items[i]->attr.sample_type);
	shape.layout = recording->layout;
	reader_free(reader);
	return shape;
}

static void count_output(struct bytes output, struct shape original, struct tally *tally)
{
	struct error err;
	struct check_report report = { 0 };
	const char *path = harness_file(output);
	if (check_recording((struct reader_options){ .path = path }, &report, &err) &&
	    !report.error_count) {
		struct shape shape = shape_of(path);
		bool has_same_order = shape.types_in_order == original.types_in_order;
		tally->whole++;
		tally->sealed += report.checksums == CHECKSUM_SEALED;
		tally->other_attrs += shape.attrs != original.attrs;
		tally->other_order +=
			!has_same_order && shape.types_in_any_order == original.types_in_any_order;
		tally->other_fields += has_same_order && shape.attrs == original.attrs &&
				       shape.bodies != original.bodies;
		tally->other_layout += shape.layout != original.layout;
	}
	check_report_free(&report);
}

static void try_recording(struct mutator *mutator, const char *path)
{
	SCOPED(buffer) struct buffer input = { 0 };
	harness_expect(file_read_path(path, LARGEST_OUTPUT, &input), "the recording can be read");
	struct shape original = shape_of(path);
	struct tally tally = { 0 };
	for (unsigned i = 0; i < OUTPUTS; i++) {
		struct bytes output;
		output.size = afl_custom_fuzz(mutator, input.data, input.size, &output.data, NULL,
					      0, LARGEST_OUTPUT);
		count_output(output, original, &tally);
	}
	printf("%s: %u of %u whole; of those %u sealed, and with other attrs %u, order %u, "
	       "fields %u, layout %u\n",
	       path, tally.whole, OUTPUTS, tally.sealed, tally.other_attrs, tally.other_order,
	       tally.other_fields, tally.other_layout);
	fflush(stdout);
	harness_expect(tally.whole > OUTPUTS * 3 / 4, "three quarters of the outputs are whole");
	harness_expect(tally.whole < OUTPUTS, "some are left to be salvaged");
	harness_expect(tally.sealed && tally.other_attrs && tally.other_order &&
			       tally.other_fields && tally.other_layout,
		       "each kind of change gets past the reader");
}

int main(int argc, char **argv)
{
	struct mutator *mutator = afl_custom_init(NULL, 1);
	harness_expect(mutator && argc > 1, "there are recordings to start from");
	for (int i = 1; i < argc; i++)
		try_recording(mutator, argv[i]);
	afl_custom_deinit(mutator);
	return EXIT_SUCCESS;
}
