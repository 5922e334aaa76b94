/* summarize: reads recordings, side by side, into one summary, and warns of what it lacks. */
#pragma once

#include "api/input.h"
#include "profile/summary.h"

struct summary_detail {
	bool pids, tids; /* keep them apart */
	bool time;	 /* cut the rows into at most SUMMARY_MOST_SLICES slices */
	bool one_event;	 /* only the first event with samples, unless the filter names one */
};

enum {
	SUMMARY_MOST_SLICES = 128,
};

/* `summary` starts zeroed; free it also after a failure. */
MUST_CHECK bool summarize(const struct input_options *input, struct summary_detail detail,
			  struct summary *summary, struct error *err);
