/* conversion: feeds one recording from its reader to the pipeline, and tells what it lacks. */
#pragma once

#include "jobs/input.h"
#include "profile/quality.h"
#include "profile/sink.h"

/* `sink` is one more beside the summary's, or NULL. `profile` starts zeroed, and borrows modules.
 */
MUST_CHECK bool conversion_run(const struct opened_input *opened, struct summary_detail detail,
			       const struct sink *sink, struct profile *profile, struct error *err);

/* Recordings of one program have the same flaws, so the first can speak for the others. */
struct flaw_limit {
	unsigned told[5]; /* for each kind */
	size_t untold;
};

/* Counts the notice. False if it is of such a flaw, and `most` have told of that already. */
bool flaw_limit_allows(struct flaw_limit *limit, const struct notice *notice, unsigned most);

#define NO_EVENT (ALL_EVENTS - 1)

/*
 * Tells the input's notifier, naming the recording if it is one of several. `event` is the one of
 * the summary that is converted, ALL_EVENTS or NO_EVENT.
 */
MUST_CHECK bool conversion_diagnose(const struct opened_input *opened,
				    const struct profile *profile, uint32_t event,
				    struct error *err);
