/* pass: one run of one recording through the reader, time order and the profile. */
#pragma once

#include "jobs/input.h"
#include "profile/census.h"
#include "profile/profile.h"

/* Zeroed to start with, and not to be moved once open. Close it also after a failure. */
struct pass {
	const struct input_options *input;
	struct reader_options reader_options;
	const char *name; /* for messages */
	struct reader *reader;
	const struct recording *recording;
	struct module_set *modules;

	/* Complete after pass_run(). */
	struct profile *profile;
	struct summary summary;
	struct census census;

	struct image_cache *own_images;
};

/*
 * Opens the input with that index. With a NULL `images` the pass makes its own. A caller that
 * needs other reader options sets `reader_options` first.
 */
MUST_CHECK bool pass_open(struct pass *pass, const struct input_options *input, size_t index,
			  struct image_cache *images, struct error *err);

/* `sink` may be zeroed. The modules that samples touch are those of the profile's locations. */
MUST_CHECK bool pass_run(struct pass *pass, struct summary_detail detail, struct sample_sink sink,
			 struct error *err);

/* Fails if the filter names an event that the recording does not have. */
MUST_CHECK bool pass_has_chosen_event(const struct pass *pass, struct error *err);

/* Also for SCOPED(pass). */
void drop_pass(struct pass *pass);
