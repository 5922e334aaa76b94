#include "profile/history.h"

#include "base/intern.h"
#include "profile/kernel_space.h"

#include <stdlib.h>

enum {
	/* Samples can follow an EXIT, so the mappings of this many ended processes are kept. */
	ENDED_KEPT = 4096,
	MOST_THREADS = 1 << 24,
	FEWEST_NAMES_TO_DROP = 256,
};

#define KERNEL_KEY BIT(32) /* no pid */

/* A version of 0 would match the free slots of caches. */
static const struct address_space empty_space = { .version_after_exec = 1, .version = 1 };

/* One for each process id; a new process with that id takes it over. */
struct process {
	uint64_t key;
	struct address_space space;
	struct moment changed_at;
	size_t threads, running_threads;
	size_t ended_as; /* its number among the ended processes */
};

struct thread {
	uint64_t key;
	struct process *process;
	const char *comm; /* NULL while unknown */
	bool is_running;
	bool was_gone; /* when it was last asked, and no record has named it since */
};

union published_space {
	struct address_space space;
	union published_space *next_unused;
};

struct history {
	struct versioned_map comms, spaces; /* by pid and tid; by pid */

	/* The rest is the latest state, which only the building thread sees. */
	struct module_set *modules;
	struct moment now;
	struct arena arena;
	struct mapping_pool pool;
	union published_space *unused_spaces;
	struct intern names;
	ARRAY(struct thread *) threads;
	ARRAY(struct process *) processes;
	struct map thread_by_key, process_by_key;
	ARRAY(struct thread *) spare_threads;
	ARRAY(struct process *) spare_processes;
	struct process kernel;
	struct kernel_space kernel_space;
	struct process *ended[ENDED_KEPT];
	size_t ended_count;
};

struct history *history_new(struct module_set *modules, struct error *err)
{
	struct history *history = calloc(1, sizeof *history);
	if (!history) {
		error_set_no_memory(err);
		return NULL;
	}
	history->modules = modules;
	history->kernel.key = KERNEL_KEY;
	history->kernel.space = empty_space;
	return history;
}

void history_free(struct history *history)
{
	if (!history)
		return;
	versioned_map_free(&history->comms);
	versioned_map_free(&history->spaces);
	arena_free(&history->arena);
	arena_free(&history->pool.arena);
	intern_free(&history->names);
	free(history->threads.items);
	free(history->processes.items);
	free(history->spare_threads.items);
	free(history->spare_processes.items);
	map_free(&history->thread_by_key);
	map_free(&history->process_by_key);
	free(history);
}

/* Publishing and looking up. */

static void renew_version(struct address_space *space, const struct mapping *added)
{
	uint64_t words[] = { added->start, added->end, added->offset, (uintptr_t)added->module };
	space->version_after_exec = hash_bytes(words, sizeof words, space->version_after_exec) | 1;
	space->version = hash_bytes(words, sizeof words, space->version) | 1;
}

static bool publish_space(struct history *history, struct process *process, struct error *err)
{
	/* A live sample that ends an exec may be ahead of the side-band. */
	process->changed_at = moment_max(process->changed_at, history->now);
	union published_space *copy = history->unused_spaces;
	if (copy)
		history->unused_spaces = copy->next_unused;
	else if (!(copy = arena_alloc(&history->arena, sizeof *copy)))
		return FAIL_MEMORY(err);
	copy->space = process->space;
	mapping_tree_share(copy->space.mappings);
	mapping_tree_share(copy->space.before_exec);
	return versioned_map_put(&history->spaces, process->key, process->changed_at, copy) ||
	       FAIL_MEMORY(err);
}

static void drop_trees(struct history *history, const struct address_space *space)
{
	mapping_tree_drop(&history->pool, space->mappings);
	mapping_tree_drop(&history->pool, space->before_exec);
}

static void release_space(void *context, const void *value)
{
	struct history *history = context;
	union published_space *copy = (union published_space *)value;
	drop_trees(history, &copy->space);
	copy->next_unused = history->unused_spaces;
	history->unused_spaces = copy;
}

void history_forget(struct history *history, struct moment horizon)
{
	versioned_map_forget(&history->comms, horizon, NULL, NULL);
	versioned_map_forget(&history->spaces, horizon, release_space, history);
}

void history_visit_mappings(const struct history *history, mapping_visitor *visit, void *context)
{
	for (size_t i = 0; i < history->processes.count; i++) {
		const struct process *process = history->processes.items[i];
		const struct mapping_node *tree =
			process->running_threads ? process->space.mappings : NULL;
		for (const struct mapping *mapping = mapping_tree_next(tree, 0); mapping;
		     mapping = mapping_tree_next(tree, mapping->end))
			visit(context, mapping, (int32_t)process->key);
	}
}

