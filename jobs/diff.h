/* diff: reads the runs of two sides, compares them, and writes the comparison. */
#pragma once

#include "convert/diff.h"
#include "jobs/input.h"

enum diff_form {
	DIFF_TEXT,
	DIFF_MARKDOWN,
	DIFF_JSON,
};

struct diff_options {
	const char *const *bases; /* one at least; the input's paths are the new side */
	size_t base_count;
	bool is_base_before_file; /* on the command line, as when a shell expands a pattern */
	struct diff_gate gate;
	size_t limit; /* of rows; 0 is all */
	enum diff_form form;
	struct text_style style;
};

/*
 * A gate that fails is no error: it sets `has_regressed`. Runs that can't be compared are
 * STATUS_UNSUPPORTED.
 */
MUST_CHECK bool diff_write(const struct input_options *input, const struct diff_options *options,
			   struct buffer *out, bool *has_regressed, struct error *err);
