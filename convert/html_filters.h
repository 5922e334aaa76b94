/* html_filters: tells the page what was left out before it was made. */
#pragma once

#include "base/buffer.h"
#include "profile/filter.h"
#include "profile/shaper.h"

/* "filters" has the flags that chose samples, and "reshapings" those that changed stacks. */
void html_put_filters(struct buffer *json, const struct sample_filter *filter,
		      const struct shape_options *shape);

/*
 * "window" has each end of --time that was given, in nanoseconds since the first sample. An end on
 * the recording's clock is null if `first_time` is 0. Under --since or --until it is empty, since
 * the axis has no more than the window.
 */
void html_put_window(struct buffer *json, const struct sample_filter *filter, uint64_t first_time);
