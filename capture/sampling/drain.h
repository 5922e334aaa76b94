/*
 * drain: yields the records of one pass: synthesized ones, then side-band, then samples.
 *
 * A record is given where it lies in its ring. It is copied only if it wraps round the ring's end,
 * or must be changed.
 */
#pragma once

#include "capture/sampling/duplicates.h"
#include "format/loss.h"

struct drain {
	struct ring_set *rings;
	const struct event_list *events;
	bool drops_duplicates;
	struct duplicate_filter duplicates;

	struct buffer synthesized; /* records appended here are the next to be given */
	size_t synthesized_given;  /* bytes */
	size_t rings_done;	   /* in this pass: each CPU's side-band, then each CPU's samples */
	struct buffer unwrapped, patched;
	struct raw_record current;

	struct loss reported_loss; /* by the records given so far */
	uint64_t gap_from;	   /* the time from which side-band is missing, or UINT64_MAX */
};

/* Borrows `rings` and `events`. A zeroed drain can be freed. */
struct drain drain_over(struct ring_set *rings, const struct event_list *events,
			bool drops_duplicates);
void drain_free(struct drain *drain);

void drain_begin_pass(struct drain *drain);

/* The next record, valid until the next call; or NULL when the pass has no more. */
MUST_CHECK bool drain_next(struct drain *drain, const struct raw_record **raw, struct error *err);
