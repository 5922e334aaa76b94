/* hotspots: the functions and the processes of a summary, by how much they weigh. */
#pragma once

#include "profile/thread_shares.h"

struct hot_function {
	const char *name;
	uint64_t self;	/* the weight of the samples that were in it */
	uint64_t total; /* and of those in what it called, each once */
	uint32_t label;
	uint64_t waiting; /* of `self`: the waits that it asked for */
	uint64_t unknown; /* of `self`: neither that nor running */
};

struct hot_process {
	int32_t pid;
	const char *comm; /* that of its busiest threads */
	uint64_t samples; /* of all events */
	uint64_t busiest_thread_samples;
};

/* Zeroed to start with. It borrows text from the summary. */
struct hotspots {
	ARRAY(struct hot_function) functions; /* of the first event, by their own weight */
	ARRAY(struct hot_process) processes;  /* by their samples */
	struct thread_shares threads;
	struct call_tree tree;
};

void hotspots_free(struct hotspots *hotspots);

/* Finds every process and thread, and up to `most_functions` functions. Tids are kept apart. */
MUST_CHECK bool hotspots_find(const struct summary *summary, size_t most_functions,
			      struct hotspots *hotspots, struct error *err);
