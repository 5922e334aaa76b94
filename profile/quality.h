/* quality: what the stacks of a profile lack, in samples and in weight. */
#pragma once

#include "profile/profile.h"

/* Modules with the same path and problem count as one. */
struct troubled_module {
	const char *path;
	struct notice problem;
	uint64_t samples;     /* with a frame in it that has no name, or a doubtful one */
	uint64_t self_weight; /* in which such a frame is the innermost, or asked for the wait */
};

/* It borrows text from the modules. */
struct quality {
	uint64_t samples;
	uint64_t weight; /* the weights of several events can't be added, so then samples weigh 1 */
	uint64_t without_chain; /* of an event that records no callers */
	uint64_t cut, cut_weight;
	uint64_t time_with_waits, stackless_time; /* of wall or offcpu-time, and its [no stack] */
	uint64_t unknown_time;			  /* its [unknown state] */
	bool has_unmarked_waits;
	struct cut_report cut_report;
	uint64_t unnamed;		       /* with any frame that has no name */
	uint64_t unmapped;		       /* with a user frame where nothing was mapped */
	ARRAY(struct troubled_module) modules; /* most self weight first */
};

/* Also for SCOPED(quality). */
void drop_quality(struct quality *quality);

struct module_trouble module_trouble_of(struct module *module);

#define ALL_EVENTS NO_INDEX

/* Of one event of the summary, or ALL_EVENTS. `quality` starts zeroed. */
MUST_CHECK bool quality_assess(const struct profile *profile, uint32_t event,
			       struct quality *quality, struct error *err);
