/* groups: reads the files of a plan, and hands over each group of them as one profile. */
#pragma once

#include "jobs/reading_plan.h"
#include "profile/profile.h"
#include "profile/sink.h"

struct group {
	struct input_options input; /* for conversion_diagnose(), with the group's bounds of time */
	struct opened_input opened; /* of a run, one of its files without its modules */
	struct profile profile;
	const struct planned_file *files;
	size_t file_count;
};

/* All callbacks run on the caller's thread, and all but `take` may be NULL. */
struct group_reader {
	struct summary_detail detail;
	struct image_cache *images; /* or NULL */

	/* Gives a file one more sink. Files are then read one at a time. */
	struct sink (*begin_file)(void *context, const struct planned_file *file,
				  const struct recording *recording);
	/* Follows it, also after a failure. */
	bool (*end_file)(void *context, struct error *err);
	/* Then: `numbers` leads from the file's summary to the group's, or is NULL if they are one.
	 */
	bool (*take_file)(void *context, const struct profile *profile,
			  const struct renumbering *numbers, struct error *err);

	/* It may take what it likes from the profile. */
	bool (*take)(void *context, struct group *group, struct error *err);
	void *context;
};

MUST_CHECK bool groups_read(const struct reading_plan *plan, const struct group_reader *reader,
			    struct error *err);
