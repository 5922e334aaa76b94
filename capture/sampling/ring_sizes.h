/* ring_sizes: how large a session's rings are, and the parts of the attrs that follow from that. */
#pragma once

#include "capture/sampling/event_plan.h"

/* In bytes, for each CPU. */
struct ring_sizes {
	size_t of[RING_KINDS];
	size_t wanted_for_samples; /* before any shrinking */
};

struct ring_sizes ring_sizes_choose(const struct session_options *options,
				    const struct event_plan *plan, size_t cpu_count);

/* Takes one step down, to fit the limit on locked memory. False if they are as small as can be. */
bool ring_sizes_shrink(struct ring_sizes *sizes);

static inline bool ring_sizes_were_shrunk(const struct ring_sizes *sizes)
{
	return sizes->of[RING_SAMPLES] < sizes->wanted_for_samples;
}

/* Sets each event's wakeup watermark, and the size of its copy of the stack. */
MUST_CHECK bool ring_sizes_fit_attrs(const struct ring_sizes *sizes,
				     const struct session_options *options, struct event_plan *plan,
				     struct error *err);
