/*
 * unwinder: turns copies of the stack into ordinary call chains while recording.
 *
 * It is a sink of the pipeline that converters use. A sample is unwound where it lies in its ring,
 * and only its chain is copied.
 */
#pragma once

#include "base/notice.h"
#include "writer/write_behind.h"

struct unwinder;

/* Whether the samples of this event are unwound. */
bool unwinder_takes(const struct attr *attr);

/* The attr that describes an event's samples as they are written. */
struct attr unwinder_output_attr(const struct attr *attr);

/*
 * `recording` has the events with their output attrs, and records come with those that the kernel
 * has. Borrows all.
 */
struct unwinder *unwinder_new(const struct recording *recording, struct write_behind *output,
			      const struct notifier *notifier, struct error *err);
void unwinder_free(struct unwinder *unwinder); /* accepts NULL */

/* Writes the record, unwound if it is such a sample. */
MUST_CHECK bool unwinder_add(struct unwinder *unwinder, const struct raw_record *raw,
			     struct error *err);

/* After each pass over the rings. */
MUST_CHECK bool unwinder_end_round(struct unwinder *unwinder, struct error *err);

/* Warns if many stacks were cut. */
void unwinder_tell_of_cuts(const struct unwinder *unwinder);
