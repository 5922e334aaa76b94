#include "jobs/record/destination.h"

#include "base/scoped.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static bool open_stdout(struct record_file *file, struct error *err)
{
	file->name = "standard output";
	file->is_stream = file->is_stdout = true;
	if (isatty(STDOUT_FILENO))
		return FAIL(
			err, STATUS_USAGE,
			"won't write a recording to a terminal; pipe it, or name a file with -o");
	file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	return file->fd >= 0 || FAIL_OS(err, errno, "can't write to standard output");
}

static bool refuse(const struct record_file *file, struct error *err)
{
	error_set_os(err, errno, "can't write %s", file->name);
	if (err->os_error != EINTR)
		error_hint(err, "choose another place with -o");
	return false;
}

static bool open_beside(struct record_file *file, struct error *err)
{
	if (!realpath(file->name, file->target))
		return refuse(file, err);
	snprintf(file->temporary, sizeof file->temporary, "%s.XXXXXX", file->target);
	file->fd = mkostemp(file->temporary, O_CLOEXEC);
	if (file->fd >= 0)
		return true;
	file->temporary[0] = 0;
	return refuse(file, err);
}

bool record_file_open(struct record_file *file, const char *path, struct error *err)
{
	*file = (struct record_file){ .fd = -1, .oldest_fd = -1, .name = path };
	if (!strcmp(path, "-"))
		return open_stdout(file, err);

	struct stat status, out;
	bool exists = !stat(path, &status);
	if (!exists && errno != ENOENT)
		return refuse(file, err);
	if (exists && S_ISREG(status.st_mode) && status.st_size)
		return open_beside(file, err);

	file->is_stream = exists && !S_ISREG(status.st_mode);
	file->is_stdout = exists && !fstat(STDOUT_FILENO, &out) && out.st_dev == status.st_dev &&
			  out.st_ino == status.st_ino && !S_ISCHR(status.st_mode);
	int access = file->is_stream ? O_WRONLY : O_RDWR | O_CREAT | O_TRUNC;
	file->fd = open(path, access | O_NOCTTY | O_CLOEXEC, RECORDING_MODE);
	if (file->fd < 0)
		return refuse(file, err);
	file->is_new = !exists;
	if (exists && !file->is_stream)
		fchmod(file->fd, RECORDING_MODE); /* only its owner may; anyone else meant it so */
	return true;
}

bool record_file_install(struct record_file *file, struct error *err)
{
	if (file->temporary[0]) {
		char old[sizeof file->temporary];
		snprintf(old, sizeof old, "%s.old", file->target);
		/* Samples flow by now. Freeing a large file, or renaming over one, takes too long.
		 */
		file->oldest_fd = open(old, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		unlink(old);
		if (rename(file->target, old) && errno != ENOENT)
			return FAIL_OS(err, errno, "can't keep the earlier recording as %s", old);
		if (rename(file->temporary, file->target))
			return refuse(file, err);
	}
	return file->is_installed = true;
}

bool record_file_commit(struct record_file *file, struct error *err)
{
	return !close(take_fd(&file->fd)) || FAIL_OS(err, errno, "can't write %s", file->name);
}

void record_file_close(struct record_file *file)
{
	if (!file->is_installed && file->fd >= 0) {
		if (file->temporary[0])
			unlink(file->temporary);
		else if (file->is_new)
			unlink(file->name);
		else if (!file->is_stream)
			(void)!ftruncate(file->fd, 0);
	}
	drop_fd(&file->fd);
	drop_fd(&file->oldest_fd);
}
