/* convert: the jobs behind to-folded and to-json. The caller commits `out`. */
#pragma once

#include "convert/folded.h"
#include "jobs/input.h"

/* `base` names a recording to compare with, or is NULL. The labels come from `input`. */
MUST_CHECK bool convert_to_folded(const struct input_options *input, struct folded_options options,
				  const char *base, struct output *out, struct error *err);

/* Several recordings follow one another. */
MUST_CHECK bool convert_to_json(const struct input_options *input, bool lines, struct output *out,
				struct error *err);

/* Every record in file order, without symbols. */
MUST_CHECK bool convert_to_records(const struct input_options *input, struct output *out,
				   struct error *err);
