/* pack: the job that bundles a recording with the files that its samples need. */
#pragma once

#include "base/output.h"
#include "jobs/input.h"

struct pack_summary {
	size_t modules; /* that samples touch */
	uint64_t bytes;
};

/* Packs the first of `input`'s recordings, and warns of what it lacks. The caller commits `out`. */
MUST_CHECK bool pack_recording(const struct input_options *input, struct output *out,
			       struct pack_summary *summary, struct error *err);
