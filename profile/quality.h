/* quality: what the stacks of a summary lack, counted in samples. */
#pragma once

#include "profile/naming.h"

/* Modules with the same path and problem count as one. */
struct troubled_module {
	const char *path;
	struct notice problem;
	uint64_t samples; /* with a frame in it that has no name, or a doubtful one */
};

/* It borrows text from the modules. */
struct quality {
	uint64_t samples;
	uint64_t cut;
	uint64_t unnamed;		       /* with any frame that has no name */
	uint64_t unmapped;		       /* with a user frame where nothing was mapped */
	ARRAY(struct troubled_module) modules; /* most samples first */
};

void quality_free(struct quality *quality);

/* Every location must be named. `quality` starts zeroed. */
MUST_CHECK bool quality_assess(const struct naming *naming, struct quality *quality,
			       struct error *err);
