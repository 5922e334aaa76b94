#include "profile/kernel_preload.h"

#include <stdlib.h>

static bool load(struct task *task, unsigned worker, struct error *err)
{
	(void)worker;
	const struct kernel_preload *preload = (struct kernel_preload *)task;
	struct source_frames frames = { 0 };
	bool ok = module_symbolize(preload->module, preload->offset, &frames, err);
	free(frames.items);
	return ok;
}

/* The build id decides which symbols are right, so they are not loaded while it may yet come. */
static bool has_settled_build_id(struct module *module, const struct recording *recording)
{
	/* perf does not look for build ids in what it has compressed. */
	if (recording->features[FEATURE_COMPRESSED].data)
		return true;
	for (size_t i = 0; i < recording->build_ids.count; i++)
		if (recording->build_ids.items[i].mode == MODE_KERNEL)
			return true;
	return module_build_id(module).size;
}

void kernel_preload_notice(struct kernel_preload *preload, const struct raw_record *sample,
			   const struct recording *recording, const struct history *history,
			   struct moment now)
{
	/* The kernel may be mapped later or never, so try ever less often. */
	uint64_t seen = preload->kernel_samples++;
	if (preload->module || seen & (seen - 1))
		return;
	struct record record;
	struct error ignored; /* without a preload, naming loads the symbols */
	if (!record_decode(sample, recording->big_endian, &record, &ignored))
		return;
	struct address_space kernel = history_look_up(history, -1, -1, now).kernel;
	preload->module = address_space_locate(&kernel, record.sample.ip, &preload->offset);
	preload->task.run = load;
	if (preload->module && has_settled_build_id(preload->module, recording) &&
	    (preload->queue = work_queue_new(2, &ignored)))
		work_queue_add(preload->queue, &preload->task);
}

void kernel_preload_free(struct kernel_preload *preload)
{
	work_queue_free(preload->queue);
	preload->queue = NULL;
}

bool kernel_preload_wait(struct kernel_preload *preload, struct error *err)
{
	if (!preload->queue)
		return true;
	bool ok = work_queue_take(preload->queue)->ok;
	if (!ok)
		*err = preload->task.error;
	kernel_preload_free(preload);
	return ok;
}
