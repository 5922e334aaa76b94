/*
 * outlet: where the recorder's records go. That is one file or stream, a series of files, or the
 * flight recorder's memory. The last two divide the run into stretches.
 */
#pragma once

#include "jobs/record/record.h"

struct outlet;

/* Makes sure of the destination. Borrows `options`. */
struct outlet *outlet_open(const struct record_options *options, struct error *err);

/* Leaves no trace unless it was installed. Accepts NULL. */
void outlet_free(struct outlet *outlet);

bool outlet_is_stdout(const struct outlet *outlet);

/* Begins the first stretch. Borrows `recording`. */
MUST_CHECK bool outlet_begin(struct outlet *outlet, const struct recording *recording,
			     bool stores_names, struct error *err);

/* It has the book of the present stretch. NULL without `stores_names`. */
struct namer *outlet_namer(const struct outlet *outlet);

/* Once the recording has really begun: takes the output's name from an earlier file. */
MUST_CHECK bool outlet_install(struct outlet *outlet, struct error *err);

/* Around each pass over the rings, so that a stretch knows from when its samples can be. */
void outlet_begin_pass(struct outlet *outlet);
void outlet_end_pass(struct outlet *outlet);

/* Whole records. These never wait. See stretch_repeat() for the second. */
MUST_CHECK bool outlet_add(struct outlet *outlet, struct bytes records, struct error *err);
MUST_CHECK bool outlet_repeat(struct outlet *outlet, struct bytes records, uint32_t said_in,
			      struct error *err);
MUST_CHECK bool outlet_end_round(struct outlet *outlet, struct error *err);

/* Whether so much waits for the disk or the reader that no more should be added for now. */
bool outlet_is_full(const struct outlet *outlet);

/* Whether the file has reached `max_size`. */
bool outlet_is_at_limit(const struct outlet *outlet);

/* Asks for a file of what has come so far. It is pending until that file has its name. */
void outlet_request_file(struct outlet *outlet);
bool outlet_has_pending_request(const struct outlet *outlet);

/* Makes the flight recorder's window start where it does now, however long the end takes. */
void outlet_hold_window(struct outlet *outlet);

/* Whether the stretch should end: for its size, which is quick to ask, or for any reason. */
bool outlet_is_due_by_size(const struct outlet *outlet);
bool outlet_is_due(const struct outlet *outlet);

/* When time alone makes it due, on CLOCK_MONOTONIC; or UINT64_MAX. */
uint64_t outlet_due_ns(const struct outlet *outlet);

/* Begins the next stretch. What is added until the second call does not count towards its size. */
MUST_CHECK bool outlet_turn(struct outlet *outlet, struct error *err);
void outlet_end_turn(struct outlet *outlet);

/* Sees to ended stretches, and never waits. Call it every few milliseconds while it is busy. */
MUST_CHECK bool outlet_tend(struct outlet *outlet, struct error *err);
bool outlet_is_busy(const struct outlet *outlet);

/* As soon as sampling has stopped. Nothing is added afterwards. */
void outlet_stop(struct outlet *outlet);

/* After namer_finish(): completes all files, also after a failure, and runs their commands. */
MUST_CHECK bool outlet_finish(struct outlet *outlet, struct record_result *result,
			      struct error *err);
