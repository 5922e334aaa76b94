#include "capture/sampling/synthesize.h"

#include "base/array.h"
#include "base/file.h"
#include "base/map.h"
#include "base/scoped.h"
#include "base/text.h"
#include "format/proc_maps.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

enum {
	COMM_SIZE = 16,
	LARGEST_PROC_FILE = 1 << 30,
};

struct pid_list {
	ARRAY(pid_t);
};

/* A process, by its id and by its number in /proc. */
struct process {
	struct procfs proc;
	pid_t pid, entry;
};

/* How many running processes could not be described, for each cause. */
struct missed {
	size_t forbidden, not_found;
};

static void drop_pid_list(struct pid_list *list)
{
	free(list->items);
}

bool synthesize_may_skip(const char *path, struct error *err)
{
	return !file_lacks_resources(errno) || FAIL_OS(err, errno, "can't read %s", path);
}

char *synthesize_next_line(char **text)
{
	return *text && **text ? strsep(text, "\n") : NULL;
}

bool synthesize_record(const struct synthesis *synthesis, struct record *record, pid_t pid,
		       pid_t tid, struct error *err)
{
	record->raw.event = synthesis->event;
	record->raw.time = synthesis->time;
	record->trailer = (struct record_trailer){ .pid = pid,
						   .tid = tid,
						   .time = synthesis->time,
						   .id = synthesis->event->ids.items[0] };
	return record_encode(record, synthesis->out, err);
}

/* The entries of a folder whose names are numbers. */
static bool list_pids(const char *path, struct pid_list *list, struct error *err)
{
	SCOPED(dir) DIR *folder = opendir(path);
	if (!folder)
		return synthesize_may_skip(path, err);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		uint64_t pid;
		if (text_to_u64(entry->d_name, 10, &pid) && pid <= INT_MAX &&
		    !ARRAY_PUSH(list, (pid_t)pid))
			return FAIL_MEMORY(err);
	}
	return true;
}

/* Leaves `text` empty, and errno set, if the file can't be had. */
static bool read_task_file(const struct process *process, pid_t thread_entry, const char *name,
			   struct buffer *text, struct error *err)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%s/%d/task/%d/%s", process->proc.root, process->entry,
		 thread_entry, name);
	text->size = 0;
	errno = 0;
	if (!file_read_path(path, LARGEST_PROC_FILE, text) && !synthesize_may_skip(path, err))
		return false;
	buffer_text(text);
	return !text->failed || FAIL_MEMORY(err);
}

static bool add_comm(const struct synthesis *synthesis, pid_t pid, pid_t tid, const char *name,
		     struct error *err)
{
	char comm[COMM_SIZE];
	snprintf(comm, sizeof comm, "%s", name);
	struct record record = { .raw.type = RECORD_COMM, .comm = { pid, tid, comm } };
	return synthesize_record(synthesis, &record, pid, tid, err);
}

bool synthesize_name(const struct synthesis *synthesis, pid_t pid, const char *name,
		     struct error *err)
{
	return add_comm(synthesis, pid, pid, name, err);
}

/* `stat` starts "TID (NAME) STATE PARENT", and the name may hold any byte. */
static bool add_thread(const struct synthesis *synthesis, const struct process *process,
		       pid_t entry, struct buffer *text, struct error *err)
{
	pid_t pid = process->pid, tid = procfs_id_of(process->proc, entry);
	if (!tid)
		return synthesize_may_skip(process->proc.root, err);
	if (!read_task_file(process, entry, "stat", text, err))
		return false;
	char *open = strchr((char *)text->data, '('), *close = strrchr((char *)text->data, ')');
	if (!open || !close || close < open || strlen(close) < sizeof ") S ")
		return true;
	pid_t parent_entry = (pid_t)strtol(close + strlen(") S "), NULL, 10);
	pid_t parent = tid == pid ? procfs_process_id_of(process->proc, parent_entry) : pid;
	*close = 0;

	/* Only at time 0: a later FORK record would make readers forget the task's mappings. */
	struct record fork = {
		.raw = { .type = RECORD_FORK, .misc = MISC_FORK_SYNTHESIZED },
		.task = { .pid = pid, .ppid = parent, .tid = tid, .ptid = parent },
	};
	return (synthesis->time || synthesize_record(synthesis, &fork, pid, tid, err)) &&
	       add_comm(synthesis, pid, tid, open + 1, err);
}

