/* writer: turns records into a perf.data that perf opens too. One thread at a time may use it. */
#pragma once

#include "format/recording.h"

struct writer;

struct writer_options {
	int fd;		  /* borrowed; seekable and at offset 0, unless `pipe_layout` */
	const char *name; /* for messages */
	bool pipe_layout;
	int zstd_level; /* 0 for no compression */
	bool checksums;

	/* May be NULL. On a full disk, the write is tried again for as long as it returns true. */
	bool (*make_room)(void *context);
	void *context;
};

/*
 * Writes the header and events of `recording`, which is borrowed, and whose byte order it keeps.
 * The pipe layout gets the events and features that are present now, and build ids as they appear.
 * They are not sent before the first flush.
 * The file layout also takes events and ids that are added later.
 */
struct writer *writer_open(const struct writer_options *options, const struct recording *recording,
			   struct error *err);
void writer_free(struct writer *writer); /* accepts NULL */

/* One or more whole records, encoded. The payload that follows one may come in any pieces. */
MUST_CHECK bool writer_add(struct writer *writer, struct bytes records, struct error *err);

/* Hands at least all the finished rounds to the kernel. */
MUST_CHECK bool writer_flush(struct writer *writer, struct error *err);

/* Adds FINISHED_ROUND and hands everything so far to the kernel. */
MUST_CHECK bool writer_end_round(struct writer *writer, struct error *err);

/*
 * Writes the features, build ids and stored names that the recording has by now, and the data
 * size last. A pipe gets its names only as records, through writer_add().
 * After a failed write, such as on a full disk, it still tries to leave a whole file of what
 * fitted, and fails with a hint that says whether it did.
 */
MUST_CHECK bool writer_finish(struct writer *writer, struct error *err);

/* Whether writer_finish() has left a whole file, even though it may have failed. */
bool writer_is_whole(const struct writer *writer);

uint64_t writer_size(const struct writer *writer);

/* Rises before and after each write to a pipe, so it is odd during one. Any thread may call it. */
unsigned writer_steps(const struct writer *writer);
