#include "base/output.h"

#include "base/file.h"
#include "base/page_gift.h"
#include "base/scoped.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
	DRAIN_AT = 128 << 10, /* stays in the L2 cache */
	PIPE_CAPACITY = 1 << 20,
	GIFTS_AFTER = 1 << 20, /* bytes; less output would not repay a huge page */
	MOST_LINKS = 40,
	MOST_NAME_ATTEMPTS = 1000,
};

static bool fail(struct output *out, int os_error, const char *action, struct error *err)
{
	out->os_error = os_error;
	error_set_os(err, os_error, "can't %s", action);
	error_in_file(err, out->name);
	if (os_error == ENOSPC || os_error == EDQUOT)
		error_hint(err, "free some space, or write somewhere else");
	return false;
}

static int folder_length(const char *path)
{
	return (int)(text_base_name(path) - path);
}

/* Where `path` leads, even if nothing is there yet, so that a link is kept and not replaced. */
static char *follow_links(const char *path)
{
	char *current = strdup(path);
	for (int i = 0; current && i < MOST_LINKS; i++) {
		char link[PATH_MAX], *next;
		ssize_t length = readlink(current, link, sizeof link);
		if (length <= 0)
			break;
		if (asprintf(&next, "%.*s%.*s", link[0] == '/' ? 0 : folder_length(current),
			     current, (int)length, link) < 0)
			next = NULL;
		free(current);
		current = next;
	}
	return current;
}

static void descriptor_path(int fd, char path[static 32])
{
	snprintf(path, 32, "/proc/self/fd/%d", fd);
}

/* Gives the open file a free name beside the target, or creates it under one. */
static bool take_temporary_name(struct output *out)
{
	char source[32];
	descriptor_path(out->fd, source);
	for (int attempt = 0; attempt < MOST_NAME_ATTEMPTS; attempt++) {
		char *name;
		if (asprintf(&name, "%.*s.pconv-%d-%d", folder_length(out->target), out->target,
			     (int)getpid(), attempt) < 0) {
			errno = ENOMEM;
			return false;
		}
		bool taken;
		if (out->fd >= 0) {
			taken = !linkat(AT_FDCWD, source, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
		} else {
			out->fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, out->mode);
			taken = out->fd >= 0;
		}
		if (taken) {
			out->temporary = name;
			return true;
		}
		int cause = errno;
		free(name);
		errno = cause;
		if (cause != EEXIST)
			break;
	}
	return false;
}

/* A file without a name leaves nothing behind, however the process ends. */
static bool create_unnamed(struct output *out)
{
	char folder[PATH_MAX], source[32];
	snprintf(folder, sizeof folder, "%.*s.", folder_length(out->target), out->target);
	out->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, out->mode);
	descriptor_path(out->fd, source);
	if (out->fd >= 0 && access(source, F_OK))
		drop_fd(&out->fd);
	return out->fd >= 0;
}

static bool is_standard_output(const struct stat *status)
{
	struct stat standard;
	return !fstat(STDOUT_FILENO, &standard) && standard.st_dev == status->st_dev &&
	       standard.st_ino == status->st_ino;
}

bool output_open(struct output *out, const char *path, enum output_access access, struct error *err)
{
	*out = (struct output){ .fd = STDOUT_FILENO, .name = "standard output" };
	struct stat status;
	bool exists = path && !stat(path, &status);
	int missing_because = errno;
	if (!path || !strcmp(path, "-") || (exists && is_standard_output(&status))) {
		/* Fewer, larger transfers. It fails on anything but a pipe. */
		out->is_pipe = fcntl(out->fd, F_SETPIPE_SZ, PIPE_CAPACITY) >= 0;
		return true;
	}

	*out = (struct output){ .fd = -1,
				.owns_fd = true,
				.mode = access == OUTPUT_PRIVATE ? 0600 : 0666,
				.name = path };
	if (!exists && (missing_because != ENOENT || !path[0]))
		return fail(out, missing_because, "create", err);
	if (access == OUTPUT_APPENDED || (exists && !S_ISREG(status.st_mode))) {
		int appending = access == OUTPUT_APPENDED ? O_APPEND | O_CREAT : 0;
		out->fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC | appending, out->mode);
		return out->fd >= 0 || fail(out, errno, "open for writing", err);
	}
	out->target = follow_links(path);
	if (!out->target)
		return FAIL_MEMORY(err);
	if (!create_unnamed(out) && !take_temporary_name(out))
		return fail(out, errno, "create", err);
	if (exists && access == OUTPUT_AS_USUAL && fchmod(out->fd, status.st_mode & 0777) &&
	    errno != EPERM && errno != ENOTSUP)
		return fail(out, errno, "keep the file's permissions", err);
	return true;
}

