/* descendants: finds in /proc the processes that descend from others. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "capture/system.h"

/* Zeroed is empty; release it with free(processes.items). */
struct process_list {
	ARRAY(pid_t);
};

/*
 * Appends the running descendants of `processes` that are not yet among them, parents first. This
 * process is left out, with all that it started.
 */
MUST_CHECK bool descendants_append(struct process_list *processes,
				   const struct capture_system *system, struct error *err);

/* Of a number in /proc. A task whose status can't be read is taken to run, unless it is gone. */
bool task_runs(const struct capture_system *system, pid_t entry, bool whole_process);
