/* pprof: the job that turns recordings into a pprof profile. */
#pragma once

#include "base/output.h"
#include "jobs/input.h"

MUST_CHECK bool convert_to_pprof(const struct input_options *input, bool plain_types,
				 struct output *out, struct error *err);
