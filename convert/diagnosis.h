/* diagnosis: what a recording lacks, and what to do about it. The recorder gives the same advice.
 */
#pragma once

#include "profile/quality.h"

struct share {
	char text[32];
};

/* A percentage. Only nothing at all is "0.0%". */
struct share share_of(uint64_t part, uint64_t whole);

/* Tells of each problem, with its name. `quality` is NULL where no sample is converted. */
MUST_CHECK bool diagnose(const struct census *census, const struct quality *quality,
			 const struct notifier *notifier, struct error *err);

/* What only the recorder knows of a loss. Zeroed is for a file. */
struct loss_details {
	bool may_be_more;
	const char *remedy; /* one that fits the options that it was given */
};

/* The parts of that which the recorder and a view of the records need. */
void diagnose_loss(const struct loss *loss, uint64_t samples, struct loss_details details,
		   const struct notifier *notifier);
void diagnose_live_cuts(uint64_t cut, uint64_t samples, enum cut commonest,
			const struct notifier *notifier);
