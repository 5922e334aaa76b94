#include "jobs/record/naming_task.h"

#include "base/hash.h"

#include <stdlib.h>

enum {
	OFFSETS_AT_ONCE = 4096,
};

static uint64_t hash_frames(const struct source_frame *frames, size_t count)
{
	uint64_t hash = 0;
	for (size_t i = 0; i < count; i++) {
		const char *function = frames[i].function, *file = frames[i].file;
		hash = hash_bytes(function, strlen(function), hash + frames[i].line);
		hash = file ? hash_bytes(file, strlen(file), hash) : hash;
	}
	return count ? hash | 1 : 0;
}

/* That the right file has no name for an offset spares a converter the search for that file. */
static bool log_unnamed(struct naming_task *task, struct stored_address *address,
			const struct notice *problem, struct error *err)
{
	address->is_stripped = notice_is(problem, PROBLEM_STRIPPED);
	if (problem->text && !address->is_stripped)
		return true;
	if (!module_function_address(task->module, address->offset, &address->function_address,
				     err))
		return false;
	names_log_add(task->log, module_key(task->module), address);
	return true;
}

static bool log_answer(struct naming_task *task, struct sampled_offset *sampled,
		       const struct source_frame *frames, uint32_t count, bool is_incomplete,
		       const struct notice *problem, struct error *err)
{
	struct code_moment moment = module_unpin(task->module, sampled->offset);
	struct stored_address address = { moment.offset, moment.since, frames, count,
					  is_incomplete };
	if (!count && module_info(task->module)->kind == MODULE_ELF)
		return log_unnamed(task, &address, problem, err);
	/* Without frames, the entry takes back a name that has turned out doubtful. */
	if (notice_is(problem, PROBLEM_UNVERIFIED))
		address.frame_count = 0;
	uint64_t hash = hash_frames(frames, address.frame_count);
	if (hash != sampled->logged)
		names_log_add(task->log, module_key(task->module), &address);
	sampled->logged = hash;
	return true;
}

static bool name_some(struct naming_task *task, struct sampled_offset *sampled, size_t count,
		      struct error *err)
{
	uint64_t offsets[OFFSETS_AT_ONCE] = { 0 };
	uint32_t ends[OFFSETS_AT_ONCE];
	for (size_t i = 0; i < count; i++)
		offsets[i] = sampled[i].offset;
	struct source_frames frames = { 0 };
	bool ok = module_symbolize_all(task->module, offsets, count, 1, &frames, ends, err);
	struct notice problem = module_problem(task->module);
	bool is_incomplete = module_may_lack_inlines(task->module);
	for (uint32_t i = 0, start = 0; ok && i < count; start = ends[i++])
		ok = log_answer(task, &sampled[i], ends[i] > start ? frames.items + start : NULL,
				ends[i] - start, is_incomplete, &problem, err);
	free(frames.items);
	return ok;
}

bool naming_task_run(struct task *generic, unsigned worker, struct error *err)
{
	(void)worker;
	struct naming_task *task = (struct naming_task *)generic;
	const struct sampled_offsets *offsets = &task->offsets;
	if (!module_refresh(task->module, err))
		return false;
	for (size_t at = 0; at < offsets->count && !names_log_is_closed(task->log);) {
		size_t count = MIN(offsets->count - at, OFFSETS_AT_ONCE);
		if (!name_some(task, offsets->items + at, count, err))
			return false;
		at += count;
		*task->done += count;
	}
	return true;
}
