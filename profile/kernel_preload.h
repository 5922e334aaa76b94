/*
 * kernel_preload: loads the kernel's symbols on a thread of its own, once a sample shows that they
 * will be needed. The kernel takes as long to list them as a large recording takes to read.
 */
#pragma once

#include "base/work_queue.h"
#include "order/moment.h"
#include "profile/history.h"

/* Zeroed has not started. It must not move once it has. */
struct kernel_preload {
	struct task task;
	struct work_queue *queue;
	struct module *module;
	uint64_t offset;
	uint64_t kernel_samples;
};

/* Shows it a sample that was taken in the kernel. `now` is as far as the history has come. */
void kernel_preload_notice(struct kernel_preload *preload, const struct raw_record *sample,
			   const struct recording *recording, const struct history *history,
			   struct moment now);

void kernel_preload_free(struct kernel_preload *preload);

MUST_CHECK bool kernel_preload_wait(struct kernel_preload *preload, struct error *err);
