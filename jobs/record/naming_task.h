/* naming_task: names the sampled offsets of one module, and logs what can be trusted. */
#pragma once

#include "base/work_queue.h"
#include "jobs/record/names_log.h"
#include "symbols/module.h"

/* An offset, and a hash of the frames that were logged for it; 0 if none were. */
struct sampled_offset {
	uint64_t offset, logged;
};

struct sampled_offsets {
	ARRAY(struct sampled_offset);
};

/* An answer is logged only if it differs from the last. Free `offsets.items` afterwards. */
struct naming_task {
	struct task task;
	struct names_log *log;
	struct module *module;
	struct sampled_offsets offsets;
	_Atomic uint64_t *done; /* counts offsets, for progress */
};

bool naming_task_run(struct task *task, unsigned worker, struct error *err);
