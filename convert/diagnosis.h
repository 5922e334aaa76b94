/* diagnosis: what a finished pass found lacking, each with what to do about it. */
#pragma once

#include "jobs/pass.h"

struct share {
	char text[32];
};

/* A percentage. Only nothing at all is "0.0%". */
struct share share_of(uint64_t part, uint64_t whole);

MUST_CHECK bool diagnose(const struct pass *pass, struct notifier sink, struct error *err);

/* Tells the input's notifier, naming the recording if it is one of several. */
MUST_CHECK bool diagnose_aloud(const struct pass *pass, struct error *err);

/* Only what concerns a view of the records themselves. */
void diagnose_loss_aloud(const struct loss *loss, uint64_t samples,
			 const struct notifier *notifier);
