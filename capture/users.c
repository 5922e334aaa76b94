#include "capture/users.h"

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "capture/events/refusal.h"

#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <unistd.h>

enum {
	LONGEST_ACCOUNT = 16 << 10,
};

bool user_find(const char *text, uid_t *user, struct error *err)
{
	char room[LONGEST_ACCOUNT];
	struct passwd account, *found = NULL;
	int failure = getpwnam_r(text, &account, room, sizeof room, &found);
	uint64_t number = 0;
	if (found || (text_to_u64(text, 10, &number) && number < ANY_USER)) {
		*user = found ? found->pw_uid : (uid_t)number;
		return true;
	}
	if (failure && failure != ENOENT)
		return FAIL_OS(err, failure, "can't look up the user '%s'", text);
	error_set(err, STATUS_USAGE, NO_OFFSET, "there is no user '%s'", text);
	error_hint(err, "-u takes one name, or one number as 'id -u' prints it");
	return false;
}

struct search {
	const struct capture_system *system;
	struct procfs proc;
	uid_t user;
	pid_t own_entry;
};

/* The numbers of a line in the status are set apart by tabs. False with errno. */
static bool read_number(const struct search *search, const char *task, const char *key, int column,
			uint64_t *number)
{
	SCOPED(buffer) struct buffer line = { 0 };
	if (!system_task_status(search->system, task, key, &line))
		return false;
	char *rest = (char *)line.data, *word = NULL;
	for (int i = 0; i <= column; i++)
		word = strsep(&rest, "\t");
	errno = ENODATA;
	return word && text_to_u64(word, 10, number);
}

/* A process that has ended meanwhile, or is hidden from this user, is not wanted. */
static bool is_wanted(const struct search *search, const char *task, bool *verdict,
		      struct error *err)
{
	uint64_t user, parent;
	*verdict = search->user == ANY_USER;
	if (*verdict)
		return true;
	if (!read_number(search, task, "Uid:", 1, &user) ||
	    (user == search->user && !read_number(search, task, "PPid:", 0, &parent)))
		return !file_lacks_resources(errno) ||
		       FAIL_OS(err, errno, "can't read the status of process %s", task);
	*verdict = user == search->user && parent != (uint64_t)search->own_entry;
	return true;
}

static bool append_if_wanted(struct process_list *processes, const struct search *search,
			     const char *task, const struct map *known, struct error *err)
{
	uint64_t entry;
	if (!text_to_u64(task, 10, &entry) || entry > INT_MAX || (pid_t)entry == search->own_entry)
		return true;
	pid_t pid = procfs_process_id_of(search->proc, (pid_t)entry);
	if (!pid || map_get(known, (uint64_t)pid) != NO_INDEX)
		return true;
	bool verdict;
	if (!is_wanted(search, task, &verdict, err))
		return false;
	return !verdict || !task_runs(search->system, (pid_t)entry, true) ||
	       ARRAY_PUSH(processes, pid) || FAIL_MEMORY(err);
}

bool user_append_processes(struct process_list *processes, uid_t user,
			   const struct capture_system *system, struct error *err)
{
	struct search search = { system, procfs_at(system->proc_root), user };
	search.own_entry = procfs_entry_of(search.proc, getpid());
	if (!search.own_entry) {
		error_set(err, STATUS_SYSTEM, NO_OFFSET,
			  "can't list the processes, as /proc is that of another pid namespace");
		error_hint(err, FOREIGN_PROC_REMEDY);
		err->name = REFUSED_FOREIGN_PROC;
		return false;
	}
	SCOPED(folder) struct folder tasks = { 0 };
	if (!system_list_folder(&tasks, "%s", system->proc_root))
		return FAIL_OS(err, errno, "can't list the processes in %s", system->proc_root);
	struct map known = { 0 };
	bool ok = true;
	for (size_t i = 0; ok && i < processes->count; i++)
		ok = map_put(&known, (uint64_t)processes->items[i], 0) || FAIL_MEMORY(err);
	for (size_t i = 0; ok && i < tasks.count; i++)
		ok = append_if_wanted(processes, &search, tasks.items[i], &known, err);
	map_free(&known);
	return ok;
}
