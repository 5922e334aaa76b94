/*
 * wall: the recorder's part of --wall. It writes each wait as a sample of offcpu-time, and the
 * running time that no clock sample shows as one of unsampled-time.
 *
 * Durations come from SWITCH records. Stacks come from a sample at each switch, where the user may
 * take those and they are not too many, and else from the stack poller.
 */
#pragma once

#include "capture/sampling/session.h"
#include "format/recording.h"

/* Appends those two events to a recording that has the session's others. */
MUST_CHECK bool wall_add_events(struct recording *recording, struct error *err);

/* `unwind` must call wall_take_stack() before it returns. */
struct wall_sink {
	bool (*write)(void *context, const struct record *sample, struct error *err);
	bool (*unwind)(void *context, const struct raw_record *sample, struct error *err);
	void *context;
};

struct wall;

/* It starts paused. Borrows all. */
struct wall *wall_new(const struct recording *recording, struct session *session,
		      const struct session_options *options, struct wall_sink sink,
		      struct error *err);
void wall_free(struct wall *wall); /* accepts NULL */

/* Just before the events are disabled, and just after they are enabled. */
MUST_CHECK bool wall_set_paused(struct wall *wall, bool is_paused, struct error *err);

/* Around each pass over the rings, with all its records in between. A surplus one is not written.
 */
void wall_begin_pass(struct wall *wall);
MUST_CHECK bool wall_add(struct wall *wall, const struct raw_record *raw, bool *is_surplus,
			 struct error *err);
MUST_CHECK bool wall_end_pass(struct wall *wall, struct error *err);

/* Around a turn of the outlet, at any point of a pass. Each stretch gets its own part of a wait. */
MUST_CHECK bool wall_end_stretch(struct wall *wall, struct error *err);
MUST_CHECK bool wall_begin_stretch(struct wall *wall, struct error *err);

/* For an ended thread of which no further record can come. */
void wall_forget_thread(struct wall *wall, int32_t tid);

/* The chain of a sample that was taken at a switch, or by the poller. */
MUST_CHECK bool wall_take_stack(struct wall *wall, const struct record *sample, struct words chain,
				struct error *err);

/* When the next pass is due, on CLOCK_MONOTONIC. */
uint64_t wall_next_pass_ns(const struct wall *wall);

/* Warns if waits lack their stacks, and says why. */
void wall_advise(const struct wall *wall);
