/* comparison: each function's self weight in two sets of runs, and what to make of its change. */
#pragma once

#include "profile/runs.h"

/* Why a significant change may only be weight that moved between rows. */
enum doubt {
	DOUBT_NONE,
	DOUBT_CALLEES,	/* together with what it calls, it changed far less */
	DOUBT_ONE_SIDE, /* one side lacks it, and another row changed the other way */
	DOUBT_INLINED,	/* the same, and the side that has it has it as inlined code */
	DOUBTS,
};

struct compared {
	const char *name; /* valid UTF-8 without control characters */
	const struct change *change;
	double totals[SIDES]; /* the mean weight with all that it calls */
	enum doubt doubt;
};

/* Zeroed is empty. */
struct comparison {
	struct change total;
	ARRAY(struct compared) rows; /* the largest change first; none without self weight */
	ARRAY(struct change) changes;
	struct intern names;
};

/* Also for SCOPED(comparison). */
void drop_comparison(struct comparison *comparison);

/*
 * The runs have passed run_check(), their names are matched, and each side has one at least.
 * Fails with STATUS_UNSUPPORTED if too much is unnamed, or shaping has emptied a side.
 */
MUST_CHECK bool comparison_make(struct comparison *comparison, const struct runs *runs,
				struct error *err);

/* Whether one of the sides has it in no stack. */
static inline bool compared_is_on_one_side(const struct compared *row)
{
	return !row->totals[SIDE_BASE] || !row->totals[SIDE_NEW];
}
