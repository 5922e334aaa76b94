/*
 * sequencer: delivers a recording's records in time order, in bounded memory.
 *
 * A record waits until no earlier one can follow it. The end of a round promises that only for the
 * times that had been seen by the end of the round before. A record that comes after its time has
 * passed, or that has no time, goes before all that still wait.
 *
 * Samples that need no order among themselves skip the sorting. They wait in batches, and a batch
 * is delivered after all the other records that precede its latest sample.
 */
#pragma once

#include "order/spill.h"

enum sequence_source {
	SEQUENCE_FILE,
	SEQUENCE_PARTS, /* several files in a row, so that rounds order nothing */
	SEQUENCE_LIVE,	/* a sample comes after all the side-band that precedes it */
};

struct sequence_taker {
	/* Moments never decrease. That of a late record is later than the record's own time. */
	bool (*take_record)(void *context, const struct timed_record *record, struct error *err);
	/* Takes over the batch, even on failure. Only sequencer_add_unordered() needs it. */
	bool (*take_batch)(void *context, struct batch *samples, struct error *err);
	void *context;
};

struct held_batch {
	struct batch *batch;
	uint64_t earliest, latest; /* times */
	size_t size; /* in memory, with its block if it was the first to borrow that */
};

struct sequencer {
	struct sequence_taker taker;
	enum sequence_source source;

	uint64_t serial;
	uint64_t latest, latest_at_last_round; /* of the times seen */
	uint64_t passed;		       /* all up to this time has been released */
	struct moment now;		       /* of the last record that was delivered */

	struct sorter sorter;
	struct spill *spill; /* NULL until it is needed */
	bool has_rounds, cannot_spill;

	ARRAY(struct held_batch) held;
	size_t held_size;
	struct held_batch filling;
	size_t sorted_since_filling; /* records */
};

/* Borrows `pool`. */
void sequencer_init(struct sequencer *sequencer, struct sequence_taker taker,
		    struct batch_pool *pool, enum sequence_source source);
void sequencer_free(struct sequencer *sequencer);

/*
 * Both take records in the order of the file, and copy those that have to wait. If a sample lies
 * in `block`, which may be NULL, that is borrowed instead.
 */
MUST_CHECK bool sequencer_add(struct sequencer *sequencer, const struct raw_record *raw,
			      struct error *err);
MUST_CHECK bool sequencer_add_unordered(struct sequencer *sequencer,
					const struct raw_record *sample, struct block *block,
					struct error *err);

/*
 * In place of adding a live sample, which need not wait and so needs no copy: delivers what
 * precedes it, and gives its moment.
 */
MUST_CHECK bool sequencer_catch_up(struct sequencer *sequencer, const struct raw_record *sample,
				   struct moment *moment, struct error *err);

/* Delivers all that waits. */
MUST_CHECK bool sequencer_flush(struct sequencer *sequencer, struct error *err);

/* No sample that is yet to be delivered, or caught up with, has an earlier moment. */
struct moment sequencer_horizon(const struct sequencer *sequencer);
