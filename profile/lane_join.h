/* lane_join: makes the workers' lanes and stack tables into the rows and stacks of one summary. */
#pragma once

#include "profile/summary_builder.h"
#include "profile/summary_lane.h"

/* Joining takes what it needs from the lanes and the tables. */
struct worker_results {
	struct summary_lane *const *lanes; /* NULL for a worker that had no sample */
	struct stack_table *tables;
	unsigned count;
	const struct event_tallies *totals; /* with each event's index in the summary */
	struct renumbering *renumberings;   /* to fill in for each worker, or NULL */
};

/*
 * Fills in the threads, the lists of callers, the rows and `slice_ns`. Returns the table of the
 * locations that they refer to, which is a worker's or the builder's; NULL on failure.
 */
struct stack_table *lanes_join(const struct worker_results *results, struct summary_detail detail,
			       struct summary_builder *builder, struct error *err);
