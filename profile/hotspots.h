/* hotspots: the functions and the processes of a summary, by how much they weigh. */
#pragma once

#include "profile/ranking.h"
#include "profile/thread_shares.h"

struct hot_process {
	int32_t pid;
	const char *comm; /* that of its busiest threads */
	uint64_t samples; /* of all events */
	uint64_t busiest_thread_samples;
};

/* Zeroed to start with. It borrows text from the summary. */
struct hotspots {
	struct ranking functions;	     /* of the first event, by their own weight */
	ARRAY(struct hot_process) processes; /* by their samples */
	struct thread_shares threads;
};

void hotspots_free(struct hotspots *hotspots);

/* Finds every process and thread, and up to `most_functions` functions. Tids are kept apart. */
MUST_CHECK bool hotspots_find(const struct summary *summary, size_t most_functions,
			      struct hotspots *hotspots, struct error *err);
