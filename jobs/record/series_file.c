#include "jobs/record/series_file.h"

#include "base/file.h"
#include "base/scoped.h"
#include "jobs/record/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

bool series_check_output(const struct shelf *shelf, struct error *err)
{
	struct stat status;
	if (!stat(shelf->output, &status) && !S_ISREG(status.st_mode)) {
		error_set(err, STATUS_USAGE, NO_OFFSET,
			  "%s is no regular file, so there can't be files named after it",
			  shelf->output);
		error_hint(err, "give -o the start of the files' names, such as DIR/perf.data");
		return false;
	}
	SCOPED(fd) int fd = file_open_regular(shelf->output);
	if (fd < 0 || !flock(fd, LOCK_SH | LOCK_NB) || errno != EWOULDBLOCK)
		return true;
	error_set(err, STATUS_SYSTEM, NO_OFFSET, "another recorder is writing %s", shelf->output);
	error_hint(err, "choose another name with -o");
	return false;
}

void series_file_path(const struct series_file *file, const struct shelf *shelf,
		      char path[static PATH_MAX])
{
	if (file->is_current)
		shelf_path(shelf, 0, path);
	else
		shelf_side_path(shelf, file->made, "part", path);
}

bool series_file_create(struct series_file *file, struct shelf *shelf, shelf_stamp now,
			struct error *err)
{
	*file = (struct series_file){ -1, now };
	char path[PATH_MAX];
	series_file_path(file, shelf, path);
	while ((file->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, RECORDING_MODE)) < 0) {
		int cause = errno;
		if (!file_is_out_of_room(cause) || !shelf_make_room(shelf))
			return FAIL_OS(err, cause, "can't write %s", path);
	}
	flock(file->fd, LOCK_EX | LOCK_NB); /* only to be seen, where the file system allows */
	return true;
}

void series_file_close(struct series_file *file, const struct shelf *shelf)
{
	if (file->fd >= 0 && !file->is_in_use) {
		char path[PATH_MAX];
		series_file_path(file, shelf, path);
		unlink(path);
	}
	drop_fd(&file->fd);
}

static bool move(const char *from, const char *to, struct error *err)
{
	if (!lstat(to, &(struct stat){ 0 }))
		errno = EEXIST;
	else if (!rename(from, to))
		return true;
	return FAIL_OS(err, errno, "can't rename %s to %s", from, to);
}

static bool is_at(const struct series_file *file, const char *path)
{
	struct stat own, there;
	return !fstat(file->fd, &own) && !lstat(path, &there) && own.st_dev == there.st_dev &&
	       own.st_ino == there.st_ino;
}

bool series_file_come_forward(struct series_file *file, const struct shelf *shelf,
			      struct error *err)
{
	char path[PATH_MAX];
	if (!lstat(shelf->output, &(struct stat){ 0 })) {
		shelf_side_path(shelf, file->made, "old", path);
		if (!move(shelf->output, path, err))
			return false;
		notify(shelf->notifier, NOTICE_NOTE, "the earlier %s is now %s", shelf->output,
		       path);
	}
	series_file_path(file, shelf, path);
	return file->is_current = file->is_in_use = move(path, shelf->output, err);
}

bool series_file_step_back(struct series_file *file, const struct shelf *shelf, struct error *err)
{
	char path[PATH_MAX];
	shelf_side_path(shelf, file->made, "part", path);
	file->is_current = is_at(file, shelf->output) && !move(shelf->output, path, err);
	return !file->is_current;
}

bool series_file_publish(struct series_file *file, const struct shelf *shelf, shelf_stamp stamp,
			 bool *is_there, struct error *err)
{
	char from[PATH_MAX], to[PATH_MAX];
	series_file_path(file, shelf, from);
	shelf_path(shelf, stamp, to);
	*is_there = is_at(file, from);
	/* Or a power cut could leave a part of the file under its final name. */
	if (fdatasync(file->fd) || close(take_fd(&file->fd)))
		return FAIL_OS(err, errno, "can't write %s", from);
	if (!*is_there)
		notify(shelf->notifier, NOTICE_WARNING,
		       "%s was moved or deleted while it was being written, so there is no %s",
		       shelf->output, to);
	return !*is_there || move(from, to, err);
}
