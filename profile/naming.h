/* naming: gives the locations of a summary their modules and functions, each once. */
#pragma once

#include "profile/summary_index.h"
#include "symbols/module_set.h"

#include <pthread.h>

/* Zeroed, apart from the first two fields, to start with. */
struct naming {
	struct summary_index *index;
	struct module_set *modules;
	size_t named;		       /* locations so far */
	ARRAY(struct module *) origin; /* of each named location; NULL where nothing was mapped */

	size_t scanned; /* locations that naming_load_ahead() has seen, or SIZE_MAX once it has
			   acted */
	bool is_loading, load_failed;
	struct error load_error;
	pthread_t loader;
	struct module *loaded_module;
	uint64_t loaded_offset;

	struct map summary_modules; /* by index in the set */
	struct map kept_text;	    /* from a module's pointer to the summary's number */
};

void naming_free(struct naming *naming);

/*
 * Once there is a location in the kernel, starts to load its symbols on a thread: the kernel takes
 * as long to list them as a large recording takes to read.
 */
void naming_load_ahead(struct naming *naming);
void naming_wait(struct naming *naming);

/* Names the locations added since the last call. Modules load side by side, on `jobs` threads. */
MUST_CHECK bool naming_catch_up(struct naming *naming, unsigned jobs, struct error *err);
