#include "capture/descendants.h"

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

bool task_runs(const struct capture_system *system, pid_t entry, bool whole_process)
{
	SCOPED(buffer) struct buffer text = { 0 };
	char task[16];
	if (!entry)
		return errno != ESRCH;
	snprintf(task, sizeof task, "%d", entry);
	if (!system_task_status(system, task, "State:", &text))
		return errno != ENOENT && errno != ESRCH;
	if (!strchr("ZX", buffer_text(&text)[0]))
		return true;
	/* A main thread that has exited is a zombie, while the other threads may run on. */
	return whole_process && system_task_status(system, task, "Threads:", &text) &&
	       strcmp(buffer_text(&text), "1") != 0;
}

struct process {
	pid_t entry;
	uint32_t next_sibling; /* an index, or NO_INDEX */
};

/* All processes, by their numbers in /proc. */
struct family_tree {
	ARRAY(struct process);
	struct map first_child; /* by the parent's entry */
};

static void drop_family_tree(struct family_tree *tree)
{
	free(tree->items);
	map_free(&tree->first_child);
}

/* A process that has ended meanwhile, or is hidden from this user, is passed over. */
static bool add_process(struct family_tree *tree, const struct capture_system *system,
			const char *name, struct error *err)
{
	SCOPED(buffer) struct buffer text = { 0 };
	uint64_t entry, parent;
	if (!text_to_u64(name, 10, &entry) || entry > INT_MAX)
		return true;
	if (!system_task_status(system, name, "PPid:", &text))
		return !file_lacks_resources(errno) ||
		       FAIL_OS(err, errno, "can't read the status of process %s", name);
	if (!text_to_u64(buffer_text(&text), 10, &parent))
		return true;
	struct process process = { (pid_t)entry, map_get(&tree->first_child, parent) };
	return (ARRAY_PUSH(tree, process) &&
		map_put(&tree->first_child, parent, (uint32_t)tree->count - 1)) ||
	       FAIL_MEMORY(err);
}

/* Not every kernel has /proc/PID/task/TID/children, and it may skip some while others end. */
static bool read_tree(struct family_tree *tree, const struct capture_system *system,
		      struct error *err)
{
	SCOPED(folder) struct folder names = { 0 };
	if (!system_list_folder(&names, "%s", system->proc_root))
		return FAIL_OS(err, errno, "can't list the processes in %s", system->proc_root);
	for (size_t i = names.count; i--;)
		if (!add_process(tree, system, names.items[i], err))
			return false;
	return true;
}

static bool append_children(struct process_list *processes, const struct family_tree *tree,
			    const struct capture_system *system, struct map *known)
{
	struct procfs proc = procfs_at(system->proc_root);
	for (size_t i = 0; i < processes->count; i++) {
		pid_t parent = procfs_entry_of(proc, processes->items[i]);
		for (uint32_t at = parent ? map_get(&tree->first_child, (uint64_t)parent)
					  : NO_INDEX;
		     at < tree->count; at = tree->items[at].next_sibling) {
			pid_t entry = tree->items[at].entry, pid = procfs_id_of(proc, entry);
			if (pid && map_get(known, (uint64_t)pid) == NO_INDEX &&
			    task_runs(system, entry, true) &&
			    !(map_put(known, (uint64_t)pid, 0) && ARRAY_PUSH(processes, pid)))
				return false;
		}
	}
	return true;
}

bool descendants_append(struct process_list *processes, const struct capture_system *system,
			struct error *err)
{
	SCOPED(family_tree) struct family_tree tree = { 0 };
	if (!read_tree(&tree, system, err))
		return false;
	struct map known = { 0 };
	bool ok = map_put(&known, (uint64_t)getpid(), 0);
	for (size_t i = 0; ok && i < processes->count; i++)
		ok = map_put(&known, (uint64_t)processes->items[i], 0);
	ok = ok && append_children(processes, &tree, system, &known);
	map_free(&known);
	return ok || FAIL_MEMORY(err);
}
