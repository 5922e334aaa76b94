/* count: the job behind `stat`: counts events around a command, or for a time, and reports them. */
#pragma once

#include "base/output.h"
#include "capture/child.h"
#include "convert/count_report.h"

struct count_job {
	const char *events; /* NULL for the default ones */
	bool detailed;	    /* adds cache events */
	struct target_request target;
	bool per_cpu;
	unsigned runs;	      /* more than 1 needs a command, and no interval */
	uint64_t interval_ns; /* 0 reports once, at the end */
	struct count_style style;

	const struct capture_system *system;
	const struct notifier *notifier;
	const struct child_origin *origin;
	int stop_fd; /* readable when asked to end; or -1 */
	/* Takes one request from it, and returns the signal to pass on to the command, or 0. */
	int (*take_stop)(int stop_fd);

	/* Results: */
	int command_status; /* of the first run that failed */
	bool command_never_ran;
};

MUST_CHECK bool count_events(struct count_job *job, struct output *out, struct error *err);
