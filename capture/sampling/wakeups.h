/*
 * wakeups: the descriptors that an event loop polls to learn that a ring needs draining.
 * Each ring of samples has its own. Those of side-band share one epoll descriptor.
 */
#pragma once

#include "capture/sampling/ring_set.h"
#include "capture/sampling/session.h"

#include <poll.h>

struct wakeups {
	int side_band_epoll;
	ARRAY(struct session_descriptor) offered;
	ARRAY(struct pollfd) polled; /* one for each ring, by CPU and then by kind */
};

/* Call wakeups_close() even on failure. */
MUST_CHECK bool wakeups_open(struct wakeups *wakeups, struct error *err);
void wakeups_close(struct wakeups *wakeups);

/* Lists the descriptors anew, after instances were opened or closed. */
MUST_CHECK bool wakeups_refresh(struct wakeups *wakeups, const struct ring_set *rings,
				struct error *err);

/* Call it before closing a CPU's instances. */
void wakeups_forget_cpu(struct wakeups *wakeups, const struct cpu_rings *cpu);

/*
 * An instance whose threads have all ended reports POLLHUP for ever. This replaces each such one
 * with the next writer of its ring, since any writer's descriptor wakes for the whole ring.
 */
MUST_CHECK bool wakeups_skip_hangups(struct wakeups *wakeups, struct ring_set *rings,
				     struct error *err);
