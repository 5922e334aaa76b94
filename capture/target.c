#include "capture/target.h"

#include "base/map.h"
#include "base/text.h"
#include "capture/events/refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

enum {
	FORK_GRACE_MS = 20,
};

typedef bool item_adder(struct target *target, const struct capture_system *system,
			const char *item, struct error *err);

static bool add_each(struct target *target, const struct capture_system *system, const char *list,
		     item_adder *add, struct error *err)
{
	if (!list)
		return true;
	char *copy = strdup(list), *rest = copy;
	bool ok = copy || FAIL_MEMORY(err);
	while (ok && rest)
		ok = add(target, system, strsep(&rest, ","), err);
	free(copy);
	return ok;
}

static bool parse_task_id(const char *text, pid_t *id)
{
	uint64_t number = 0;
	bool ok = text_to_u64(text, 10, &number) && number && number <= INT_MAX;
	*id = (pid_t)number;
	return ok;
}

static bool refuse_foreign_proc(const char *noun, pid_t id, struct error *err)
{
	error_set(err, STATUS_SYSTEM, NO_OFFSET,
		  "can't find %s %d, as /proc is that of another pid namespace", noun, id);
	error_hint(err, FOREIGN_PROC_REMEDY);
	err->name = REFUSED_FOREIGN_PROC;
	return false;
}

static bool find_task(const struct capture_system *system, const char *text, const char *noun,
		      struct target_thread *thread, struct error *err)
{
	if (!parse_task_id(text, &thread->tid))
		return FAIL(err, STATUS_USAGE, "'%s' is not the id of a %s", text, noun);
	SCOPED(buffer) struct buffer group = { 0 };
	char task[16];
	struct procfs proc = procfs_at(system->proc_root);
	errno = 0;
	thread->entry = procfs_entry_of(proc, thread->tid);
	snprintf(task, sizeof task, "%d", thread->entry);
	pid_t leader;
	if (thread->entry && system_task_status(system, task, "Tgid:", &group) &&
	    parse_task_id(buffer_text(&group), &leader) &&
	    (thread->pid = procfs_id_of(proc, leader)))
		return true;
	if (errno == ENOTSUP)
		return refuse_foreign_proc(noun, thread->tid, err);
	if (errno && errno != ENOENT && errno != ESRCH)
		return FAIL_OS(err, errno, "can't read the status of %s %d", noun, thread->tid);
	error_set(err, STATUS_SYSTEM, NO_OFFSET, "there is no %s %d", noun, thread->tid);
	err->name = REFUSED_NO_TASK;
	err->os_error = ESRCH;
	return false;
}

static bool add_process(struct target *target, const struct capture_system *system,
			const char *text, struct error *err)
{
	struct target_thread task = { 0 };
	if (!find_task(system, text, "process", &task, err))
		return false;
	for (size_t i = 0; i < target->processes.count; i++)
		if (target->processes.items[i] == task.pid)
			return true;
	return ARRAY_PUSH(&target->processes, task.pid) || FAIL_MEMORY(err);
}

static bool add_thread(struct target *target, const struct capture_system *system, const char *text,
		       struct error *err)
{
	struct target_thread thread = { 0 };
	if (!find_task(system, text, "thread", &thread, err))
		return false;
	for (size_t i = 0; i < target->threads.count; i++)
		if (target->threads.items[i].tid == thread.tid)
			return true;
	return ARRAY_PUSH(&target->threads, thread) || FAIL_MEMORY(err);
}

static bool may_have_ended(pid_t pid, struct error *err)
{
	if (errno == ENOTSUP)
		return refuse_foreign_proc("process", pid, err);
	return errno == ENOENT || errno == ESRCH ||
	       FAIL_OS(err, errno, "can't list the threads of process %d", pid);
}

static bool add_threads_of(struct target *target, const struct capture_system *system,
			   size_t process, const struct map *known, struct error *err)
{
	pid_t pid = target->processes.items[process];
	bool is_optional = process >= target->named_processes;
	SCOPED(folder) struct folder tasks = { 0 };
	struct procfs proc = procfs_at(system->proc_root);
	pid_t entry = procfs_entry_of(proc, pid);
	if (!entry || !system_list_folder(&tasks, "%s/%d/task", proc.root, entry))
		return may_have_ended(pid, err);
	for (size_t i = 0; i < tasks.count; i++) {
		struct target_thread thread = { .pid = pid, .is_optional = is_optional };
		if (!parse_task_id(tasks.items[i], &thread.entry))
			continue;
		thread.tid = procfs_id_of(proc, thread.entry);
		if (!thread.tid && !may_have_ended(pid, err))
			return false;
		if (thread.tid && map_get(known, (uint64_t)thread.tid) == NO_INDEX &&
		    !ARRAY_PUSH(&target->threads, thread))
			return FAIL_MEMORY(err);
	}
	return true;
}

