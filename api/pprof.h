/* pprof: the job that turns recordings into a pprof profile. */
#pragma once

#include "api/input.h"
#include "base/output.h"

MUST_CHECK bool convert_to_pprof(const struct input_options *input, struct output *out,
				 struct error *err);
