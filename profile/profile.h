/* profile: all that the pipeline and the summary's sink find in one recording. Zeroed is empty. */
#pragma once

#include "base/parallel.h"
#include "profile/census.h"
#include "profile/cut_tally.h"
#include "profile/summary.h"

#include <stdlib.h>

/* The samples of one of the recording's events that passed the filter. */
struct event_tally {
	uint64_t samples, weight;
	uint64_t samples_in_wall, weight_in_wall; /* which are counted under that event instead */
	uint64_t without_chain;			  /* of an event that records no callers */
	struct cut_tally cuts;
	bool has_unmarked_waits;
	bool has_overflowed; /* `weight` */
	uint32_t in_summary; /* where it has samples; the summary joins the events of hybrid PMUs */
};

struct event_tallies {
	ARRAY(struct event_tally); /* by event_slot(); the last ones may be missing */
};

static inline void event_tallies_free(struct event_tallies *tallies)
{
	for (size_t i = 0; i < tallies->count; i++)
		drop_cut_tally(&tallies->items[i].cuts);
	free(tallies->items);
}

struct number_list {
	ARRAY(uint32_t);
};

/* The summary's numbers for those of one worker's stack table, where a sample uses them. */
struct renumbering {
	struct number_list locations, callers;
};

static inline void renumbering_free(struct renumbering *numbers)
{
	free(numbers->locations.items);
	free(numbers->callers.items);
}

/* Why a module's code lacks names, or has doubtful ones. Without `problem.text` it does not. */
struct module_trouble {
	const char *path;
	struct notice problem;
};

struct profile {
	struct census census;
	struct summary summary;
	struct event_tallies tallies;
	struct renumbering renumberings[MOST_JOBS]; /* only if the summary's detail asks */
	ARRAY(struct module *)
	origins; /* of the summary's locations; NULL where nothing was mapped */

	/* In place of `origins`, once files are joined: each location's trouble, or NO_INDEX. */
	struct number_list trouble_numbers;
	ARRAY(struct module_trouble) troubles;
};

/* Also for SCOPED(profile). */
static inline void drop_profile(struct profile *profile)
{
	census_free(&profile->census);
	summary_free(&profile->summary);
	event_tallies_free(&profile->tallies);
	free(profile->origins.items);
	free(profile->trouble_numbers.items);
	free(profile->troubles.items);
	for (size_t i = 0; i < COUNT_OF(profile->renumberings); i++)
		renumbering_free(&profile->renumberings[i]);
}
