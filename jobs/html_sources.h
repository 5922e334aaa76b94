/* html_sources: reads the source files of a summary's frames, for to-html --source. */
#pragma once

#include "convert/html_source.h"
#include "jobs/input.h"
#include "profile/summary.h"

/* Tells of those that are missing or have changed. `sources` starts zeroed; always drop it. */
MUST_CHECK bool html_sources_read(struct html_sources *sources, const struct input_options *input,
				  const struct summary *summary, struct error *err);
