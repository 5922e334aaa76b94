/* report: the job that tells where the weight of recordings is. */
#pragma once

#include "convert/report.h"
#include "jobs/input.h"

MUST_CHECK bool report_write(const struct input_options *input,
			     const struct report_options *options, struct buffer *out,
			     struct error *err);
