/* cut: why a stack lacks its outermost callers. */
#pragma once

#include "base/macros.h"

enum cut {
	CUT_NONE,
	CUT_DEPTH_LIMIT,
	CUT_END_OF_COPY,
	CUT_END_OF_LARGEST_COPY,
	CUT_NO_COPY,
	CUT_NO_RULE,
	CUT_LOST,
	CUT_ARCHITECTURE,
	CUT_BRANCH_RECORDS,
	CUT_DEFERRED,
	CUT_WHEN_RECORDED,
	CUT_UNKNOWN,
	CUT_KINDS,
};

/* Of counts by cause. CUT_NONE only if all others are 0. */
static inline enum cut cut_commonest(const uint64_t counts[static CUT_KINDS])
{
	enum cut commonest = CUT_NONE;
	for (enum cut cut = CUT_NONE + 1; cut < CUT_KINDS; cut++)
		if (counts[cut] > (commonest ? counts[commonest] : 0))
			commonest = cut;
	return commonest;
}