static bool gives_pages(const struct output *out, const struct buffer *buffer)
{
	return out->is_pipe && page_gift_is_ready(buffer);
}

bool output_write(struct output *out, const void *data, size_t size, struct error *err)
{
	if (out->buffer.failed)
		return FAIL_MEMORY(err);
	if (out->os_error)
		return fail(out, out->os_error, "write", err);
	struct buffer *buffer = &out->buffer;
	bool gifts_are_due =
		out->written < GIFTS_AFTER && (out->written += buffer->size) >= GIFTS_AFTER;
	bool sent = gives_pages(out, buffer) && buffer->size >= DRAIN_AT
			    ? page_gift_send(buffer, out->fd)
			    : file_write(out->fd, buffer->data, buffer->size);
	if (!sent || !file_write(out->fd, data, size))
		return fail(out, errno, "write", err);
	buffer->size = 0;
	if (out->is_pipe && gifts_are_due)
		page_gift_prepare(buffer);
	return true;
}

bool output_drain(struct output *out, struct error *err)
{
	size_t enough = gives_pages(out, &out->buffer) ? PAGE_GIFT_SIZE - DRAIN_AT : DRAIN_AT;
	return (out->buffer.size < enough && !out->buffer.failed) ||
	       output_write(out, NULL, 0, err);
}

bool output_append(struct output *out, struct bytes data, struct error *err)
{
	if (!out->is_pipe && data.size >= DRAIN_AT)
		return output_write(out, data.data, data.size, err);
	for (size_t done = 0; done < data.size; done += DRAIN_AT) {
		buffer_append(&out->buffer, data.data + done, MIN(data.size - done, DRAIN_AT));
		if (!output_drain(out, err))
			return false;
	}
	return true;
}

size_t output_prepare_piece(const struct output *out, struct buffer *piece)
{
	bool is_gift = out->is_pipe && out->written >= GIFTS_AFTER &&
		       (page_gift_is_ready(piece) || page_gift_prepare(piece));
	return is_gift ? PAGE_GIFT_SIZE - 1 : 2 * DRAIN_AT;
}

bool output_write_piece(struct output *out, struct buffer *piece, struct error *err)
{
	if (!output_write(out, NULL, 0, err))
		return false;
	out->written += piece->size;
	bool sent = gives_pages(out, piece) ? page_gift_send(piece, out->fd)
					    : file_write(out->fd, piece->data, piece->size);
	piece->size = 0;
	return sent || fail(out, errno, "write", err);
}

bool output_commit(struct output *out, struct error *err)
{
	if (!output_write(out, NULL, 0, err))
		return false;
	if (out->target && !out->temporary && !take_temporary_name(out))
		return fail(out, errno, "create", err);
	/* Some file systems report a failed write only on close; closing a duplicate asks them. */
	int fd = out->owns_fd ? take_fd(&out->fd) : fcntl(out->fd, F_DUPFD_CLOEXEC, 0);
	if (fd >= 0 && close(fd))
		return fail(out, errno, "write", err);
	if (out->target && rename(out->temporary, out->target))
		return fail(out, errno, "replace", err);
	free(out->temporary);
	out->temporary = NULL;
	return true;
}

void output_close(struct output *out)
{
	if (out->owns_fd)
		drop_fd(&out->fd);
	if (out->temporary)
		unlink(out->temporary);
	free(out->temporary);
	free(out->target);
	buffer_free(&out->buffer);
	*out = (struct output){ .fd = -1 };
}
