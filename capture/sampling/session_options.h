/* session_options: what a session is asked to sample, and how. */
#pragma once

#include "capture/sampling/sampling.h"
#include "capture/target.h"

/* Zero is the default for each. All that it points to is borrowed until the session closes. */
struct session_options {
	const struct capture_system *system;
	const struct notifier *notifier;

	struct target_request target; /* its duration is for the caller to keep */
	pid_t command_pid;	      /* that of target.command, which waits before its exec */
	bool own_thread;	      /* instead of a target: the calling thread alone */

	const char *const *events; /* lists, as for -e */
	size_t event_count;
	struct sampling sampling;

	size_t ring_size;      /* bytes; rounded up to a power of two, then fitted to the limits */
	uint32_t wakeup_bytes; /* of samples in a ring before it wakes; 0 for a quarter or half */
	bool batch_side_band;  /* wake when a quarter of its ring is full, not for each record */
	bool stays_on;	       /* for many files: larger rings, and no closing totals of loss */
	bool may_substitute;   /* cpu-clock for a plain `cycles`; the highest rate for a higher */
	bool may_raise_limits; /* the soft ones on descriptors and locked memory */
};
