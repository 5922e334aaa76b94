/* tracepoint: the payload of a tracepoint's sample as named JSON fields. */
#pragma once

#include "base/notice.h"
#include "format/recording.h"

struct tracepoints;

enum tracepoint_style {
	TRACEPOINT_TYPED,  /* numbers, strings and arrays in an object under "fields" */
	TRACEPOINT_PERF,   /* strings beside the sample's own members, as perf writes them */
	TRACEPOINT_MARKER, /* such strings, beside the members of a marker in the Firefox Profiler
			    */
	TRACEPOINT_STYLES,
};

/*
 * Loads nothing until a sample needs it. Borrows both; `recording` may grow between calls, and
 * `notifier`, which may be NULL, hears once of each event whose fields can't be named.
 */
struct tracepoints *tracepoints_new(const struct recording *recording,
				    const struct notifier *notifier, struct error *err);
void tracepoints_free(struct tracepoints *tracepoints); /* accepts NULL */

/*
 * Appends the fields of `payload`, a sample's `raw`, to the object that is open in `out`; nothing
 * unless `event` is a tracepoint. Threads may share a recording, but not `tracepoints`.
 */
MUST_CHECK bool tracepoints_append(struct tracepoints *tracepoints, const struct event *event,
				   struct bytes payload, enum tracepoint_style style,
				   struct buffer *out, struct error *err);

struct tracepoint_keys {
	const char *const *items;
	size_t count;
};

/* The keys of a tracepoint's fields, in order. They last until the next call. */
MUST_CHECK bool tracepoints_keys(struct tracepoints *tracepoints, const struct event *event,
				 enum tracepoint_style style, struct tracepoint_keys *keys,
				 struct error *err);
