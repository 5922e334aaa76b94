/*
 * html_filters: tells the page what was left out before it was made.
 *
 * "filters" has the flags that chose samples, and "reshapings" those that changed stacks. "window"
 * has each end of --time that was given: nanoseconds since the first sample, or null if it is on
 * the recording's clock.
 */
#pragma once

#include "base/buffer.h"
#include "profile/filter.h"
#include "profile/shaper.h"

void html_put_filters(struct buffer *json, const struct sample_filter *filter,
		      const struct shape_options *shape);
