/*
 * reading_plan: which of the inputs are read, in what order, and for which times.
 *
 * The files of one run of the recorder form a group, which converts as one recording. Any other
 * input is a group of its own. Groups share an axis of time only under --since or --until.
 */
#pragma once

#include "jobs/survey.h"
#include "profile/summary.h"

struct planned_file {
	struct surveyed_file facts;
	size_t group; /* the place among the inputs of its group's first */
	bool starts_group, ends_group;
	bool skips_samples;	    /* it is kept only because an output needs some recording */
	struct time_bound from, to; /* for its filter */
	struct time_axis axis;
	int64_t wall_offset; /* added to a time on the samples' clock */
};

/* Zeroed is empty. */
struct reading_plan {
	const struct input_options *input;
	ARRAY(struct planned_file); /* at least one; each group together, in time order */
	size_t group_count;
	uint64_t missing_files; /* from the middle of runs */

	/* Only under --since or --until. `recorded` and `nearest` are 0 where there is no sample.
	 */
	struct instants range, recorded, nearest;
	bool meets_a_file; /* the range does */
};

/* Borrows `input`. Drop the plan also after a failure. */
MUST_CHECK bool reading_plan_make(struct reading_plan *plan, const struct input_options *input,
				  struct error *err);

/* Also for SCOPED(reading_plan). */
void drop_reading_plan(struct reading_plan *plan);

/* The options for one file alone. They borrow from the plan. */
struct input_options reading_plan_options(const struct reading_plan *plan,
					  const struct planned_file *file);

/* For a command that shows one recording. */
MUST_CHECK bool reading_plan_has_one_group(const struct reading_plan *plan, const char *command,
					   struct error *err);

/* For an output with an axis, where a missing file would pass for idleness, or two runs for one. */
void reading_plan_tell_of_axis(const struct reading_plan *plan, const struct notifier *notifier);

/* Under --since or --until, if no sample was converted: says what the recordings do cover. */
void reading_plan_tell_of_no_samples(const struct reading_plan *plan,
				     const struct notifier *notifier);
