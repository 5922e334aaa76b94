/* attach: opens the events of a plan on the CPUs and threads of a target, into a ring set. */
#pragma once

#include "capture/events/event_open.h"
#include "capture/sampling/ring_set.h"
#include "capture/sampling/ring_sizes.h"

struct attacher {
	const struct session_options *options;
	struct target *target;	 /* gains the threads that start while attaching */
	struct event_plan *plan; /* loses what the kernel refuses */
	struct ring_set *rings;

	struct event_opener opener;
	struct ring_sizes sizes;
	bool may_have_duplicates; /* a thread started while attaching: see duplicates.h */
	bool may_lack_threads;	  /* the last listing had new ones without events */
};

/* It borrows all four, and owns nothing that needs freeing. */
struct attacher attacher_for(const struct session_options *options, struct target *target,
			     struct event_plan *plan, struct ring_set *rings);

/* Opens everything, with rings as large as the limits allow. */
MUST_CHECK bool attach_all(struct attacher *attacher, struct error *err);

/* Opens the events that a CPU lacks, enabled as the others are. Sets `added` if there were any. */
MUST_CHECK bool attach_cpu(struct attacher *attacher, int cpu, bool *added, struct error *err);