static bool scan_threads(struct target *target, const struct capture_system *system,
			 struct error *err)
{
	struct map known = { 0 };
	bool ok = (!target->follows_children ||
		   descendants_append(&target->processes, system, err)) &&
		  (!target->follows_user ||
		   user_append_processes(&target->processes, target->user, system, err));
	for (size_t i = 0; ok && i < target->threads.count; i++)
		ok = map_put(&known, (uint64_t)target->threads.items[i].tid, 0) || FAIL_MEMORY(err);
	for (size_t i = 0; ok && i < target->processes.count; i++)
		ok = add_threads_of(target, system, i, &known, err);
	map_free(&known);
	return ok;
}

/* A fork that began before its parent's events were open shows in /proc only when it is done. */
bool target_rescan_threads(struct target *target, const struct capture_system *system,
			   bool has_been_growing, struct error *err)
{
	size_t known = target->threads.count;
	if (!scan_threads(target, system, err))
		return false;
	if (!(has_been_growing || target_gains_processes(target)) || target->threads.count > known)
		return true;
	system_sleep_ms(FORK_GRACE_MS);
	return scan_threads(target, system, err);
}

bool target_may_skip(struct target_thread *thread, const struct error *err)
{
	bool is_forbidden = thread->is_optional && refusal_is(err, REFUSED_CAPABILITY);
	thread->is_forbidden |= is_forbidden;
	return is_forbidden || err->os_error == ESRCH;
}

static void describe_unnamed(const struct target *target, size_t count, pid_t first,
			     struct buffer *text)
{
	const char *kind = target->follows_user ? "" : "child ";
	if (count == 1)
		buffer_printf(text, "the %sprocess %d is", kind, first);
	else
		buffer_printf(text, "%zu %sprocesses, such as %d, are", count, kind, first);
}

/* False if there are none. */
static bool describe_forbidden(const struct target *target, struct buffer *text)
{
	size_t count = 0;
	pid_t first = 0, last = 0;
	for (size_t i = 0; i < target->threads.count; i++) {
		const struct target_thread *thread = &target->threads.items[i];
		if (!thread->is_forbidden || thread->pid == last)
			continue;
		last = thread->pid;
		first = count++ ? first : last;
	}
	if (count)
		describe_unnamed(target, count, first, text);
	return count;
}

void target_warn_of_forbidden(const struct target *target, const struct notifier *notifier)
{
	SCOPED(buffer) struct buffer processes = { 0 };
	if (describe_forbidden(target, &processes))
		notify(notifier, NOTICE_WARNING, "%s left out, for lack of permission\nrun as root",
		       buffer_text(&processes));
}

bool target_check_forbidden(const struct target *target, struct error *err)
{
	SCOPED(buffer) struct buffer processes = { 0 };
	if (!describe_forbidden(target, &processes))
		return true;
	error_set(err, STATUS_SYSTEM, NO_OFFSET,
		  "%s forbidden to perf_event_open, and there is no other to observe",
		  buffer_text(&processes));
	error_hint(err, "run as root");
	err->name = REFUSED_CAPABILITY;
	return false;
}

/* A server's master process does little but wait for its workers. */
static bool warn_of_children(struct target *target, const struct capture_system *system,
			     const struct notifier *notifier, struct error *err)
{
	if (!descendants_append(&target->processes, system, err))
		return false;
	size_t named = target->named_processes, count = target->processes.count - named;
	if (!count)
		return true;
	SCOPED(buffer) struct buffer children = { 0 };
	describe_unnamed(target, count, target->processes.items[named], &children);
	target->processes.count = named;
	notify(notifier, NOTICE_WARNING,
	       "%s not sampled or counted: -p leaves out children that already run\nadd --children",
	       buffer_text(&children));
	return true;
}

