/*
 * describer: makes each stretch of a run stand alone.
 *
 * A stretch gets the name and mappings of a thread just before its first record about that thread,
 * so it holds nothing of the many that are idle. They are those of two rounds ago, because a sample
 * may be older than side-band that has come already. The side-band since then is repeated.
 */
#pragma once

#include "jobs/record/live.h"

/* The caller sets the first three members, which are borrowed, and zeroes the rest. */
struct describer {
	const struct event_list *events; /* as they are written */
	const struct live *live;
	struct outlet *outlet;

	uint32_t stretch;	   /* the first is 0, and has all records as they came */
	struct map last_described; /* from a thread to the stretch that did */
	struct buffer kernel, last_round, this_round;
	struct buffer encoded;
};

void describer_free(struct describer *describer);

/* Before each record is written or reaches the history. Side-band comes as it is written. */
MUST_CHECK bool describer_prepare(struct describer *describer, const struct raw_record *raw,
				  struct error *err);

/* Likewise, for a BUILD_ID record of the kernel or one of its modules. */
MUST_CHECK bool describer_keep_kernel_id(struct describer *describer, struct bytes record,
					 struct error *err);

/* Whenever the history's round ends. */
void describer_end_round(struct describer *describer);

/* Once the outlet has begun the next stretch. */
MUST_CHECK bool describer_begin_stretch(struct describer *describer, struct error *err);

void describer_forget(struct describer *describer, int32_t pid, int32_t tid);
