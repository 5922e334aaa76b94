#include "base/procfs.h"

#include "base/file.h"
#include "base/libc.h"
#include "base/scoped.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Old headers lack these. The number is the same wherever pconv records. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#define OPEN_A_THREAD O_EXCL

enum {
	MOST_LEVELS = 33,
	LONGEST_LINE = 512,
};

/* A task's numbers, from the namespace of /proc inwards. */
struct ids {
	pid_t at[MOST_LEVELS];
	int count;
};

static pid_t none(int os_error)
{
	errno = os_error;
	return 0;
}

static struct ids parse_ids(const char *text)
{
	struct ids ids = { 0 };
	for (char *end; ids.count < MOST_LEVELS; text = end) {
		long id = strtol(text, &end, 10);
		if (id <= 0 || id > INT_MAX)
			break;
		ids.at[ids.count++] = (pid_t)id;
	}
	return ids;
}

/* The numbers on the line that starts with `key`; none, with errno, if there is no such line. */
static struct ids PRINTF_LIKE(2, 3) read_ids(const char *key, const char *path_format, ...)
{
	char path[PATH_MAX], piece[4096], line[LONGEST_LINE];
	va_list args;
	va_start(args, path_format);
	vsnprintf(path, sizeof path, path_format, args);
	va_end(args);
	SCOPED(fd) int fd = file_open_regular(path);
	ssize_t size = -1;
	size_t length = 0;
	for (uint64_t offset = 0;
	     fd >= 0 && (size = file_read_at(fd, piece, sizeof piece, offset)) > 0;
	     offset += (uint64_t)size) {
		for (ssize_t i = 0; i < size; i++) {
			if (piece[i] != '\n') {
				line[length] = piece[i];
				length = MIN(length + 1, sizeof line - 1);
				continue;
			}
			line[length] = 0;
			length = 0;
			if (!strncmp(line, key, strlen(key))) {
				errno = ESRCH; /* for a line without a number */
				return parse_ids(line + strlen(key));
			}
		}
	}
	if (!size)
		errno = ENOTSUP;
	return (struct ids){ 0 };
}

static bool self_leads_nowhere(const char *root)
{
	char path[PATH_MAX];
	struct stat status;
	snprintf(path, sizeof path, "%s/self", root);
	return stat(path, &status) && errno == ENOENT && !lstat(path, &status);
}

struct procfs procfs_at(const char *root)
{
	struct ids own = read_ids("NSpid:", "%s/self/status", root);
	if (own.count)
		return (struct procfs){ root, own.count - 1 };
	/* Linux before 4.1 lists no namespaces. */
	own = read_ids("Pid:", "%s/self/status", root);
	bool is_foreign = own.count ? own.at[0] != getpid() : self_leads_nowhere(root);
	return (struct procfs){ root, is_foreign ? PROCFS_FOREIGN : 0 };
}

pid_t procfs_entry_of(struct procfs proc, pid_t id)
{
	if (id <= 0)
		return none(ESRCH);
	if (proc.depth <= 0)
		return proc.depth ? none(ENOTSUP) : id;
	if (id == getpid())
		return read_ids("Pid:", "%s/self/status", proc.root).at[0];
	if (id == own_thread_id())
		return read_ids("Pid:", "%s/thread-self/status", proc.root).at[0];

	/* /proc describes a pidfd by its own numbers. Those of threads came with Linux 6.9. */
	SCOPED(fd) int fd = (int)syscall(SYS_pidfd_open, id, OPEN_A_THREAD);
	if (fd < 0 && errno == EINVAL)
		fd = (int)syscall(SYS_pidfd_open, id, 0);
	if (fd >= 0)
		return read_ids("Pid:", "%s/self/fdinfo/%d", proc.root, fd).at[0];
	return none(errno == EINVAL || errno == ENOSYS || errno == EPERM ? ENOTSUP : errno);
}

pid_t procfs_id_of(struct procfs proc, pid_t entry)
{
	if (proc.depth <= 0)
		return proc.depth ? none(ENOTSUP) : entry;
	struct ids ids = read_ids("NSpid:", "%s/%d/status", proc.root, entry);
	return proc.depth < ids.count ? ids.at[proc.depth] : none(ids.count ? ESRCH : errno);
}

pid_t procfs_process_id_of(struct procfs proc, pid_t entry)
{
	/* A namespace beside this one is just as deep, so only the way back tells them apart. */
	pid_t id = procfs_id_of(proc, entry), found = id ? procfs_entry_of(proc, id) : 0;
	return found == entry ? id : none(found ? ESRCH : errno);
}

pid_t procfs_innermost_id_of(const char *root, pid_t entry)
{
	struct ids ids = read_ids("NSpid:", "%s/%d/status", root, entry);
	return ids.count ? ids.at[ids.count - 1] : 0;
}
