/* store: takes a session's records to the file, adding build ids and unwinding stacks. */
#pragma once

#include "jobs/record/destination.h"
#include "jobs/record/record.h"

struct record_store;

bool record_store_needs_unwinding(const struct session *session);

/* Writes the file's header. Borrows all. `session` was opened with `session_options`. */
struct record_store *record_store_open(const struct record_options *options,
				       const struct record_file *file, struct session *session,
				       const struct session_options *session_options,
				       struct error *err);
void record_store_free(struct record_store *store); /* accepts NULL */

/* Makes one pass over the session's rings. */
MUST_CHECK bool record_store_drain(struct record_store *store, struct error *err);

/* When it wants the next pass, on CLOCK_MONOTONIC; UINT64_MAX if the rings' own wakeups will do. */
uint64_t record_store_next_drain_ns(const struct record_store *store);

/* Just before all events are disabled, and just after they are enabled. */
MUST_CHECK bool record_store_set_paused(struct record_store *store, bool is_paused,
					struct error *err);

/* Records should then stay in the rings, where the kernel counts what does not fit. */
bool record_store_is_full(const struct record_store *store);

/* After each pass over the rings, and in place of one. */
MUST_CHECK bool record_store_end_round(struct record_store *store, struct error *err);

/* Completes the file, also after a failure, and sets the result's `samples` and `size`. */
MUST_CHECK bool record_store_finish(struct record_store *store, struct record_result *result,
				    struct error *err);
