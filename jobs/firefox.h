/* firefox: the job behind to-firefox. The caller commits `out`. */
#pragma once

#include "base/output.h"
#include "jobs/input.h"

/* Reads the first recording only. */
MUST_CHECK bool convert_to_firefox(const struct input_options *input, bool is_gzipped,
				   struct output *out, struct error *err);
