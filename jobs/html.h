/* html: the job that turns recordings into an interactive flame graph. */
#pragma once

#include "base/output.h"
#include "jobs/input.h"

/* Zero is the default for each. */
struct html_options {
	const char *title;
	const char *base; /* a recording to compare with */
	bool normalize;
	bool source; /* put the text of sampled lines into the page */
};

/* The notices of the conversion go to the notifier, and into the page too. */
MUST_CHECK bool convert_to_html(const struct input_options *input,
				const struct html_options *options, struct output *out,
				struct error *err);
