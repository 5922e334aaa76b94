/* target: what to observe, from the flags that `record` and `stat` share to threads and CPUs. */
#pragma once

#include "base/notice.h"
#include "capture/events/event_spec.h"
#include "capture/users.h"

/* What becomes of the descendants of -p that already run. */
enum running_children {
	CHILDREN_IGNORED,
	CHILDREN_WARNED_OF,
	CHILDREN_FOLLOWED, /* --children */
};

/* Borrows its strings. Lists are comma-separated, as typed; NULL when not given. */
struct target_request {
	char *const *command; /* NULL-terminated; or NULL */
	const char *pids, *tids;
	const char *user; /* a name or a number */
	const char *cpus;
	const char *cgroups;	      /* one for all events, or one for each written event */
	struct event_filters filters; /* for the first list of events */
	enum running_children children;
	bool all_cpus;
	bool by_thread; /* -a then means every running thread, not whole CPUs */
	bool no_inherit;
	bool start_paused;    /* --delay -1 */
	uint64_t delay_ns;    /* before events are enabled */
	uint64_t duration_ns; /* counted from the end of the delay; 0 for no limit */
};

enum target_kind {
	TARGET_COMMAND, /* the command and what it starts */
	TARGET_TASKS,	/* running threads; a command only sets the duration */
	TARGET_CPUS,	/* all that runs there, or in the cgroups; likewise */
};

struct target_thread {
	pid_t pid, tid;
	pid_t entry;	   /* the thread's number in /proc */
	bool is_optional;  /* it was not named, so the others can do without it */
	bool is_forbidden; /* see target_may_skip() */
};

struct target_cgroup {
	char *name;
	int fd; /* -1 for an empty name, which means no cgroup */
};

struct target {
	enum target_kind kind;
	struct cpu_set online;
	struct cpu_set chosen;	       /* -C as given, or empty */
	struct cpu_set cpus;	       /* the online ones of those chosen, or all online ones */
	struct process_list processes; /* of -p, and then their descendants; or of `user` */
	size_t named_processes;
	bool follows_children, follows_user;
	uid_t user;			     /* or ANY_USER */
	ARRAY(struct target_thread) threads; /* of those and -t, each once, in the order found */
	ARRAY(struct target_cgroup) cgroups;
};

/*
 * -C narrows a command, -p, -t or -u to those CPUs. It observes whole CPUs only alone, or with -a
 * or -G. Call target_free() even on failure.
 */
MUST_CHECK bool target_resolve(struct target *target, const struct target_request *request,
			       const struct capture_system *system, const struct notifier *notifier,
			       struct error *err);
void target_free(struct target *target);

/* For SCOPED(target). */
static inline void drop_target(struct target *target)
{
	target_free(target);
}

static inline bool target_gains_processes(const struct target *target)
{
	return target->follows_children || target->follows_user;
}

/*
 * Appends the new processes, if it gains any, and the threads that `processes` have gained.
 * Where forks are likely, it waits a moment for one that is under way.
 */
MUST_CHECK bool target_rescan_threads(struct target *target, const struct capture_system *system,
				      bool has_been_growing, struct error *err);

/* After an event failed to open on it: whether it has ended, or is optional and forbidden. */
bool target_may_skip(struct target_thread *thread, const struct error *err);
void target_warn_of_forbidden(const struct target *target, const struct notifier *notifier);

/* For when no event has opened on any thread: fails if that is for lack of permission. */
MUST_CHECK bool target_check_forbidden(const struct target *target, struct error *err);

/* Reads `online` and `cpus` anew. */
MUST_CHECK bool target_rescan_cpus(struct target *target, const struct capture_system *system,
				   struct error *err);

/* Whether any process or thread that is followed still runs. */
bool target_is_alive(const struct target *target, const struct capture_system *system);

/* Whether it has been removed. A new cgroup of the same name is another one. */
bool target_cgroup_is_gone(const struct target_cgroup *cgroup);

/* Places the events on `cpus`, and checks that the cgroups pair up with them. */
MUST_CHECK bool target_place_events(const struct target *target, struct event_specs *specs,
				    const struct capture_system *system, struct error *err);

/* The cgroup that an event is limited to, or NULL. */
const struct target_cgroup *target_cgroup_of(const struct target *target,
					     const struct event_spec *spec);
