#include "profile/machine.h"

#include "base/intern.h"
#include "profile/mapping_tree.h"

#include <stdio.h>
#include <stdlib.h>

enum {
	/* Samples can follow an EXIT, so the mappings of this many ended processes are kept. */
	ENDED_KEPT = 4096,
	RECENT_TASKS = 64,
	MOST_THREADS = 1 << 24,
};

/* One for each process id; a new process with that id takes it over. */
struct address_space {
	struct mapping_node *mappings;
	/* Until an exec returns, the registers still point into the program that called it. */
	struct mapping_node *before_exec;
	struct module *jit;
	struct mapping last_found; /* while the version is `found_in_version` */
	uint64_t found_in_version;
	uint64_t version;
	size_t running_threads;
	size_t ended_as; /* its number among the ended processes */
};

struct known_thread {
	struct thread thread;
	bool named, running;
};

struct machine {
	struct module_set *modules;
	struct arena arena;
	struct mapping_pool pool;
	struct intern names;
	ARRAY(struct known_thread *) tasks;
	ARRAY(struct address_space *) spaces;
	struct map task_by_ids, space_by_pid;
	struct known_thread *recent[RECENT_TASKS]; /* by tid */
	struct address_space kernel;
	uint64_t last_version;
	struct address_space *ended[ENDED_KEPT];
	size_t ended_count;
};

struct machine *machine_new(struct module_set *modules, struct error *err)
{
	struct machine *machine = calloc(1, sizeof *machine);
	if (!machine) {
		error_set_no_memory(err);
		return NULL;
	}
	machine->modules = modules;
	machine->kernel.version = ++machine->last_version;
	return machine;
}

void machine_free(struct machine *machine)
{
	if (!machine)
		return;
	arena_free(&machine->arena);
	arena_free(&machine->pool.arena);
	intern_free(&machine->names);
	free(machine->tasks.items);
	free(machine->spaces.items);
	map_free(&machine->task_by_ids);
	map_free(&machine->space_by_pid);
	free(machine);
}

static struct address_space *find_space(struct machine *machine, int32_t pid)
{
	uint32_t index = map_get(&machine->space_by_pid, (uint32_t)pid);
	if (index != NO_INDEX)
		return machine->spaces.items[index];
	struct address_space empty = { .version = ++machine->last_version };
	struct address_space *space = arena_copy(&machine->arena, &empty, sizeof empty);
	bool added = space && ARRAY_PUSH(&machine->spaces, space) &&
		     map_put(&machine->space_by_pid, (uint32_t)pid, machine->spaces.count - 1);
	return added ? space : NULL;
}

static void set_running(struct known_thread *task, bool running)
{
	task->thread.space->running_threads += (size_t)running - (size_t)task->running;
	task->running = running;
}

/* What perf calls a thread whose name it does not know. */
static bool forget_name(struct machine *machine, struct known_thread *task)
{
	char name[16];
	snprintf(name, sizeof name, ":%d", task->thread.tid);
	task->thread.comm = intern_keep(&machine->names, task->thread.tid ? name : "swapper");
	task->named = false;
	return task->thread.comm;
}

static struct known_thread *add_task(struct machine *machine, int32_t pid, int32_t tid,
				     struct error *err)
{
	if (machine->tasks.count == MOST_THREADS) {
		error_set(err, STATUS_UNSUPPORTED, NO_OFFSET, "more than %d threads, the limit",
			  MOST_THREADS);
		return NULL;
	}
	struct known_thread fresh = { .thread = { pid, tid, NULL, find_space(machine, pid) } };
	struct known_thread *task = arena_copy(&machine->arena, &fresh, sizeof fresh);
	if (!task || !task->thread.space || !forget_name(machine, task) ||
	    !ARRAY_PUSH(&machine->tasks, task) ||
	    !map_put(&machine->task_by_ids, pair_key(pid, tid), machine->tasks.count - 1)) {
		error_set_no_memory(err);
		return NULL;
	}
	set_running(task, tid != -1);
	return task;
}