static bool add_processes(struct target *target, const struct target_request *request,
			  const struct capture_system *system, const struct notifier *notifier,
			  struct error *err)
{
	if (!add_each(target, system, request->pids, add_process, err))
		return false;
	target->named_processes = target->processes.count;
	target->follows_children = request->children == CHILDREN_FOLLOWED;
	return request->children != CHILDREN_WARNED_OF ||
	       warn_of_children(target, system, notifier, err);
}

static bool add_user(struct target *target, const struct target_request *request,
		     const struct capture_system *system, struct error *err)
{
	target->follows_user = request->user || (request->all_cpus && request->by_thread);
	target->user = ANY_USER;
	if (!request->user)
		return true;
	if (!user_find(request->user, &target->user, err) ||
	    !user_append_processes(&target->processes, target->user, system, err))
		return false;
	if (target->processes.count)
		return true;
	error_set(err, STATUS_SYSTEM, NO_OFFSET, "/proc shows no process of the user %s%s",
		  request->user, target->user == geteuid() ? " but pconv" : "");
	error_hint(err, "-u attaches to what already runs; start the program first");
	err->name = REFUSED_NO_TASK;
	return false;
}

bool target_is_alive(const struct target *target, const struct capture_system *system)
{
	struct procfs proc = procfs_at(system->proc_root);
	for (size_t i = 0; i < target->named_processes; i++)
		if (task_runs(system, procfs_entry_of(proc, target->processes.items[i]), true))
			return true;
	for (size_t i = 0; i < target->threads.count; i++)
		if (!target->threads.items[i].is_forbidden &&
		    task_runs(system, target->threads.items[i].entry, false))
			return true;
	return false;
}

