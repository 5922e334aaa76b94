/* hotplug: keeps a session's events open on CPUs that come online, or go offline and return. */
#pragma once

#include "capture/cpu_watch.h"
#include "capture/sampling/attach.h"
#include "capture/sampling/wakeups.h"

/* Zeroed can be freed. */
struct hotplug {
	struct attacher *attacher;
	struct cpu_watch watch;
	struct cpu_set given_up; /* their events could not be opened, and the user has been told */
	uint64_t next_check_ns;
	bool needs_repair;
};

/* Call it before attach_all(), so that no CPU can leave and return unseen in between. */
MUST_CHECK bool hotplug_start(struct hotplug *hotplug, struct attacher *attacher,
			      struct error *err);
void hotplug_free(struct hotplug *hotplug);

/* Before a pass: if a check is due, looks for CPUs that came or went, and sets `needs_repair`. */
MUST_CHECK bool hotplug_check(struct hotplug *hotplug, struct error *err);

/*
 * After that pass, which has emptied their rings: closes the events of CPUs that went offline, and
 * opens those that online CPUs lack. Sets `added` if it opened any.
 */
MUST_CHECK bool hotplug_repair(struct hotplug *hotplug, struct wakeups *wakeups, bool *added,
			       struct error *err);
