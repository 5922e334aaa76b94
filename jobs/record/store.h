/* store: takes a session's records to the file, adding build ids and unwinding stacks. */
#pragma once

#include "jobs/record/outlet.h"

struct record_store;

bool record_store_needs_unwinding(const struct session *session);

/* Begins the outlet, which must be freed first. Borrows all. `session` has `session_options`. */
struct record_store *record_store_open(const struct record_options *options, struct outlet *outlet,
				       struct session *session,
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

/* After each pass over the rings, and in place of one. */
MUST_CHECK bool record_store_end_round(struct record_store *store, struct error *err);

/* Ends the stretch if that is due, and sees to those that have ended. */
MUST_CHECK bool record_store_tend(struct record_store *store, struct error *err);

/* Completes the files, also after a failure, and sets the result's `samples` and `written`. */
MUST_CHECK bool record_store_finish(struct record_store *store, struct record_result *result,
				    struct error *err);