static int open_cgroup(const struct capture_system *system, const char *name, struct error *err)
{
	SCOPED(buffer) struct buffer path = { 0 };
	if (!system_find_mount(system, "cgroup", "perf_event", &path) &&
	    (errno != ENOENT || !system_find_mount(system, "cgroup2", NULL, &path))) {
		error_set_os(err, errno, "can't find a mounted cgroup hierarchy for perf events");
		return -1;
	}
	bool is_whole_path = text_starts_with(name, buffer_text(&path)) && name[path.size] == '/';
	buffer_printf(&path, "/%s", name + (is_whole_path ? path.size : 0));
	int fd = open(buffer_text(&path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		error_set_os(err, path.failed ? ENOMEM : errno, "can't open the cgroup %s",
			     buffer_text(&path));
	return fd;
}

static bool add_cgroup(struct target *target, const struct capture_system *system, const char *name,
		       struct error *err)
{
	SCOPED(fd) int fd = *name ? open_cgroup(system, name, err) : -1;
	if (*name && fd < 0)
		return false;
	struct target_cgroup cgroup = { strdup(name), fd };
	if (!cgroup.name || !ARRAY_PUSH(&target->cgroups, cgroup)) {
		free(cgroup.name);
		return FAIL_MEMORY(err);
	}
	take_fd(&fd);
	return true;
}

bool target_cgroup_is_gone(const struct target_cgroup *cgroup)
{
	return cgroup->fd >= 0 && faccessat(cgroup->fd, "cgroup.procs", F_OK, 0) && errno == ENOENT;
}

bool target_rescan_cpus(struct target *target, const struct capture_system *system,
			struct error *err)
{
	const struct cpu_set *wanted = target->chosen.count ? &target->chosen : &target->online;
	return cpu_set_read(&target->online, system, "online", err) &&
	       (cpu_set_intersect(&target->cpus, wanted, &target->online) || FAIL_MEMORY(err));
}

static bool check_chosen_cpus(const struct target *target, const struct notifier *notifier,
			      struct error *err)
{
	if (target->cpus.count >= target->chosen.count)
		return true;
	SCOPED(cpu_set) struct cpu_set absent = { 0 };
	for (size_t i = 0; i < target->chosen.count; i++)
		if (!cpu_set_has(&target->online, target->chosen.items[i]) &&
		    !cpu_set_add(&absent, target->chosen.items[i]))
			return FAIL_MEMORY(err);
	SCOPED(buffer) struct buffer text = { 0 };
	buffer_append_text(&text, absent.count > 1 ? "CPUs " : "CPU ");
	cpu_set_format(&absent, &text);
	buffer_printf(&text, " %s offline or absent; online are ", absent.count > 1 ? "are" : "is");
	cpu_set_format(&target->online, &text);
	if (target->cpus.count) {
		notify(notifier, NOTICE_WARNING, "%s", buffer_text(&text));
		return true;
	}
	error_set(err, STATUS_USAGE, NO_OFFSET, "%s", buffer_text(&text));
	error_hint(err, "name an online CPU with -C");
	err->name = REFUSED_CPU_OFFLINE;
	return false;
}

static bool choose_kind(struct target *target, const struct target_request *request,
			struct error *err)
{
	bool has_tasks = request->pids || request->tids;
	bool whole_cpus = request->all_cpus || request->cgroups;
	if (has_tasks && whole_cpus)
		return FAIL(err, STATUS_USAGE, "-p and -t can't be combined with -a or -G");
	if (request->user && (has_tasks || whole_cpus))
		return FAIL(err, STATUS_USAGE, "-u can't be combined with -p, -t, -a or -G");
	if (has_tasks || request->user || (request->all_cpus && request->by_thread))
		target->kind = TARGET_TASKS;
	else if (whole_cpus || (request->cpus && !request->command))
		target->kind = TARGET_CPUS;
	else
		target->kind = TARGET_COMMAND;
	return true;
}

bool target_resolve(struct target *target, const struct target_request *request,
		    const struct capture_system *system, const struct notifier *notifier,
		    struct error *err)
{
	*target = (struct target){ 0 };
	if (request->cpus && !*request->cpus)
		return FAIL(err, STATUS_USAGE, "the list of CPUs is empty");
	if (!choose_kind(target, request, err) ||
	    (request->cpus && !cpu_set_parse(&target->chosen, request->cpus, err)) ||
	    !target_rescan_cpus(target, system, err) || !check_chosen_cpus(target, notifier, err))
		return false;
	if (request->cpus && target->kind == TARGET_COMMAND)
		notify(notifier, NOTICE_NOTE,
		       "following only the command on CPUs %s; add -a for all that runs there",
		       request->cpus);
	return add_processes(target, request, system, notifier, err) &&
	       add_user(target, request, system, err) &&
	       add_each(target, system, request->tids, add_thread, err) &&
	       add_each(target, system, request->cgroups, add_cgroup, err) &&
	       scan_threads(target, system, err);
}

void target_free(struct target *target)
{
	cpu_set_free(&target->online);
	cpu_set_free(&target->chosen);
	cpu_set_free(&target->cpus);
	for (size_t i = 0; i < target->cgroups.count; i++) {
		free(target->cgroups.items[i].name);
		drop_fd(&target->cgroups.items[i].fd);
	}
	free(target->cgroups.items);
	free(target->processes.items);
	free(target->threads.items);
	*target = (struct target){ 0 };
}

const struct target_cgroup *target_cgroup_of(const struct target *target,
					     const struct event_spec *spec)
{
	size_t index = target->cgroups.count == 1 ? 0 : spec->position;
	if (spec->position == NOT_WRITTEN || index >= target->cgroups.count ||
	    target->cgroups.items[index].fd < 0)
		return NULL;
	return &target->cgroups.items[index];
}

static bool check_cgroups(const struct target *target, const struct event_specs *specs,
			  struct error *err)
{
	size_t written = 0;
	for (size_t i = 0; i < specs->count; i++) {
		const struct event_spec *spec = &specs->items[i];
		const struct target_cgroup *own = target_cgroup_of(target, spec);
		const struct target_cgroup *leaders =
			target_cgroup_of(target, &specs->items[spec->leader]);
		if (own != leaders && (!own || !leaders || strcmp(own->name, leaders->name) != 0))
			return FAIL(err, STATUS_USAGE, "%s is not in the same cgroup as its leader",
				    spec->name);
		if (own && spec->kind == PMU_UNCORE)
			return FAIL(err, STATUS_USAGE,
				    "%s counts for a whole package, not for a cgroup", spec->name);
		if (spec->position != NOT_WRITTEN)
			written = MAX(written, spec->position + 1);
	}
	if (target->cgroups.count <= 1 || target->cgroups.count == written)
		return true;
	error_set(err, STATUS_USAGE, NO_OFFSET, "-G names %zu cgroups for %zu events",
		  target->cgroups.count, written);
	error_hint(err, "name one cgroup for all events, or one for each: -e cycles,cycles -G a,b");
	return false;
}

bool target_place_events(const struct target *target, struct event_specs *specs,
			 const struct capture_system *system, struct error *err)
{
	return check_cgroups(target, specs, err) &&
	       event_specs_place(specs, system, &target->cpus, err);
}
