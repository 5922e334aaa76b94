/* runs: the recordings that are compared, each with what bears on whether it can be. */
#pragma once

#include "profile/change.h"
#include "profile/summary.h"

struct run {
	const char *name; /* of its file; borrowed */
	enum side side;
	struct summary summary; /* of one event */

	/* Of the whole recording, whatever the filters. */
	uint64_t samples, lost, throttles;
	uint64_t first_time, last_time;
	bool is_salvaged;
	bool has_command_line; /* as those of real recorders have */
};

/* Zeroed is empty. */
struct runs {
	ARRAY(struct run); /* the base's come first */
};

/* Also for SCOPED(runs). */
void drop_runs(struct runs *runs);

/* Whether two files hold one recording. */
bool run_is_copy(const struct run *run, const struct run *other);

double run_lost_percent(const struct run *run);

/*
 * Fails with STATUS_UNSUPPORTED if a run has no samples, has another event than `model`, or lacks
 * too many samples.
 */
MUST_CHECK bool run_check(const struct run *run, const struct run *model, struct error *err);
