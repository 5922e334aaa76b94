/* count_report: gathers the counts of one or more runs, and prints them as `perf stat` does. */
#pragma once

#include "base/arena.h"
#include "capture/counting/counter.h"

struct count_style {
	bool json;	       /* one object a line */
	const char *separator; /* for CSV; or NULL */
	bool per_thread;       /* lines start with a column for the thread */
	bool unscaled;	       /* shows multiplexed counts as counted */
};

struct count_times {
	uint64_t elapsed_ns; /* since the counting began */
	bool has_usage;
	uint64_t user_ns, system_ns;
};

/* A mean and its error, by Welford's method. */
struct spread {
	unsigned count;
	double mean, squares;
};

struct count_line {
	struct counter_value value; /* its total is over all runs */
	struct spread spread;	    /* of the runs that have a count */
	const char *warned;	    /* the last caveat that the user was told */
};

/* Set the first three, and zero the rest. */
struct count_report {
	struct count_style style;
	const struct target_request *target;
	const struct notifier *notifier;

	unsigned runs;
	ARRAY(struct count_line) lines;
	ARRAY(const struct count_line *) shown; /* room for all lines */
	struct arena texts;
	struct spread elapsed, user, system;
	uint64_t printed_until_ns; /* the end of the last interval */
};

/* For SCOPED(count_report). */
void drop_count_report(struct count_report *report);

/* Adds a run or an interval. */
MUST_CHECK bool count_report_add(struct count_report *report, const struct counter_value *values,
				 size_t count, struct count_times times, struct error *err);

/* The means of the runs. */
void count_report_print(struct count_report *report, struct buffer *out);

/* Prints the one interval that was added, and forgets it. */
void count_report_print_interval(struct count_report *report, struct buffer *out);
