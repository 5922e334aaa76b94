/* tracing_data: copies the formats of the chosen tracepoints, without which perf refuses a file. */
#pragma once

#include "capture/events/event_spec.h"

/* Appends the TRACING_DATA section; nothing if no event is a tracepoint. */
MUST_CHECK bool tracing_data_collect(const struct event_specs *specs,
				     const struct capture_system *system, struct buffer *section,
				     struct error *err);
