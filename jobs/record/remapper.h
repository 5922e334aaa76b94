/*
 * remapper: follows a mapping whose record misleads with one that says what the code is.
 *
 * A file's code that was moved to anonymous pages is mapped from the file again, and a file that
 * holds generated code becomes anonymous. So readers need neither the process nor the file to know.
 */
#pragma once

#include "jobs/record/moved_text.h"

enum {
	MOST_UNFINISHED_MOVES = 32,
};

/* The caller sets the first two members, and zeroes the rest. */
struct remapper {
	bool (*add)(void *context, const struct record *mapping, struct error *err);
	void *context;

	int32_t last_with_jitdump; /* a pid */
	struct moved_text moved;
	/* Writable mappings that may not have been filled yet. */
	struct unfinished_move {
		struct record record;
		uint64_t due_ns, wait_ns; /* 0 in a free slot */
	} unfinished[MOST_UNFINISHED_MOVES];
};

void remapper_free(struct remapper *remapper);

/* Takes an MMAP or MMAP2 that has just been written, with its build id if it has one. */
MUST_CHECK bool remapper_review(struct remapper *remapper, const struct record *mapping,
				struct error *err);

/* After each pass over the rings. `time` is that of the latest sample. */
MUST_CHECK bool remapper_end_pass(struct remapper *remapper, uint64_t time, struct error *err);
