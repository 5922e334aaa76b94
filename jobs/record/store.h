/* store: takes a session's records to the file, adding build ids and unwinding stacks. */
#pragma once

#include "jobs/record/destination.h"
#include "jobs/record/record.h"

struct record_store;

bool record_store_needs_unwinding(const struct session *session);

/* Writes the file's header. Borrows all three. */
struct record_store *record_store_open(const struct record_options *options,
				       const struct record_file *file,
				       const struct session *session, struct error *err);
void record_store_free(struct record_store *store); /* accepts NULL */

/* Makes one pass over the session's rings. */
MUST_CHECK bool record_store_drain(struct record_store *store, struct session *session,
				   struct error *err);

/* Records should then stay in the rings, where the kernel counts what does not fit. */
bool record_store_is_full(const struct record_store *store);

/* After each pass over the rings, and in place of one. */
MUST_CHECK bool record_store_end_round(struct record_store *store, struct error *err);

/* Completes the file, also after a failure, and sets the result's `samples` and `size`. */
MUST_CHECK bool record_store_finish(struct record_store *store, struct record_result *result,
				    struct error *err);
