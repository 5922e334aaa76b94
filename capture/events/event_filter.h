/* event_filter: the expressions by which the kernel passes over a tracepoint's hits. */
#pragma once

#include "capture/events/event_spec.h"

/* Only hits that match this and all earlier expressions are left. For tracepoints alone. */
MUST_CHECK bool event_filter_add(struct event_spec *spec, const char *expression,
				 struct error *err);

/* Gives the event's filter, if it has one, to a descriptor that is not yet enabled. */
MUST_CHECK bool event_filter_set(const struct capture_system *system, const struct event_spec *spec,
				 int fd, struct error *err);
