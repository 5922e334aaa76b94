/*
 * change: whether a weight differs between two sets of runs by more than their noise.
 * docs/comparing.md states the method.
 */
#pragma once

#include "base/macros.h"

enum side {
	SIDE_BASE,
	SIDE_NEW,
	SIDES,
};

/* One weight over the runs of a side. Zeroed is empty. */
struct series {
	size_t runs;
	double sum;
	double running_mean, squares; /* Welford's, which keeps equal runs exactly equal */
	double weighted_periods;
	double least_period, most_period; /* of the runs in which it has weight */
};

/* `period` is what one sample of it stands for. 1 means that the weight is exact. */
void series_add(struct series *series, double weight, double period);

double series_mean(const struct series *series);

struct change {
	struct series sides[SIDES];

	/* Found by changes_judge(). */
	double before, after; /* means */
	double margin;	      /* the interval reaches this far from the difference, both ways */
	bool is_significant;  /* that interval lacks 0 */
};

/*
 * `parts` add up to `total`, which has at least one run a side. A part counts as 0 in the runs that
 * it lacks. If nothing has changed, the chance that any of them is significant is at most 5%.
 */
void changes_judge(struct change *total, struct change *parts, size_t count);

static inline double change_size(const struct change *change)
{
	return change->after - change->before;
}

/* Whether it grew by more than `share` of the base's total, in billionths of a percent. */
bool change_is_above(const struct change *change, const struct change *total, uint64_t share);

/* The gate's rule. */
static inline bool change_fails(const struct change *change, const struct change *total,
				uint64_t share)
{
	return change->is_significant && change_is_above(change, total, share);
}
