#include "jobs/record/namer.h"

#include "base/scoped.h"
#include "base/text.h"
#include "capture/system.h"
#include "format/limits.h"
#include "jobs/record/naming_task.h"

#define MILLISECOND UINT64_C(1000000)

enum {
	THREADS = 2, /* so that one slow file does not hold up all others */
	WATCH_EVERY_MS = 100,

	/* A stream waits no longer for names, and holds no more. */
	LONGEST_HOLD_MS = 5000,
	MOST_HELD = 16 << 20,

	/* JIT code without a name is tried again, but for at most a twentieth of the time. */
	SOONEST_RETRY_MS = 1000,
	RETRY_SHARE = 20,
	MOST_JIT_OFFSETS = 1 << 23,
};

struct sampled_module {
	struct module *module;
	struct sampled_offsets waiting;
	struct sampled_offsets unnamed, named; /* JIT code, whose names may yet come or change */
	bool has_failed;
};

struct namer {
	struct write_behind *stream;
	const struct notifier *notifier;
	struct names_log log;
	struct work_queue *queue;

	ARRAY(struct sampled_module) modules; /* by index */
	ARRAY(uint32_t) with_waiting, with_jit_code;
	size_t jit_offsets, unnamed_jit_offsets;

	/* The batch. Its array does not move while tasks are out. */
	ARRAY(struct naming_task) tasks;
	size_t taken;
	uint64_t started_ns, next_retry_ns, offset_count;
	_Atomic uint64_t done;
	bool is_retry, is_abandoned;
	size_t held_for_batch; /* bytes of the stream */
};

struct namer *namer_new(struct write_behind *stream, const struct notifier *notifier,
			struct error *err)
{
	struct namer *namer = malloc(sizeof *namer);
	if (!namer) {
		error_set_no_memory(err);
		return NULL;
	}
	*namer = (struct namer){ stream, notifier, NAMES_LOG_INIT };
	if (stream)
		write_behind_hold(stream, true);
	if ((namer->queue = work_queue_new(1 + THREADS, err)))
		return namer;
	namer_free(namer);
	return NULL;
}

void namer_free(struct namer *namer)
{
	if (!namer)
		return;
	names_log_close(&namer->log);
	work_queue_free(namer->queue);
	names_log_free(&namer->log);
	for (size_t i = namer->taken; i < namer->tasks.count; i++)
		free(namer->tasks.items[i].offsets.items);
	for (size_t i = 0; i < namer->modules.count; i++) {
		free(namer->modules.items[i].waiting.items);
		free(namer->modules.items[i].unnamed.items);
		free(namer->modules.items[i].named.items);
	}
	free(namer->tasks.items);
	free(namer->modules.items);
	free(namer->with_waiting.items);
	free(namer->with_jit_code.items);
	free(namer);
}

/* Collecting. These fail only when memory runs out. */

static bool add_waiting(struct namer *namer, uint32_t index, struct sampled_offset offset)
{
	struct sampled_offsets *waiting = &namer->modules.items[index].waiting;
	return (waiting->count || ARRAY_PUSH(&namer->with_waiting, index)) &&
	       ARRAY_PUSH(waiting, offset);
}

static bool add_location(struct namer *namer, const struct location *location)
{
	const struct module_info *info = module_info(location->module);
	/* The record that announces such code has its name. */
	if (info->kind == MODULE_KERNEL && module_kernel_part(location->module) == KERNEL_ANNOUNCED)
		return true;
	while (namer->modules.count <= info->index)
		if (!ARRAY_PUSH(&namer->modules, (struct sampled_module){ 0 }))
			return false;
	struct sampled_module *sampled = &namer->modules.items[info->index];
	if (info->kind == MODULE_JIT && !sampled->module &&
	    !ARRAY_PUSH(&namer->with_jit_code, info->index))
		return false;
	sampled->module = location->module;
	return sampled->has_failed ||
	       add_waiting(namer, info->index, (struct sampled_offset){ location->offset });
}

static bool take_samples(void *context, const struct sample_group *group, struct error *err)
{
	struct namer *namer = context;
	const struct stack_table *table = group->table;
	for (size_t i = table->first_new; i < table->locations.count; i++)
		if (table->locations.items[i].module &&
		    !add_location(namer, &table->locations.items[i]))
			return FAIL_MEMORY(err);
	return true;
}

static bool ask_again(struct namer *namer, uint32_t index, struct sampled_offsets *offsets)
{
	for (size_t i = 0; i < offsets->count; i++)
		if (!add_waiting(namer, index, offsets->items[i]))
			return false;
	namer->jit_offsets -= offsets->count;
	offsets->count = 0;
	return true;
}

