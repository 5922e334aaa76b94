/*
 * out_file: one recording that is being written. What its end says about its samples and build ids
 * comes from the records that it was given. One thread at a time may use it.
 */
#pragma once

#include "base/intern.h"
#include "format/loss.h"
#include "format/run_part.h"
#include "writer/write_behind.h"

struct out_file {
	struct recording recording; /* borrows all but its build ids and names */
	struct writer *writer;
	struct write_behind *output;
	uint64_t samples;
	uint64_t added; /* bytes */
	struct loss loss;
	bool has_failed_to_write;

	struct sample_times times;
	struct intern paths;
	ARRAY(struct listed_id) ids; /* by path */
};

/* Writes the header. Borrows `recording`, which has no build ids. `part` may be absent. */
struct out_file *out_file_open(const struct writer_options *options,
			       const struct recording *recording, const struct run_part *part,
			       struct error *err);
void out_file_free(struct out_file *file); /* accepts NULL */

/* Whole records. It never waits. */
MUST_CHECK bool out_file_add(struct out_file *file, struct bytes records, struct error *err);

/* Completes the file, also after a failure. Takes over `names`, a log that may be empty. */
MUST_CHECK bool out_file_finish(struct out_file *file, struct buffer *names,
				struct wait_watch watch, struct error *err);
