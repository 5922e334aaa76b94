/*
 * record_unwind: turns copies of the stack into ordinary call chains while recording.
 *
 * A thread of its own orders the records, unwinds and writes, so that the rings are drained while
 * a module's rules load. When too much waits for it, unwinder_end_round() blocks; the rings then
 * fill, and the kernel counts what is lost.
 */
#pragma once

#include "base/notice.h"
#include "writer/writer.h"

struct unwinder;

/* Whether the samples of this event are unwound. */
bool unwinder_takes(const struct attr *attr);

/* The attr that describes an event's samples as they are written. */
struct attr unwinder_output_attr(const struct attr *attr);

/*
 * `opened` are the events as the kernel has them, and `recording` has the same with their output
 * attrs. Until unwinder_finish(), `writer` is the unwinder's and `recording` must not change.
 */
struct unwinder *unwinder_start(const struct event_list *opened, const struct recording *recording,
				struct writer *writer, struct error *err);
void unwinder_free(struct unwinder *unwinder); /* accepts NULL */

MUST_CHECK bool unwinder_add(struct unwinder *unwinder, const struct raw_record *raw,
			     struct error *err);

/* Also after a pass that gave nothing, which releases what was held. Tells of earlier failures. */
MUST_CHECK bool unwinder_end_round(struct unwinder *unwinder, struct error *err);

/* Writes the rest, and tells if many stacks were cut. */
MUST_CHECK bool unwinder_finish(struct unwinder *unwinder, const struct notifier *notifier,
				struct error *err);
