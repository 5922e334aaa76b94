/*
 * write_behind: runs a writer on a thread of its own, so that a slow disk, compressor or reader of
 * a pipe does not keep the recorder from its rings.
 *
 * A failure to write is reported by a later call.
 */
#pragma once

#include "writer/writer.h"

struct write_behind;

/* Borrows the writer. Nobody else may use it or change its recording until write_behind_wait(). */
struct write_behind *write_behind_new(struct writer *writer, struct error *err);
void write_behind_free(struct write_behind *behind); /* accepts NULL */

/* Copies whole records, and never waits. */
MUST_CHECK bool write_behind_add(struct write_behind *behind, struct bytes records,
				 struct error *err);

/* Whether so much waits for the writer that the caller should add no more for now. */
bool write_behind_is_full(const struct write_behind *behind);

size_t write_behind_waiting(const struct write_behind *behind);

/* The writer's size when it was last seen idle. */
uint64_t write_behind_written(const struct write_behind *behind);

/* Ends the round, if it has records. Call it often: it also passes on what has had to wait. */
MUST_CHECK bool write_behind_end_round(struct write_behind *behind, struct error *err);

/* While it holds, what is added waits until it is released. Release all before it stops to. */
void write_behind_hold(struct write_behind *behind, bool is_holding);
size_t write_behind_held(const struct write_behind *behind);

/* Passes on the records of `first`, and then the oldest `size` bytes of those that are held. */
MUST_CHECK bool write_behind_release(struct write_behind *behind, struct bytes first, size_t size,
				     struct error *err);

/* Called several times a second while a write waits for a reader, with how long it has taken. */
struct wait_watch {
	void (*notice)(void *context, unsigned stalled_ms); /* may be NULL */
	void *context;
};

/* Returns when the writer has taken everything. */
MUST_CHECK bool write_behind_wait(struct write_behind *behind, struct wait_watch watch,
				  struct error *err);

/* writer_finish(), after write_behind_wait() has succeeded or failed. */
MUST_CHECK bool write_behind_finish(struct write_behind *behind, struct wait_watch watch,
				    struct error *err);
