/* survey: what an input says of its run and its times, from as little of it as will tell. */
#pragma once

#include "jobs/input.h"

struct surveyed_file {
	const char *const *path; /* among the input's */
	int copy;		 /* of a stream, which can be read only once; else -1 */
	struct run_part run;
	struct clock_data clock;
	bool is_damaged; /* as far as it was read */
	bool is_pipe_layout;

	/* On the samples' clock, and 0 without samples. Known in a run, and under --since. */
	uint64_t first, last;
	/* No sample, nor any part of a wait, lies outside these. */
	uint64_t earliest, latest;
	bool has_waits, has_untimed_samples;
};

/* `file` has its path, and no copy. Close the copy also after a failure. */
MUST_CHECK bool survey_file(const struct input_options *input, struct surveyed_file *file,
			    struct error *err);
