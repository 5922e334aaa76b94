/* naming: gives the locations of a summary their modules and functions, each once. */
#pragma once

#include "profile/summary_index.h"
#include "symbols/module_set.h"

/* Zeroed, apart from the first two fields, to start with. */
struct naming {
	struct summary_index *index;
	struct module_set *modules;
	size_t named;		       /* locations so far */
	ARRAY(struct module *) origin; /* of each named location; NULL where nothing was mapped */

	struct map summary_modules; /* by index in the set */
	struct map kept_text;	    /* from a module's pointer to the summary's number */
};

void naming_free(struct naming *naming);

/* Names the locations added since the last call. Modules load side by side, on `jobs` threads. */
MUST_CHECK bool naming_catch_up(struct naming *naming, unsigned jobs, struct error *err);