static bool set_comm(struct history *history, struct thread *thread, const char *comm,
		     struct error *err)
{
	if (thread->comm == comm)
		return true;
	thread->comm = comm;
	return versioned_map_put(&history->comms, thread->key, history->now, comm) ||
	       FAIL_MEMORY(err);
}

static struct address_space space_at(const struct history *history, uint64_t key, struct moment at,
				     struct span *holds)
{
	const struct address_space *space = versioned_map_get(&history->spaces, key, at, holds);
	return space ? *space : empty_space;
}

struct thread_state history_look_up(const struct history *history, int32_t pid, int32_t tid,
				    struct moment at)
{
	struct thread_state state = { .holds.until = LAST_MOMENT };
	state.comm = versioned_map_get(&history->comms, pair_key(pid, tid), at, &state.holds);
	state.user = space_at(history, (uint32_t)pid, at, &state.holds);
	state.kernel = space_at(history, KERNEL_KEY, at, &state.holds);
	return state;
}

/* Threads and processes. */

static struct process *find_process(struct history *history, int32_t pid)
{
	struct process empty = { (uint32_t)pid, empty_space, .ended_as = SIZE_MAX };
	uint32_t index = map_get(&history->process_by_key, empty.key);
	if (index != NO_INDEX)
		return history->processes.items[index];
	struct process *process =
		history->spare_processes.count
			? history->spare_processes.items[--history->spare_processes.count]
			: arena_alloc(&history->arena, sizeof empty);
	if (process)
		*process = empty;
	bool added = process && ARRAY_PUSH(&history->processes, process) &&
		     map_put(&history->process_by_key, empty.key, history->processes.count - 1);
	return added ? process : NULL;
}

static void set_running(struct thread *thread, bool is_running)
{
	thread->process->running_threads += (size_t)is_running - (size_t)thread->is_running;
	thread->is_running = is_running;
}

static struct thread *find_thread(struct history *history, int32_t pid, int32_t tid,
				  struct error *err)
{
	uint32_t index = map_get(&history->thread_by_key, pair_key(pid, tid));
	if (index != NO_INDEX) {
		history->threads.items[index]->was_gone = false;
		return history->threads.items[index];
	}
	if (history->threads.count == MOST_THREADS) {
		error_set(err, STATUS_UNSUPPORTED, NO_OFFSET, "more than %d threads, the limit",
			  MOST_THREADS);
		return NULL;
	}
	struct thread fresh = { pair_key(pid, tid), find_process(history, pid) };
	struct thread *thread =
		history->spare_threads.count
			? history->spare_threads.items[--history->spare_threads.count]
			: arena_alloc(&history->arena, sizeof fresh);
	if (!thread || !fresh.process || !ARRAY_PUSH(&history->threads, thread) ||
	    !map_put(&history->thread_by_key, fresh.key, history->threads.count - 1)) {
		error_set_no_memory(err);
		return NULL;
	}
	*thread = fresh;
	thread->process->threads++;
	set_running(thread, tid != -1);
	return thread;
}

/* Takes over the trees of `space`. */
static bool replace_space(struct history *history, struct process *process,
			  struct address_space space, struct error *err)
{
	drop_trees(history, &process->space);
	process->space = space;
	return publish_space(history, process, err);
}

static bool apply_comm(struct history *history, const struct record *record, struct error *err)
{
	struct thread *thread = find_thread(history, record->comm.pid, record->comm.tid, err);
	if (!thread)
		return false;
	const char *name = intern_keep(&history->names, record->comm.name);
	if (!name)
		return FAIL_MEMORY(err);
	set_running(thread, true);
	if (!set_comm(history, thread, name, err))
		return false;
	if (!(record->raw.misc & MISC_COMM_EXEC))
		return true;
	struct address_space fresh = empty_space;
	if ((fresh.before_exec = mapping_tree_share(thread->process->space.mappings)))
		fresh.version = hash_u64(thread->process->space.version_after_exec) | 1;
	return replace_space(history, thread->process, fresh, err);
}

bool history_end_exec(struct history *history, int32_t pid, struct moment moment, struct error *err)
{
	uint32_t index = map_get(&history->process_by_key, (uint32_t)pid);
	struct process *process = index == NO_INDEX ? NULL : history->processes.items[index];
	if (!process || !process->space.before_exec || moment_before(moment, process->changed_at))
		return true;
	history->now = moment;
	mapping_tree_share(process->space.mappings);
	return replace_space(history, process, address_space_after_exec(process->space), err);
}

