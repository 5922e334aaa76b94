/* parallel: spreads independent tasks over threads. */
#pragma once

#include "base/error.h"

enum {
	MOST_JOBS = 64,
};

/* How many CPUs this process may run on. */
unsigned parallel_available(void);

/* `jobs`, or fewer under a limit on address space: each thread reserves far more than it uses. */
unsigned parallel_affordable(unsigned jobs);

/*
 * Calls `body` for each index below `count` on up to `jobs` threads, the caller's among them.
 * Calls start in order and none starts after a failure. The error is that of the lowest index,
 * so it does not depend on timing. Threads that can't be started are done without.
 */
MUST_CHECK bool parallel_for(unsigned jobs, size_t count,
			     bool (*body)(void *context, size_t index, struct error *err),
			     void *context, struct error *err);
