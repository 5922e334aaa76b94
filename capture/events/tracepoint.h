/* tracepoint: finds the kernel's tracepoints in tracefs. */
#pragma once

#include "capture/events/event_spec.h"

/* `name` is SYSTEM:EVENT. Returning false, with `err` filled in, ends the search. */
typedef bool tracepoint_visitor(void *context, const char *name, uint64_t id, struct error *err);

/* Visits those that match both globs, in order of name. Finding none is no error. */
MUST_CHECK bool tracepoint_each(const struct capture_system *system, const char *system_glob,
				const char *event_glob, tracepoint_visitor *visit, void *context,
				struct error *err);
