#include "base/file.h"

#include "base/scoped.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

int file_open_regular(const char *path)
{
	/* Merely opening some devices acts on them, so look first, and again for a swap. */
	struct stat status;
	if (stat(path, &status))
		return -1;
	if (S_ISREG(status.st_mode)) {
		int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
		if (fd < 0 || (!fstat(fd, &status) && S_ISREG(status.st_mode)))
			return fd;
		close(fd);
	}
	errno = EINVAL;
	return -1;
}

bool file_read_rest(int fd, size_t limit, struct buffer *contents)
{
	for (size_t total = 0; total <= limit;) {
		size_t step = MIN(MAX(total, 4096), 1 << 20);
		uint8_t *room = buffer_reserve(contents, step);
		if (!room) {
			errno = ENOMEM;
			return false;
		}
		ssize_t got = read(fd, room, step);
		if (got < 0 && errno == EINTR)
			continue;
		if (got <= 0)
			return got == 0;
		contents->size += (size_t)got;
		total += (size_t)got;
	}
	errno = EFBIG;
	return false;
}

bool file_read_path(const char *path, size_t limit, struct buffer *contents)
{
	int fd = file_open_regular(path);
	if (fd < 0)
		return false;
	bool ok = file_read_rest(fd, limit, contents);
	int cause = errno;
	close(fd);
	errno = cause;
	return ok;
}

ssize_t file_read_at(int fd, void *data, size_t size, uint64_t offset)
{
	size_t done = 0;
	while (done < size) {
		ssize_t got = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));
		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return -1;
		if (!got)
			break;
		done += (size_t)got;
	}
	return (ssize_t)done;
}

bool file_may_retry(int fd, short readiness)
{
	/* The other users of an inherited descriptor may have made it non-blocking. */
	return (errno == EAGAIN && poll(&(struct pollfd){ fd, readiness }, 1, -1) >= 0) ||
	       errno == EINTR;
}

bool file_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		const char *rest = (const char *)data + done;
		ssize_t put = offset == NO_OFFSET
				      ? write(fd, rest, size - done)
				      : pwrite(fd, rest, size - done, (off_t)(offset + done));
		if (put < 0 && !file_may_retry(fd, POLLOUT))
			return false;
		done += (size_t)MAX(put, 0);
	}
	return true;
}

bool file_write(int fd, const void *data, size_t size)
{
	return file_write_at(fd, data, size, NO_OFFSET);
}

bool file_is_same(const char *path, const char *other)
{
	struct stat a, b;
	return !stat(path, &a) && !stat(other, &b) && S_ISREG(a.st_mode) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

int file_open_temporary(struct error *err)
{
	const char *folder = secure_getenv("TMPDIR");
	if (!folder || !folder[0])
		folder = "/tmp";
	int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (fd >= 0)
		return fd;

	char path[PATH_MAX];
	snprintf(path, sizeof path, "%s/pconv-XXXXXX", folder);
	fd = mkostemp(path, O_CLOEXEC);
	if (fd >= 0) {
		unlink(path);
	} else {
		error_set_os(err, errno, "can't make a temporary file in %s", folder);
		error_hint(err, "set TMPDIR to a folder that you can write to");
	}
	return fd;
}
