/* timeline_shape: shapes the stacks of a timeline's samples, together with their summary. */
#pragma once

#include "profile/shaper.h"
#include "profile/timeline_sink.h"

/*
 * `samples` have their stacks in the profile's summary, which keeps tids apart. Those that are
 * dropped go, and the others keep their order.
 */
MUST_CHECK bool timeline_shape(struct timeline_samples *samples, struct profile *profile,
			       const struct shape_options *options, const struct notifier *notifier,
			       struct error *err);
