/* annotate: one function's source or instructions, with their weights. */
#pragma once

#include "convert/annotation_view.h"
#include "jobs/input.h"

struct annotate_options {
	const char *function; /* as typed; NULL for the one with the most self weight */
	bool shows_instructions, as_json;
	struct annotation_layout layout;
};

MUST_CHECK bool annotate(const struct input_options *input, const struct annotate_options *options,
			 struct buffer *out, struct error *err);