static inline struct known_thread *find_task(struct machine *machine, int32_t pid, int32_t tid,
					     struct error *err)
{
	struct known_thread **recent = &machine->recent[(uint32_t)tid % RECENT_TASKS];
	if (LIKELY(*recent && (*recent)->thread.tid == tid && (*recent)->thread.pid == pid))
		return *recent;
	uint32_t index = map_get(&machine->task_by_ids, pair_key(pid, tid));
	return *recent = index != NO_INDEX ? machine->tasks.items[index]
					   : add_task(machine, pid, tid, err);
}

const struct thread *machine_thread(struct machine *machine, int32_t pid, int32_t tid,
				    struct error *err)
{
	struct known_thread *task = find_task(machine, pid, tid, err);
	return task ? &task->thread : NULL;
}

static void end_exec(struct machine *machine, struct address_space *space)
{
	mapping_tree_drop(&machine->pool, space->before_exec);
	space->before_exec = NULL;
	space->version = ++machine->last_version;
}

static void clear_space(struct machine *machine, struct address_space *space)
{
	end_exec(machine, space);
	mapping_tree_drop(&machine->pool, space->mappings);
	space->mappings = NULL;
	space->jit = NULL;
	space->found_in_version = 0;
}

const struct thread *machine_sampled_thread(struct machine *machine, const struct record *sample,
					    struct error *err)
{
	struct known_thread *task = find_task(machine, sample->sample.pid, sample->sample.tid, err);
	if (!task)
		return NULL;
	if (UNLIKELY(task->thread.space->before_exec) &&
	    (sample->raw.misc & MISC_CPU_MODE) != MODE_KERNEL)
		end_exec(machine, task->thread.space);
	return &task->thread;
}

static bool apply_comm(struct machine *machine, const struct record *record, struct error *err)
{
	struct known_thread *task = find_task(machine, record->comm.pid, record->comm.tid, err);
	if (!task)
		return false;
	const char *name = intern_keep(&machine->names, record->comm.name);
	if (!name)
		return FAIL_MEMORY(err);
	task->thread.comm = name;
	task->named = true;
	set_running(task, true);

	if (record->raw.misc & MISC_COMM_EXEC) {
		struct address_space *space = task->thread.space;
		struct mapping_node *old = mapping_tree_share(space->mappings);
		clear_space(machine, space);
		space->before_exec = old;
	}
	return true;
}

static bool inherit_space(struct machine *machine, const struct thread *child,
			  const struct address_space *parent, uint64_t time, struct error *err)
{
	struct address_space *space = child->space;
	clear_space(machine, space);
	space->mappings = mapping_tree_share(parent->mappings);
	if (parent->jit)
		return (space->jit = module_set_fork_jit(machine->modules, parent->jit, child->pid,
							 time, err));
	if (!parent->before_exec)
		space->version = parent->version;
	return true;
}

static bool apply_fork(struct machine *machine, const struct record *record, struct error *err)
{
	const struct rec_task *fork = &record->task;
	struct known_thread *parent = find_task(machine, fork->ppid, fork->ptid, err);
	struct known_thread *child = parent ? find_task(machine, fork->pid, fork->tid, err) : NULL;
	if (!child)
		return false;
	set_running(child, true);

	/* A made-up fork describes a task that ran already. Old perf marks it only by its time. */
	bool made_up = record->raw.misc & MISC_FORK_SYNTHESIZED;
	bool maybe_made_up = made_up || (!record->raw.time && !fork->time);
	if (child != parent && !(maybe_made_up && child->named)) {
		child->thread.comm = parent->thread.comm;
		child->named = parent->named;
		if (!child->named && !forget_name(machine, child))
			return FAIL_MEMORY(err);
	}
	if (fork->pid == fork->ppid || made_up || (maybe_made_up && child->thread.space->mappings))
		return true;
	return inherit_space(machine, &child->thread, parent->thread.space, record->raw.time, err);
}

static void apply_exit(struct machine *machine, const struct rec_task *exit)
{
	uint32_t index = map_get(&machine->task_by_ids, pair_key(exit->pid, exit->tid));
	struct known_thread *task = index == NO_INDEX ? NULL : machine->tasks.items[index];
	if (!task || !task->running)
		return;
	set_running(task, false);
	if (task->thread.space->running_threads)
		return;

	size_t number = machine->ended_count++;
	struct address_space **slot = &machine->ended[number % ENDED_KEPT];
	if (*slot && !(*slot)->running_threads && (*slot)->ended_as + ENDED_KEPT == number)
		clear_space(machine, *slot);
	*slot = task->thread.space;
	(*slot)->ended_as = number;
}

