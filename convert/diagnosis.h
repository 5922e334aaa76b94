/* diagnosis: what a recording lacks, and what to do about it, for converters and the recorder. */
#pragma once

#include "convert/amount.h"
#include "profile/quality.h"

enum diagnosis_depth {
	DIAGNOSE_WHAT_MATTERS, /* leaves out what is too small to change a conclusion */
	DIAGNOSE_ALL,
};

/* Tells of each problem, the largest first. `quality` is NULL where no sample is converted. */
MUST_CHECK bool diagnose(const struct recording *recording, const struct census *census,
			 const struct quality *quality, enum diagnosis_depth depth,
			 const struct notifier *notifier, struct error *err);

/* What only the recorder knows of a loss. Zeroed is for a file. */
struct loss_details {
	bool may_be_more;
	const char *remedy; /* one that fits the options that it was given */
};

/* The parts of that which the recorder and a view of the records need. */
void diagnose_loss(const struct loss *loss, uint64_t samples, struct loss_details details,
		   const struct notifier *notifier);

/* The recorder tells only of cuts that matter. */
bool live_cuts_are_noteworthy(uint64_t cut, uint64_t samples);
void diagnose_live_cuts(uint64_t cut, uint64_t samples, const struct cut_report *report,
			const struct notifier *notifier);
