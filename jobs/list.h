/* list: the job behind `list`: the events and PMUs that this machine offers. */
#pragma once

#include "base/notice.h"
#include "base/output.h"
#include "capture/system.h"

struct list_job {
	const struct capture_system *system;
	const struct notifier *notifier;
	char *const *filters; /* NULL-terminated: kinds, globs, or parts of names; any may match */
	bool json;
};

MUST_CHECK bool list_machine_events(const struct list_job *job, struct output *out,
				    struct error *err);
