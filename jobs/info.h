/* info: what a recording holds and how good it is. The caller commits `out`. */
#pragma once

#include "base/output.h"
#include "jobs/input.h"

enum info_form {
	INFO_TEXT,
	INFO_TEXT_IN_FULL, /* with the records and features, and no line or list shortened */
	INFO_JSON,
};

/* Of the first input. */
MUST_CHECK bool info_write(const struct input_options *input, enum info_form form,
			   struct output *out, struct error *err);
