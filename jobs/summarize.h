/* summarize: reads recordings, side by side, into one summary, and warns of what it lacks. */
#pragma once

#include "jobs/input.h"
#include "profile/runs.h"

/* `summary` starts zeroed; free it also after a failure. */
MUST_CHECK bool summarize(const struct input_options *input, struct summary_detail detail,
			  struct summary *summary, struct error *err);

/*
 * The same for the recording `base`, to be compared with the summary of `input`: it is read with
 * the same options, and the event is the same where it has that event.
 */
MUST_CHECK bool summarize_base(const struct input_options *input, const char *base,
			       struct summary_detail detail, const struct summary *compared,
			       struct summary *summary, struct error *err);

/*
 * Fills in `run` from the recording `path`, which is one of several. Its event is that of `model`
 * where it has that, and else its first. `model` is NULL for the first run.
 */
MUST_CHECK bool summarize_run(const struct input_options *input, const char *path,
			      struct image_cache *images, const struct run *model, struct run *run,
			      struct error *err);

/* Shapes the stacks as `input` asks. Summaries that are compared go through one call. */
MUST_CHECK bool summarize_shape(const struct input_options *input, struct summary *const *summaries,
				size_t count, struct error *err);

/* Tells that the first of `events` is converted, if there are others to leave out. */
MUST_CHECK bool summarize_note_choice(const struct notifier *notifier,
				      const struct summary_event *events, size_t count,
				      struct error *err);
