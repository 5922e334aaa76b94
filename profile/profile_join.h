/*
 * profile_join: adds up the profiles of one run's files, so that they can be judged and shown as
 * that of one recording. The files must list the same events. The result borrows no modules.
 */
#pragma once

#include "profile/profile.h"
#include "profile/summary_builder.h"

/* Zeroed to start with, as is its profile. */
struct profile_join {
	struct profile *profile;
	struct summary_builder builder;
	struct renumbering latest; /* from the summary of the part that was added last */
};

void profile_join_free(struct profile_join *join);

/* It may rename the events of `part`. */
MUST_CHECK bool profile_join_add(struct profile_join *join, struct profile *part,
				 struct error *err);

/* Lists the events as one recording would. `keeps_first` is for a summary_detail's `first`. */
MUST_CHECK bool profile_join_finish(struct profile_join *join, bool keeps_first, struct error *err);
