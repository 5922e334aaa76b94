/*
 * summary_sink: adds up the samples of one recording into a profile.
 *
 * Each worker fills a lane of its own, in any order. At the end the lanes are joined, and each
 * location is named once.
 */
#pragma once

#include "base/parallel.h"
#include "profile/summary_lane.h"

/* Zeroed, apart from the first three fields, to start with. It borrows those. */
struct summary_sink {
	const struct recording *recording;
	struct profile *profile; /* its census is complete by the time the sink finishes */
	struct summary_detail detail;
	struct summary_lane *lanes[MOST_JOBS];
};

struct sink summary_sink_of(struct summary_sink *sink);

/* Also for SCOPED(summary_sink). */
void drop_summary_sink(struct summary_sink *sink);
