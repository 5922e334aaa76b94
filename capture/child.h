/*
 * child: a command that is forked first and runs later, so that events can be opened on it between.
 * If the parent dies before releasing it, the command never runs.
 */
#pragma once

#include "base/error.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/types.h>

/* What the command should inherit. Save it before changing any signal or limit. */
struct child_origin {
	struct rlimit descriptor_limit;
	sigset_t blocked, ignored;
	char **environment; /* NULL for this process's */
	bool is_apart;	    /* in a session of its own, without standard input; ended as a group */
};

/* Also stops ignoring SIGCHLD, which would discard the command's status. */
void child_origin_save(struct child_origin *origin);

/* Zeroed is no child. */
struct child {
	pid_t pid;
	int exit_fd; /* readable once it has ended; -1 before Linux 5.3, so poll with a timeout */
	int gate_fd;
	const char *name;
	bool is_apart, released, ended;

	/* Once ended: */
	int status;	  /* its exit status; 128 + a signal; 126 or 127 if it could not run */
	int fatal_signal; /* or 0 */
	struct rusage usage;
};

/* `stdout_fd` becomes its standard output, unless it is -1. Borrows `argv`. */
MUST_CHECK bool child_spawn(struct child *child, char *const argv[],
			    const struct child_origin *origin, int stdout_fd, struct error *err);

/* Returns once it has passed exec. On failure it has ended, and `status` is 126 or 127. */
MUST_CHECK bool child_release(struct child *child, struct error *err);

/* Never blocks. */
bool child_has_ended(struct child *child);

/* Sends SIGTERM, and SIGKILL if it is still there after two seconds; waits for it. */
void child_terminate(struct child *child);

/* Terminates it if it still runs. Closing twice is safe. */
void child_close(struct child *child);

/* For SCOPED(child). */
static inline void drop_child(struct child *child)
{
	child_close(child);
}
