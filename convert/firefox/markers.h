/* markers: waits as intervals; tracepoints, forks, execs and renames as instants. */
#pragma once

#include "convert/firefox/track_writer.h"
#include "convert/tracepoint.h"

/* Zeroed to start with. */
struct firefox_markers {
	const struct event_list *events;
	struct tracepoints *tracepoints;
	uint32_t wait_names[TIME_KINDS], life_names[LIFE_EVENT_KINDS]; /* strings */
	uint32_t *event_names;					       /* by event_slot() */
	struct buffer schemas;					       /* as a JSON array */
};

/*
 * Adds their names to `tables`, and warns of fields that can't be named. Borrows `recording` and
 * `notifier`. Drop `markers` also after a failure.
 */
MUST_CHECK bool firefox_markers_init(struct firefox_markers *markers,
				     const struct timeline *timeline,
				     const struct recording *recording,
				     const struct notifier *notifier, struct firefox_tables *tables,
				     struct error *err);

/* Also for SCOPED(firefox_markers). */
void drop_firefox_markers(struct firefox_markers *markers);

MUST_CHECK bool firefox_put_markers(struct firefox_markers *markers,
				    const struct track_writer *writer, struct error *err);
