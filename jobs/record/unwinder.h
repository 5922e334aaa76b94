/*
 * unwinder: the sink that writes samples with a call chain in place of their copy of the stack.
 *
 * A sample is unwound where it lies in its ring, and only its chain is copied.
 */
#pragma once

#include "base/notice.h"
#include "jobs/record/outlet.h"
#include "profile/cut_tally.h"
#include "profile/sink.h"

/* Takes the samples whose event has the index of the recording's waits, which are not written. */
struct wait_stack_sink {
	bool (*take)(void *context, const struct record *sample, struct words chain,
		     struct error *err);
	void *context;
};

/* Set the first three, which are borrowed, and zero the rest. */
struct unwinder {
	const struct recording *recording; /* has the events with their output attrs */
	struct outlet *output;
	struct wait_stack_sink wait_stacks;

	struct buffer encoded, shortened;
	uint64_t samples;
	struct cut_tally cuts;
};

void unwinder_free(struct unwinder *unwinder);

/* Whether the samples of this event are unwound. The sink passes over all others. */
bool unwinder_takes(const struct attr *attr);

/* The attr that describes an event's samples as they are written. */
struct attr unwinder_output_attr(const struct attr *attr);

struct sink unwinder_sink(struct unwinder *unwinder);

bool unwinder_has_many_cuts(const struct unwinder *unwinder);
void unwinder_forget_cuts(struct unwinder *unwinder);

/* Warns if many stacks were cut. With `names_functions` it may have to load symbols. */
MUST_CHECK bool unwinder_tell_of_cuts(const struct unwinder *unwinder, bool names_functions,
				      const struct notifier *notifier, struct error *err);
