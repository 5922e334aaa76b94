/*
 * system: what capture asks of the kernel, as a table that tests replace.
 *
 * Calls fail as the system calls do, with -1 or NULL and errno. A fake hands out real descriptors,
 * so close() and poll() need no entry.
 */
#pragma once

#include "base/buffer.h"
#include "base/procfs.h"
#include "base/scoped.h"

#include <linux/perf_event.h>
#include <sys/types.h>

struct capture_system {
	int (*open_event)(void *context, struct perf_event_attr *attr, int pid, int cpu,
			  int group_fd, unsigned long flags);
	int (*ioctl)(void *context, int fd, unsigned long request, unsigned long argument);
	ssize_t (*read)(void *context, int fd, void *data, size_t size);
	void *(*map)(void *context, int fd, size_t size); /* shared and writable */
	void (*unmap)(void *context, void *address, size_t size);
	void *context;

	const char *sys_root;  /* "/sys" */
	const char *proc_root; /* "/proc" */
};

extern const struct capture_system real_system;

#define FOREIGN_PROC_REMEDY "mount this pid namespace's own /proc, as 'unshare --mount-proc' does"

/* Replaces `text` with a small file's contents, less trailing white space, and a NUL after them. */
MUST_CHECK bool system_read_text(struct buffer *text, const char *path_format, ...)
	PRINTF_LIKE(2, 3);

/* Zeroed is empty. */
struct folder {
	char **items;
	size_t count, capacity;
};

/* Fills `folder` with the names in it that start with no dot, with numbers in their order. */
MUST_CHECK bool system_list_folder(struct folder *folder, const char *path_format, ...)
	PRINTF_LIKE(2, 3);

/* For SCOPED(folder). */
void drop_folder(struct folder *folder);

/* Where a file system of `type` is mounted, with `option` unless that is NULL. ENOENT if nowhere.
 */
MUST_CHECK bool system_find_mount(const struct capture_system *system, const char *type,
				  const char *option, struct buffer *path);

/* The rest of a line such as "Tgid:" in /proc/TASK/status. TASK is "self" or an entry of procfs. */
MUST_CHECK bool system_task_status(const struct capture_system *system, const char *task,
				   const char *key, struct buffer *value);

/* The sysctl kernel.NAME, such as "perf_event_paranoid"; `fallback` if it can't be read. */
int64_t system_setting(const struct capture_system *system, const char *name, int64_t fallback);

/* Whether this process has CAP_PERFMON or CAP_SYS_ADMIN where it counts: outside any container. */
bool system_is_privileged(const struct capture_system *system);

/* The same for CAP_SYS_ADMIN alone. */
bool system_is_administrator(const struct capture_system *system);

/* 0 if there is no such clock. */
uint64_t system_clock_ns(clockid_t clock);

/* CLOCK_MONOTONIC. */
uint64_t system_now_ns(void);

/* For less than a second. Signals do not shorten it. */
void system_sleep_ms(long milliseconds);