static bool inherit_space(struct history *history, struct process *child,
			  const struct process *parent, const struct record *fork,
			  struct error *err)
{
	struct address_space space = address_space_after_exec(parent->space);
	if (space.jit) {
		space.jit = module_set_fork_jit(history->modules, space.jit, fork->task.pid,
						history->now.time, err);
		if (!space.jit)
			return false;
		renew_version(&space, &(struct mapping){ .module = space.jit });
	}
	mapping_tree_share(space.mappings);
	return replace_space(history, child, space, err);
}

static bool apply_fork(struct history *history, const struct record *record, struct error *err)
{
	const struct rec_task *fork = &record->task;
	struct thread *parent = find_thread(history, fork->ppid, fork->ptid, err);
	struct thread *child = parent ? find_thread(history, fork->pid, fork->tid, err) : NULL;
	if (!child)
		return false;
	set_running(child, true);

	/* A synthesized fork describes a task that ran already. Old perf only gives it no time. */
	bool is_synthesized = record->raw.misc & MISC_FORK_SYNTHESIZED;
	bool may_be_synthesized = is_synthesized || (!record->raw.time && !fork->time);
	if (!(may_be_synthesized && child->comm) && !set_comm(history, child, parent->comm, err))
		return false;
	if (fork->pid == fork->ppid || is_synthesized ||
	    (may_be_synthesized && child->process->space.mappings))
		return true;
	return inherit_space(history, child->process, parent->process, record, err);
}

static bool apply_exit(struct history *history, const struct rec_task *exit, struct error *err)
{
	uint32_t index = map_get(&history->thread_by_key, pair_key(exit->pid, exit->tid));
	struct thread *thread = index == NO_INDEX ? NULL : history->threads.items[index];
	if (!thread || !thread->is_running)
		return true;
	set_running(thread, false);
	if (thread->process->running_threads)
		return true;

	size_t number = history->ended_count++;
	struct process *oldest = history->ended[number % ENDED_KEPT];
	bool is_still_ended =
		oldest && !oldest->running_threads && oldest->ended_as + ENDED_KEPT == number;
	history->ended[number % ENDED_KEPT] = thread->process;
	thread->process->ended_as = number;
	return !is_still_ended || replace_space(history, oldest, empty_space, err);
}

/* Forgetting what has ended. The first three fail only when memory runs out. */

static bool drop_process(struct history *history, struct process *process)
{
	uint32_t index = map_get(&history->process_by_key, process->key);
	struct process *last = history->processes.items[--history->processes.count];
	history->processes.items[index] = last;
	bool ok = map_put(&history->process_by_key, last->key, index);
	map_remove(&history->process_by_key, process->key);
	versioned_map_remove(&history->spaces, process->key, release_space, history);
	drop_trees(history, &process->space);
	*process = (struct process){ .ended_as = SIZE_MAX }; /* `ended` may still point to it */
	return ok && ARRAY_PUSH(&history->spare_processes, process);
}

static bool drop_thread(struct history *history, uint32_t index)
{
	struct thread *thread = history->threads.items[index];
	struct thread *last = history->threads.items[--history->threads.count];
	history->threads.items[index] = last;
	bool ok = map_put(&history->thread_by_key, last->key, index);
	map_remove(&history->thread_by_key, thread->key);
	versioned_map_remove(&history->comms, thread->key, NULL, NULL);
	set_running(thread, false);
	return ok && (--thread->process->threads || drop_process(history, thread->process)) &&
	       ARRAY_PUSH(&history->spare_threads, thread);
}

struct name_copy {
	struct intern names;
	bool has_failed;
};

static void copy_name(void *context, const void **name)
{
	struct name_copy *copy = context;
	copy->has_failed |= *name && !(*name = intern_keep(&copy->names, *name));
}

static bool drop_unused_names(struct history *history)
{
	if (history->names.entries.count < 2 * history->threads.count + FEWEST_NAMES_TO_DROP)
		return true;
	struct name_copy copy = { 0 };
	versioned_map_visit(&history->comms, copy_name, &copy);
	for (size_t i = 0; i < history->threads.count; i++) {
		const void *name = history->threads.items[i]->comm;
		copy_name(&copy, &name);
		history->threads.items[i]->comm = name;
	}
	intern_free(&history->names);
	history->names = copy.names;
	return !copy.has_failed;
}

