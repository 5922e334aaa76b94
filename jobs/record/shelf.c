#include "jobs/record/shelf.h"

#include "base/file.h"
#include "base/scoped.h"
#include "base/text.h"
#include "capture/system.h"
#include "format/checksum.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

enum {
	STAMP_DIGITS = 16,
	LONGEST_ENDING = sizeof "-.part" - 1 + STAMP_DIGITS,
	/* Beyond the count, so that a command that hangs can't fill the disk. */
	MOST_EXTRA_WAITING = 100,
};

enum shelved_state {
	SHELVED_FREE,
	SHELVED_WAITING,
	SHELVED_LENT,
	SHELVED_GONE,
};

struct shelved {
	shelf_stamp stamp;
	enum shelved_state state;
};

/* Names. */

void shelf_path(const struct shelf *shelf, shelf_stamp stamp, char path[static PATH_MAX])
{
	if (stamp)
		snprintf(path, PATH_MAX, "%s.%0*" PRIu64, shelf->output, STAMP_DIGITS, stamp);
	else
		snprintf(path, PATH_MAX, "%s", shelf->output);
}

void shelf_side_path(const struct shelf *shelf, shelf_stamp stamp, const char *kind,
		     char path[static PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s-%0*" PRIu64 ".%s", shelf->output, STAMP_DIGITS, stamp, kind);
}

/* Local time would run backwards once a year. */
static shelf_stamp stamp_of(uint64_t centisecond)
{
	struct tm t = { 0 };
	gmtime_r(&(time_t){ (time_t)(centisecond / 100) }, &t);
	const int pairs[] = { t.tm_mon + 1, t.tm_mday, t.tm_hour,
			      t.tm_min,	    t.tm_sec,  (int)(centisecond % 100) };
	shelf_stamp stamp = (shelf_stamp)t.tm_year + 1900;
	for (size_t i = 0; i < COUNT_OF(pairs); i++)
		stamp = 100 * stamp + (shelf_stamp)pairs[i];
	return stamp;
}

static bool exists(const struct shelf *shelf, shelf_stamp stamp)
{
	char path[PATH_MAX];
	shelf_path(shelf, stamp, path);
	return !lstat(path, &(struct stat){ 0 });
}

static bool is_taken(const struct shelf *shelf, shelf_stamp stamp)
{
	char part[PATH_MAX], old[PATH_MAX];
	shelf_side_path(shelf, stamp, "part", part);
	shelf_side_path(shelf, stamp, "old", old);
	struct stat status;
	return exists(shelf, stamp) || !lstat(part, &status) || !lstat(old, &status);
}

shelf_stamp shelf_next_stamp(struct shelf *shelf)
{
	uint64_t now = system_clock_ns(CLOCK_REALTIME) / 10000000;
	shelf_stamp stamp;
	do
		stamp = stamp_of(shelf->last_centisecond = MAX(now, shelf->last_centisecond + 1));
	while (is_taken(shelf, stamp));
	return stamp;
}

/* The files of earlier runs. */

static bool is_own(const struct shelf *shelf, shelf_stamp stamp)
{
	char path[PATH_MAX];
	shelf_path(shelf, stamp, path);
	struct stat status;
	if (lstat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	uint8_t seal[SEAL_SIZE];
	SCOPED(fd) int fd = file_open_regular(path);
	return fd >= 0 && file_read_at(fd, seal, sizeof seal, SEAL_OFFSET) == sizeof seal &&
	       seal_is_of_whole_file(seal, (uint64_t)status.st_size);
}

static int oldest_first(const void *a, const void *b)
{
	shelf_stamp x = ((const struct shelved *)a)->stamp, y = ((const struct shelved *)b)->stamp;
	return (x > y) - (x < y);
}

static bool find_earlier_files(struct shelf *shelf, const char *folder, struct error *err)
{
	const char *base = text_base_name(shelf->output);
	size_t length = strlen(base);
	SCOPED(dir) DIR *entries = opendir(folder);
	if (!entries)
		return FAIL_OS(err, errno, "can't look for earlier files in %s", folder);
	for (const struct dirent *entry; (entry = readdir(entries));) {
		const char *name = entry->d_name;
		shelf_stamp stamp;
		if (strlen(name) == length + 1 + STAMP_DIGITS && text_starts_with(name, base) &&
		    name[length] == '.' && text_to_u64(name + length + 1, 10, &stamp) && stamp &&
		    is_own(shelf, stamp) && !ARRAY_PUSH(&shelf->files, (struct shelved){ stamp }))
			return FAIL_MEMORY(err);
	}
	if (shelf->files.count)
		qsort(shelf->files.items, shelf->files.count, sizeof *shelf->files.items,
		      oldest_first);
	return true;
}

bool shelf_open(struct shelf *shelf, struct error *err)
{
	const char *base = text_base_name(shelf->output);
	char folder[PATH_MAX];
	snprintf(folder, sizeof folder, "%.*s.", (int)(base - shelf->output), shelf->output);
	if (strlen(base) + LONGEST_ENDING > NAME_MAX ||
	    strlen(shelf->output) + LONGEST_ENDING >= PATH_MAX)
		errno = ENAMETOOLONG;
	else if (!base[0])
		errno = EISDIR;
	else if (!faccessat(AT_FDCWD, folder, W_OK | X_OK, AT_EACCESS))
		return !shelf->most_files || find_earlier_files(shelf, folder, err);
	error_set_os(err, errno, "can't write %s", shelf->output);
	error_hint(err, "choose another place with -o");
	return false;
}

void shelf_close(struct shelf *shelf)
{
	free(shelf->files.items);
	pthread_mutex_destroy(&shelf->lock);
}

/* Deleting. The caller holds the lock. */

static void tidy(struct shelf *shelf)
{
	size_t kept = 0, waiting = 0;
	for (size_t i = 0; i < shelf->files.count; i++) {
		struct shelved file = shelf->files.items[i];
		if (file.state != SHELVED_GONE && (shelf->most_files || file.state != SHELVED_FREE))
			shelf->files.items[kept++] = file;
		waiting += file.state == SHELVED_WAITING;
	}
	shelf->waiting = waiting;
	shelf->files.count = kept;
}

/* The command may have moved a file away, or put something else in its place. */
static bool delete_file(const struct shelf *shelf, struct shelved *file)
{
	char path[PATH_MAX];
	shelf_path(shelf, file->stamp, path);
	bool was_waiting = file->state == SHELVED_WAITING;
	file->state = SHELVED_GONE;
	if (!is_own(shelf, file->stamp))
		return false;
	if (unlink(path)) {
		notify(shelf->notifier, NOTICE_WARNING, "can't delete %s: %s", path,
		       strerror(errno));
		return false;
	}
	if (was_waiting)
		notify(shelf->notifier, NOTICE_WARNING,
		       "deleted %s before its --on-file command could run", path);
	return true;
}

static void keep_to_count(struct shelf *shelf)
{
	bool may_be_too_many = shelf->most_files && shelf->files.count > shelf->most_files;
	for (size_t i = 0; may_be_too_many && i < shelf->files.count; i++) {
		struct shelved *file = &shelf->files.items[i];
		if (file->state == SHELVED_FREE && !exists(shelf, file->stamp))
			file->state = SHELVED_GONE;
	}
	tidy(shelf);
	for (size_t i = 0; may_be_too_many && i + shelf->most_files < shelf->files.count; i++) {
		struct shelved *file = &shelf->files.items[i];
		if (file->state == SHELVED_FREE ||
		    (file->state == SHELVED_WAITING &&
		     i + shelf->most_files + MOST_EXTRA_WAITING < shelf->files.count))
			delete_file(shelf, file);
	}
	tidy(shelf);
}

bool shelf_add(struct shelf *shelf, shelf_stamp stamp, struct error *err)
{
	pthread_mutex_lock(&shelf->lock);
	bool ok = ARRAY_PUSH(&shelf->files, (struct shelved){ stamp, shelf->lends ? SHELVED_WAITING
										  : SHELVED_FREE });
	keep_to_count(shelf);
	pthread_mutex_unlock(&shelf->lock);
	return ok || FAIL_MEMORY(err);
}

bool shelf_make_room(struct shelf *shelf)
{
	bool has_deleted = false;
	pthread_mutex_lock(&shelf->lock);
	for (size_t i = 0; shelf->most_files && !has_deleted && i + 1 < shelf->files.count; i++)
		has_deleted = shelf->files.items[i].state != SHELVED_LENT &&
			      delete_file(shelf, &shelf->files.items[i]);
	bool is_first = has_deleted && !shelf->was_full;
	shelf->was_full |= has_deleted;
	tidy(shelf);
	pthread_mutex_unlock(&shelf->lock);
	if (is_first)
		notify(shelf->notifier, NOTICE_WARNING,
		       "the disk is full, so fewer files are kept than --switch-max-files allows");
	return has_deleted;
}

/* Lending. */

static struct shelved *first_in(const struct shelf *shelf, enum shelved_state state)
{
	for (size_t i = 0; i < shelf->files.count; i++)
		if (shelf->files.items[i].state == state)
			return &shelf->files.items[i];
	return NULL;
}

shelf_stamp shelf_first_waiting(struct shelf *shelf)
{
	pthread_mutex_lock(&shelf->lock);
	const struct shelved *file = first_in(shelf, SHELVED_WAITING);
	shelf_stamp stamp = file ? file->stamp : 0;
	pthread_mutex_unlock(&shelf->lock);
	return stamp;
}

bool shelf_lend(struct shelf *shelf, shelf_stamp *stamp)
{
	pthread_mutex_lock(&shelf->lock);
	struct shelved *file = first_in(shelf, SHELVED_WAITING);
	if (file) {
		file->state = SHELVED_LENT;
		*stamp = file->stamp;
		shelf->waiting--;
	}
	pthread_mutex_unlock(&shelf->lock);
	return file;
}

void shelf_give_back(struct shelf *shelf)
{
	pthread_mutex_lock(&shelf->lock);
	first_in(shelf, SHELVED_LENT)->state = SHELVED_FREE;
	keep_to_count(shelf);
	pthread_mutex_unlock(&shelf->lock);
}