static bool place(struct machine *machine, struct address_space *space,
		  const struct mapping *mapping, struct error *err)
{
	if (mapping_tree_insert(&machine->pool, &space->mappings, mapping))
		space->version = ++machine->last_version;
	return !machine->pool.failed || FAIL_MEMORY(err);
}

static struct mapping gap(uint64_t start, uint64_t length)
{
	return (struct mapping){ .start = start, .end = add_saturating(start, length) };
}

static bool apply_mmap(struct machine *machine, const struct record *record, struct error *err)
{
	enum cpu_mode mode = record->raw.misc & MISC_CPU_MODE;
	if (mode == MODE_GUEST_KERNEL || mode == MODE_GUEST_USER)
		return true;
	struct mapping mapping;
	if (!module_set_map(machine->modules, record, &mapping, err))
		return false;
	if (!mapping.module && mode == MODE_KERNEL)
		return true;
	enum module_kind kind = mapping.module ? module_info(mapping.module)->kind : MODULE_ELF;
	if (kind == MODULE_KERNEL)
		return place(machine, &machine->kernel, &mapping, err);

	const struct known_thread *task =
		find_task(machine, record->mmap.pid, record->mmap.pid, err);
	if (!task)
		return false;
	struct address_space *space = task->thread.space;
	if (kind == MODULE_JIT && space->jit != mapping.module) {
		space->jit = mapping.module;
		space->version = ++machine->last_version;
	}
	if (!mapping.module)
		mapping = gap(record->mmap.start, record->mmap.length);
	return place(machine, space, &mapping, err);
}

static bool apply_ksymbol(struct machine *machine, const struct record *record, struct error *err)
{
	struct mapping mapping = gap(record->ksymbol.address, record->ksymbol.length);
	if (!(record->ksymbol.flags & KSYMBOL_REMOVED)) {
		if (!module_set_map(machine->modules, record, &mapping, err))
			return false;
		if (!mapping.module)
			return true;
	}
	return place(machine, &machine->kernel, &mapping, err);
}

bool machine_apply(struct machine *machine, const struct record *record, struct error *err)
{
	switch (record->raw.type) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		return apply_mmap(machine, record, err);
	case RECORD_KSYMBOL:
		return apply_ksymbol(machine, record, err);
	case RECORD_COMM:
		return apply_comm(machine, record, err);
	case RECORD_FORK:
		return apply_fork(machine, record, err);
	case RECORD_EXIT:
		apply_exit(machine, &record->task);
		return true;
	default:
		return true;
	}
}

static bool find_mapping(struct address_space *space, uint64_t address)
{
	const struct mapping *mapping = mapping_tree_find(space->mappings, address);
	/* One from before an exec may be partly covered, so it serves this address alone. */
	uint64_t version = mapping ? space->version : 0;
	if (!mapping && !(mapping = mapping_tree_find(space->before_exec, address)))
		return false;
	space->last_found = *mapping;
	space->found_in_version = version;
	/* An inherited mapping still names the parent's JIT code. */
	if (space->jit && module_info(mapping->module)->kind == MODULE_JIT)
		space->last_found.module = space->jit;
	return true;
}

static struct module *locate(struct address_space *space, uint64_t address, uint64_t *offset)
{
	const struct mapping *found = &space->last_found;
	bool is_same = space->found_in_version == space->version && address >= found->start &&
		       address < found->end;
	if (!is_same && !find_mapping(space, address))
		return NULL;
	*offset = found->offset + (address - found->start);
	return found->module;
}

struct module *machine_locate_user(struct machine *machine, const struct thread *thread,
				   uint64_t address, uint64_t *offset)
{
	(void)machine;
	return locate(thread->space, address, offset);
}

struct module *machine_locate_kernel(struct machine *machine, uint64_t address, uint64_t *offset)
{
	return locate(&machine->kernel, address, offset);
}

uint64_t machine_space_version(const struct thread *thread)
{
	return thread->space->version;
}

uint64_t machine_kernel_version(const struct machine *machine)
{
	return machine->kernel.version;
}

bool machine_is_in_exec(const struct thread *thread)
{
	return thread->space->before_exec;
}
