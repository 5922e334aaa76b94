/*
 * procfs: finds tasks in a /proc that may belong to another pid namespace than this process does.
 *
 * An id is what system calls and records call a task here; an entry is its number in /proc. They
 * differ after `unshare --pid` without a new /proc, where /proc/ID is some other process.
 */
#pragma once

#include <sys/types.h>

enum {
	PROCFS_FOREIGN = -1, /* this process is not in it at all */
};

struct procfs {
	const char *root;
	int depth; /* how many namespaces this process is below that of /proc; or PROCFS_FOREIGN */
};

/* Borrows `root`, which is "/proc" outside tests. */
struct procfs procfs_at(const char *root);

/* 0 with errno if there is none: ESRCH for a task that is gone, ENOTSUP if it can't be told. */
pid_t procfs_entry_of(struct procfs proc, pid_t id);

/* For a task that is known to be in this namespace or below it. 0 with errno on failure. */
pid_t procfs_id_of(struct procfs proc, pid_t entry);

/* The same for any process. One of another namespace gives ESRCH. */
pid_t procfs_process_id_of(struct procfs proc, pid_t entry);

/* What a task is called in its own namespace; 0 if that can't be read. */
pid_t procfs_innermost_id_of(const char *root, pid_t entry);
