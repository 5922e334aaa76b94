/* file: whole reads and writes, and safe opening. Failures return -1 or false with errno set. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <errno.h>
#include <poll.h>
#include <sys/types.h>

/*
 * For paths that a recording names. Never blocks and never opens a device: what is not a regular
 * file fails with EINVAL.
 */
int file_open_regular(const char *path);

/* Appends what is left of `fd`, also when it has no size, as in /proc. EFBIG past `limit`. */
MUST_CHECK bool file_read_rest(int fd, size_t limit, struct buffer *contents);
MUST_CHECK bool file_read_path(const char *path, size_t limit, struct buffer *contents);

/* Fewer than `size` bytes only at the end of the file. */
ssize_t file_read_at(int fd, void *data, size_t size, uint64_t offset);

/* After a failed read or write. Waits for POLLIN or POLLOUT if the call would have blocked. */
bool file_may_retry(int fd, short readiness);

MUST_CHECK bool file_write(int fd, const void *data, size_t size);
MUST_CHECK bool file_write_at(int fd, const void *data, size_t size, uint64_t offset);

static inline bool file_is_out_of_room(int os_error)
{
	return os_error == ENOSPC || os_error == EDQUOT;
}

/* Then a file that can't be opened or read may well be there. */
static inline bool file_lacks_resources(int os_error)
{
	return os_error == ENOMEM || os_error == EMFILE || os_error == ENFILE;
}

/* Whether both paths lead to one regular file. */
bool file_is_same(const char *path, const char *other);

/* An unlinked file in $TMPDIR, or else /tmp. */
int file_open_temporary(struct error *err);

/* Named files that are not on disk under their names: the entries of a pack. */
struct file_source {
	/* A new descriptor for a regular file, at offset 0; or -1 with errno, ENOENT if absent. */
	int (*open)(void *context, const char *name);
	void *context;
};