static bool ask_again_for_jit_code(struct namer *namer, bool also_named)
{
	namer->unnamed_jit_offsets = 0;
	namer->is_retry = true;
	for (size_t i = 0; i < namer->with_jit_code.count; i++) {
		uint32_t index = namer->with_jit_code.items[i];
		struct sampled_module *sampled = &namer->modules.items[index];
		if (!ask_again(namer, index, &sampled->unnamed) ||
		    (also_named && !ask_again(namer, index, &sampled->named)))
			return false;
	}
	return true;
}

static bool keep_jit_offsets(struct namer *namer, struct sampled_module *sampled,
			     const struct sampled_offsets *offsets)
{
	for (size_t i = 0; i < offsets->count && namer->jit_offsets < MOST_JIT_OFFSETS; i++) {
		struct sampled_offset offset = offsets->items[i];
		if (!ARRAY_PUSH(offset.logged ? &sampled->named : &sampled->unnamed, offset))
			return false;
		namer->jit_offsets++;
		namer->unnamed_jit_offsets += !offset.logged;
	}
	return true;
}

/* Batches. */

bool namer_is_busy(const struct namer *namer)
{
	return namer->taken < namer->tasks.count;
}

static bool is_idle(const struct namer *namer)
{
	return !namer_is_busy(namer) && !namer->with_waiting.count;
}

static void add_tasks(struct namer *namer, bool of_files)
{
	for (size_t i = 0; i < namer->with_waiting.count; i++) {
		struct sampled_module *sampled =
			&namer->modules.items[namer->with_waiting.items[i]];
		if ((module_info(sampled->module)->kind == MODULE_ELF) != of_files)
			continue;
		struct naming_task *task = &namer->tasks.items[namer->tasks.count++];
		*task = (struct naming_task){ { .run = naming_task_run },
					      &namer->log,
					      sampled->module,
					      sampled->waiting,
					      &namer->done };
		namer->offset_count += sampled->waiting.count;
		sampled->waiting = (struct sampled_offsets){ 0 };
		work_queue_add(namer->queue, &task->task);
	}
}

static bool start_batch(struct namer *namer, struct error *err)
{
	namer->tasks.count = namer->taken = 0;
	namer->offset_count = 0;
	namer->done = 0;
	namer->started_ns = system_now_ns();
	if (!ARRAY_RESERVE(&namer->tasks, namer->with_waiting.count))
		return FAIL_MEMORY(err);
	/* Files go last, because only they can take long: see wait_for_revised(). */
	add_tasks(namer, false);
	add_tasks(namer, true);
	namer->with_waiting.count = 0;
	return true;
}

/* The oldest task has come back. */
static bool retire(struct namer *namer, struct error *err)
{
	struct naming_task *task = &namer->tasks.items[namer->taken++];
	const struct module_info *info = module_info(task->module);
	struct sampled_module *sampled = &namer->modules.items[info->index];
	if (!task->task.ok && !sampled->has_failed)
		notify(namer->notifier, NOTICE_WARNING, "can't store the names of %s: %s",
		       info->path, task->task.error.message);
	sampled->has_failed |= !task->task.ok;
	bool ok = info->kind != MODULE_JIT || sampled->has_failed ||
		  keep_jit_offsets(namer, sampled, &task->offsets);
	free(task->offsets.items);
	if (!namer_is_busy(namer) && namer->is_retry) {
		uint64_t now = system_now_ns();
		namer->next_retry_ns = now + MAX(SOONEST_RETRY_MS * MILLISECOND,
						 RETRY_SHARE * (now - namer->started_ns));
		namer->is_retry = false;
	}
	return ok || FAIL_MEMORY(err);
}

/* The recorder stands still meanwhile, so this does not wait for files that are not concerned. */
static bool wait_for_revised(void *context, const struct record *mapping, struct error *err)
{
	struct namer *namer = context;
	size_t end = namer->taken;
	for (size_t i = namer->taken; i < namer->tasks.count; i++) {
		const struct module_info *info = module_info(namer->tasks.items[i].module);
		if (info->kind != MODULE_ELF || text_starts_with(mapping->mmap.path, info->path))
			end = i + 1;
	}
	while (namer->taken < end)
		if (work_queue_take_within(namer->queue, WATCH_EVERY_MS) && !retire(namer, err))
			return false;
	return true;
}

struct sink namer_sink(struct namer *namer)
{
	return (struct sink){ .resolution = RESOLVE_LOCATIONS,
			      .take = take_samples,
			      .before_revision = wait_for_revised,
			      .context = namer };
}

