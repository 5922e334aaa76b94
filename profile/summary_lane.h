/* summary_lane: one worker's part of a summary. Its rows count in that worker's stack table. */
#pragma once

#include "profile/first_loads.h"
#include "profile/profile.h"
#include "profile/row_table.h"

enum {
	SHORTEST_SLICE_NS = 125000,
	LANE_THREAD_SLOTS = 256,
};

/* Zeroed is empty. A row's event is an event_slot(). */
struct summary_lane {
	struct row_table rows;
	struct event_tallies tallies;
	struct first_loads first_loads; /* only if the summary keeps addresses */
	unsigned doublings;		/* of SHORTEST_SLICE_NS */

	struct intern threads; /* each a summary_thread, with the resolver's pointer for its comm */
	struct lane_thread {
		struct summary_thread thread;
		uint32_t number;
	} recent_threads[LANE_THREAD_SLOTS];
};

void summary_lane_free(struct summary_lane *lane);

MUST_CHECK bool summary_lane_add(struct summary_lane *lane, struct summary_detail detail,
				 const struct sample_group *group, struct error *err);

static inline struct summary_thread summary_lane_thread(const struct summary_lane *lane,
							uint32_t number)
{
	struct summary_thread thread;
	memcpy(&thread, lane->threads.entries.items[number].data, sizeof thread);
	return thread;
}

/* NULL when memory runs out. */
struct event_tally *event_tallies_at(struct event_tallies *tallies, uint32_t event);

/* All but the cuts. */
void event_tally_add_counts(struct event_tally *total, const struct event_tally *tally);
