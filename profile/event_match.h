/* event_match: events as a user speaks of them. */
#pragma once

#include "format/event.h"

/*
 * The event's name, but "cycles:u" for "cpu_core/cycles/u" where it is one event spread over
 * the PMUs of a hybrid machine. The result may live in `scratch`.
 */
const char *event_common_name(const struct event_list *events, const struct event *event,
			      struct buffer *scratch);

/* Its name or its common name; or either without modifiers, if no event has exactly that name. */
bool event_answers_to(const struct event_list *events, const struct event *event,
		      const char *wanted, struct buffer *scratch);

/* Fails, with a list of the events, if none answers to `wanted`. */
MUST_CHECK bool event_match_any(const struct event_list *events, const char *wanted,
				struct error *err);

bool event_counts_nanoseconds(const struct event *event);

/*
 * Whether events of two recordings measure the same: their names differ at most in how precise they
 * are, and in the H that newer perf writes for its default.
 */
bool events_measure_the_same(const char *name, const char *other);