/* Writes the names that were found, and then that many bytes of the records that are held. */
static bool release(struct namer *namer, size_t size, struct error *err)
{
	uint64_t position;
	SCOPED(buffer) struct buffer piece = names_log_take(&namer->log, &position);
	SCOPED(buffer) struct buffer records = { .big_endian = HOST_BIG_ENDIAN };
	names_append_records((struct bytes){ piece.data, piece.size }, position, &records);
	namer->held_for_batch -= MIN(size, namer->held_for_batch);
	return (!records.failed || FAIL_MEMORY(err)) &&
	       write_behind_release(namer->stream, (struct bytes){ records.data, records.size },
				    size, err);
}

static bool release_what_is_due(struct namer *namer, struct error *err)
{
	size_t held = write_behind_held(namer->stream);
	if (!namer_is_busy(namer))
		return release(namer, namer->with_waiting.count ? namer->held_for_batch : held,
			       err);
	bool is_overdue = held > MOST_HELD ||
			  system_now_ns() - namer->started_ns > LONGEST_HOLD_MS * MILLISECOND;
	return !is_overdue || release(namer, held, err);
}

bool namer_collect(struct namer *namer, struct error *err)
{
	while (work_queue_take_if_done(namer->queue))
		if (!retire(namer, err))
			return false;
	return !namer->stream || release_what_is_due(namer, err);
}

bool namer_go_on(struct namer *namer, struct error *err)
{
	if (namer_is_busy(namer))
		return true;
	if (namer->unnamed_jit_offsets && system_now_ns() >= namer->next_retry_ns &&
	    !ask_again_for_jit_code(namer, false))
		return FAIL_MEMORY(err);
	namer->held_for_batch = namer->stream ? write_behind_held(namer->stream) : 0;
	return start_batch(namer, err);
}

/* The end. */

static bool name_all_that_waits(struct namer *namer, struct naming_watch watch, uint64_t since_ns,
				struct error *err)
{
	uint64_t watched_ms = (system_now_ns() - since_ns) / MILLISECOND;
	while (!namer->is_abandoned && !is_idle(namer)) {
		if (!namer_is_busy(namer) && !start_batch(namer, err))
			return false;
		if (work_queue_take_within(namer->queue, WATCH_EVERY_MS) && !retire(namer, err))
			return false;
		uint64_t waited_ms = (system_now_ns() - since_ns) / MILLISECOND;
		if (waited_ms - watched_ms < WATCH_EVERY_MS || is_idle(namer))
			continue;
		watched_ms = waited_ms;
		notify_progress(namer->notifier, "storing names", namer->done, namer->offset_count);
		namer->is_abandoned =
			watch.may_go_on && !watch.may_go_on(watch.context, (unsigned)waited_ms);
	}
	return true;
}

static bool name_the_rest(struct namer *namer, struct naming_watch watch, struct error *err)
{
	uint64_t since_ns = system_now_ns();
	if (!name_all_that_waits(namer, watch, since_ns, err))
		return false;
	if (namer->is_abandoned)
		return true;
	if (namer->unnamed_jit_offsets && watch.end_command)
		watch.end_command(watch.context);
	/* A perf map has no times, so only its last state shows which names are doubtful. */
	return (ask_again_for_jit_code(namer, true) || FAIL_MEMORY(err)) &&
	       name_all_that_waits(namer, watch, since_ns, err);
}

static void tell_of_missing_names(struct namer *namer)
{
	static const char remedy[] = "keep the binaries until it is converted, or run 'pconv pack'";
	if (namer->is_abandoned)
		notify(namer->notifier, NOTICE_WARNING,
		       "stopped storing names, so the recording has only some of them\n%s", remedy);
	else if (names_log_is_full(&namer->log))
		notify(namer->notifier, NOTICE_WARNING,
		       "there is no room for all names (the limit is %d MB), so the recording has "
		       "only some of them\n%s",
		       LIMIT_STORED_NAMES_BYTES >> 20, remedy);
}

bool namer_finish(struct namer *namer, struct naming_watch watch, struct stored_names *names,
		  struct error *err)
{
	struct error later;
	bool ok = name_the_rest(namer, watch, err);
	names_log_close(&namer->log);
	tell_of_missing_names(namer);
	if (namer->stream) {
		ok = release(namer, write_behind_held(namer->stream), ok ? err : &later) && ok;
		write_behind_hold(namer->stream, false);
		return ok;
	}
	names->log = names_log_take(&namer->log, &(uint64_t){ 0 });
	names->parsed = names->log.size;
	return ok;
}

bool namer_is_abandoned(const struct namer *namer)
{
	return namer->is_abandoned;
}
