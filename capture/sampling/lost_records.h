/*
 * lost_records: accounts for the records that found their ring full.
 *
 * The kernel tells of them twice: in LOST records, and in a count for each event. `reported` is the
 * sum of the records so far.
 */
#pragma once

#include "capture/sampling/ring_set.h"
#include "capture/sampling/session.h"
#include "format/loss.h"

MUST_CHECK bool lost_records_count(const struct ring_set *rings, const struct loss *reported,
				   struct session_loss *loss, struct error *err);

/*
 * Appends records with the events' final counts. The kernel writes a LOST record only when the next
 * record fits, so the last losses are in no other. With `only_rest`, a LOST record has just those.
 */
MUST_CHECK bool lost_records_synthesize_totals(const struct ring_set *rings,
					       const struct event_list *events,
					       const struct loss *reported, bool only_rest,
					       struct buffer *out, struct error *err);
