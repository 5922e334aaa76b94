/*
 * cpu_watch: notices CPUs that have gone offline, even if they are back already.
 *
 * When a CPU goes offline, the kernel detaches its CPU-wide events for good and reports nothing.
 * The list of online CPUs would miss a quick return. So each watched CPU gets a sentinel: a dummy
 * event that is always enabled, and whose time enabled stops growing once it is detached.
 */
#pragma once

#include "capture/events/event_open.h"

enum {
	/* The kernel's clock may be coarse, so a sentinel must stand still for this long. */
	CPU_WATCH_DOUBT_MS = 20,
};

struct cpu_sentinel;

/* Zeroed watches nothing. */
struct cpu_watch {
	const struct capture_system *system;
	ARRAY(struct cpu_sentinel) sentinels;
	struct cpu_set lost; /* went offline, and are no longer watched */
};

void cpu_watch_free(struct cpu_watch *watch);

/* Watches `cpu`, unless it is watched already. A CPU that is offline goes straight to `lost`. */
MUST_CHECK bool cpu_watch_add(struct cpu_watch *watch, struct event_opener *opener, int cpu,
			      struct error *err);

/* Adds to `lost`, without blocking. If it sets `in_doubt`, call again in CPU_WATCH_DOUBT_MS. */
MUST_CHECK bool cpu_watch_check(struct cpu_watch *watch, bool *in_doubt, struct error *err);