static bool add_mappings(const struct synthesis *synthesis, pid_t pid, char *maps,
			 struct error *err)
{
	for (char *line; (line = synthesize_next_line(&maps));) {
		struct record record = { .raw.type = RECORD_MMAP2, .mmap = { pid, pid } };
		if (!proc_maps_parse(line, &record.mmap) ||
		    !(record.mmap.executable || (synthesis->data_maps && record.mmap.protection)))
			continue;
		record.raw.misc = MODE_USER | (record.mmap.executable ? 0 : MISC_MMAP_DATA);
		if (!synthesize_record(synthesis, &record, pid, pid, err))
			return false;
	}
	return true;
}

static bool add_process(const struct synthesis *synthesis, const struct process *process,
			struct missed *missed, struct error *err)
{
	if (!process->pid || !process->entry) {
		missed->not_found += errno == ENOTSUP;
		return synthesize_may_skip(process->proc.root, err);
	}
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%s/%d/task", process->proc.root, process->entry);
	SCOPED(pid_list) struct pid_list threads = { 0 };
	SCOPED(buffer) struct buffer text = { 0 };
	if (!list_pids(path, &threads, err) ||
	    !add_thread(synthesis, process, process->entry, &text, err))
		return false;
	for (size_t i = 0; i < threads.count; i++)
		if (threads.items[i] != process->entry &&
		    !add_thread(synthesis, process, threads.items[i], &text, err))
			return false;

	/* A thread that has ended shows no mappings, although the others may run on. */
	for (size_t i = 0; i < threads.count; i++) {
		if (!read_task_file(process, threads.items[i], "maps", &text, err))
			return false;
		if (text.size)
			return add_mappings(synthesis, process->pid, (char *)text.data, err);
		if (errno == EACCES || errno == EPERM) {
			missed->forbidden++;
			break;
		}
	}
	return true;
}

static void warn_of_missed(const struct synthesis *synthesis, struct missed missed)
{
	if (synthesis->time)
		return;
	if (missed.forbidden)
		notify(synthesis->notifier, NOTICE_WARNING,
		       "may not read the mappings of %zu running %s, whose frames will lack names\n"
		       "record as root, or with CAP_SYS_PTRACE",
		       missed.forbidden, missed.forbidden == 1 ? "process" : "processes");
	if (missed.not_found)
		notify(synthesis->notifier, NOTICE_WARNING,
		       "/proc is that of another pid namespace, so what already runs will lack "
		       "names\n" FOREIGN_PROC_REMEDY);
}

bool synthesize_process(const struct synthesis *synthesis, pid_t pid, struct error *err)
{
	struct process process = { procfs_at(synthesis->system->proc_root), pid };
	struct missed missed = { 0 };
	process.entry = procfs_entry_of(process.proc, pid);
	if (!add_process(synthesis, &process, &missed, err))
		return false;
	warn_of_missed(synthesis, missed);
	return true;
}

bool synthesize_all_processes(const struct synthesis *synthesis, struct error *err)
{
	struct procfs proc = procfs_at(synthesis->system->proc_root);
	struct missed missed = { 0 };
	SCOPED(pid_list) struct pid_list entries = { 0 };
	if (!list_pids(proc.root, &entries, err))
		return false;
	for (size_t i = 0; i < entries.count; i++) {
		pid_t entry = entries.items[i];
		struct process process = { proc, procfs_process_id_of(proc, entry), entry };
		if (!add_process(synthesis, &process, &missed, err))
			return false;
	}
	warn_of_missed(synthesis, missed);
	return true;
}

bool synthesize_target(const struct synthesis *synthesis, const struct target *target,
		       pid_t command_pid, struct error *err)
{
	if (target->kind == TARGET_CPUS)
		return synthesize_all_processes(synthesis, err);
	if (target->kind == TARGET_COMMAND)
		return synthesize_process(synthesis, command_pid, err);

	struct map seen = { 0 };
	bool ok = true;
	for (size_t i = 0; ok && i < target->threads.count; i++) {
		pid_t pid = target->threads.items[i].pid;
		if (!target->threads.items[i].is_forbidden &&
		    map_get(&seen, (uint64_t)pid) == NO_INDEX)
			ok = (map_put(&seen, (uint64_t)pid, 0) || FAIL_MEMORY(err)) &&
			     synthesize_process(synthesis, pid, err);
	}
	map_free(&seen);
	return ok;
}
