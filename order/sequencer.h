/* sequencer: delivers a recording's records in time order, in bounded memory. */
#pragma once

#include "order/spill.h"

/* Zeroed, apart from the first three fields, to start with. */
struct sequencer {
	bool (*deliver)(void *context, const struct raw_record *raw, struct error *err);
	void *context;
	bool ignore_rounds;

	struct order *order;
	struct spill *spill;
	bool seen_round, cannot_spill;
};

void sequencer_free(struct sequencer *sequencer);

/* Takes over a batch of records in file order, even on failure. */
MUST_CHECK bool sequencer_add(struct sequencer *sequencer, struct batch *batch, struct error *err);

/* Delivers all that still waits. */
MUST_CHECK bool sequencer_flush(struct sequencer *sequencer, struct error *err);