bool history_forget_gone(struct history *history, const struct gone_threads *gone,
			 struct error *err)
{
	for (size_t i = history->threads.count; i-- > 0;) {
		struct thread *thread = history->threads.items[i];
		int32_t pid = (int32_t)(thread->key >> 32), tid = (int32_t)thread->key;
		bool was_gone = thread->was_gone;
		thread->was_gone = (was_gone || !thread->is_running || gone->doubts_all) &&
				   gone->is_gone(gone->context, tid > 0 ? tid : pid);
		if (!was_gone || !thread->was_gone)
			continue;
		gone->forget(gone->context, pid, tid);
		if (!drop_thread(history, (uint32_t)i))
			return FAIL_MEMORY(err);
	}
	return drop_unused_names(history) || FAIL_MEMORY(err);
}

static void hold_tree(const struct mapping_node *tree)
{
	for (const struct mapping *mapping = mapping_tree_next(tree, 0); mapping;
	     mapping = mapping_tree_next(tree, mapping->end))
		module_hold(mapping->module);
}

static void hold_space(void *context, const void **value)
{
	(void)context;
	const struct address_space *space = *value;
	hold_tree(space->mappings);
	hold_tree(space->before_exec);
	module_hold(space->jit);
}

void history_hold_modules(struct history *history)
{
	versioned_map_visit(&history->spaces, hold_space, NULL);
	/* A process may have announced a jitdump, and not mapped its code yet. */
	for (size_t i = 0; i < history->processes.count; i++)
		module_hold(module_set_jit_of(history->modules,
					      (int32_t)history->processes.items[i]->key));
}

/* Mappings. */

static bool place(struct history *history, struct process *process, const struct mapping *mapping,
		  struct error *err)
{
	struct address_space *space = &process->space;
	bool has_changed = process == &history->kernel && mapping->module
				   ? kernel_space_insert(&history->kernel_space, &history->pool,
							 &space->mappings, *mapping)
				   : mapping_tree_insert(&history->pool, &space->mappings, mapping);
	if (history->pool.failed)
		return FAIL_MEMORY(err);
	if (mapping->module && module_info(mapping->module)->kind == MODULE_JIT) {
		has_changed |= space->jit != mapping->module;
		space->jit = mapping->module;
	}
	if (!has_changed)
		return true;
	renew_version(space, mapping);
	return publish_space(history, process, err);
}

static struct mapping gap(uint64_t start, uint64_t length)
{
	return (struct mapping){ .start = start, .end = add_saturating(start, length) };
}

static bool apply_mmap(struct history *history, const struct record *record, struct error *err)
{
	enum cpu_mode mode = record->raw.misc & MISC_CPU_MODE;
	if (mode == MODE_GUEST_KERNEL || mode == MODE_GUEST_USER)
		return true;
	struct mapping mapping;
	if (!module_set_map(history->modules, record, &mapping, err))
		return false;
	if (!mapping.module && mode == MODE_KERNEL)
		return true;
	if (mapping.module && module_info(mapping.module)->kind == MODULE_KERNEL)
		return place(history, &history->kernel, &mapping, err);

	const struct thread *thread = find_thread(history, record->mmap.pid, record->mmap.pid, err);
	if (!mapping.module)
		mapping = gap(record->mmap.start, record->mmap.length);
	return thread && place(history, thread->process, &mapping, err);
}

static bool apply_ksymbol(struct history *history, const struct record *record, struct error *err)
{
	struct mapping mapping = gap(record->ksymbol.address, record->ksymbol.length);
	if (!(record->ksymbol.flags & KSYMBOL_REMOVED)) {
		if (!module_set_map(history->modules, record, &mapping, err))
			return false;
		if (!mapping.module)
			return true;
	}
	return place(history, &history->kernel, &mapping, err);
}

bool history_is_named_by(uint32_t record_type)
{
	return record_type == RECORD_MMAP || record_type == RECORD_MMAP2 ||
	       record_type == RECORD_KSYMBOL || record_type == RECORD_COMM ||
	       record_type == RECORD_FORK;
}

bool history_apply(struct history *history, const struct record *record, struct moment moment,
		   struct error *err)
{
	history->now = moment;
	switch (record->raw.type) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		return apply_mmap(history, record, err);
	case RECORD_KSYMBOL:
		return apply_ksymbol(history, record, err);
	case RECORD_COMM:
		return apply_comm(history, record, err);
	case RECORD_FORK:
		return apply_fork(history, record, err);
	case RECORD_EXIT:
		return apply_exit(history, &record->task, err);
	default:
		return true;
	}
}
