#include "symbols/elf/stable_file.h"

#include "base/file.h"
#include "base/scoped.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

enum {
	FINGERPRINT_LIMIT = 20,
	MOST_RECENT_FILES = 128,
	MOST_PATHLESS_FILES = 1024,

	NEW_FILE_SECONDS = 3600,
	LARGEST_NEW_FILE_COPIED = 8 << 20,
	ROOM_FOR_NEW_FILES = 64 << 20,
};

struct stable_file {
	struct stat status;
	uint64_t fingerprint_offset;
	uint8_t fingerprint[FINGERPRINT_LIMIT], fingerprint_size;
	atomic_bool has_changed;
	atomic_int failure;
	struct file_pool *pool;
	bool is_private;

	/* The pool's lock guards these. */
	int fd;	       /* -1 while it is closed */
	char *path;    /* where to open it again */
	uint8_t *copy; /* all of a new file, or of a private one that had to be closed */
	unsigned readers;
	struct file_queue *queue;
	struct stable_file *older, *newer;
};

/* Open files that no thread is reading, in the order of their last use. */
struct file_queue {
	struct stable_file *oldest, *newest;
	size_t count, limit;
};

struct file_pool {
	pthread_mutex_t lock;
	struct file_queue recent;
	struct file_queue pathless; /* deleted, private or in a container, so closed last */
	size_t room_for_new_files;
};

static void leave_queue(struct stable_file *file)
{
	struct file_queue *queue = file->queue;
	if (!queue)
		return;
	*(file->older ? &file->older->newer : &queue->oldest) = file->newer;
	*(file->newer ? &file->newer->older : &queue->newest) = file->older;
	queue->count--;
	file->queue = NULL;
}

static void join_queue(struct stable_file *file, struct file_queue *queue)
{
	file->queue = queue;
	file->older = queue->newest;
	file->newer = NULL;
	*(file->older ? &file->older->newer : &queue->oldest) = file;
	queue->newest = file;
	queue->count++;
}

struct stable_file *stable_file_new(int fd, const struct stat *status)
{
	struct stable_file *file = malloc(sizeof *file);
	if (file)
		*file = (struct stable_file){ .status = *status, .fd = fd };
	return file;
}

void stable_file_free(struct stable_file *file)
{
	if (!file)
		return;
	if (file->pool) {
		pthread_mutex_lock(&file->pool->lock);
		leave_queue(file);
		if (file->copy && !file->is_private)
			file->pool->room_for_new_files += (size_t)file->status.st_size;
		pthread_mutex_unlock(&file->pool->lock);
	}
	drop_fd(&file->fd);
	free(file->path);
	free(file->copy);
	free(file);
}

void stable_file_set_fingerprint(struct stable_file *file, uint64_t offset, struct bytes bytes)
{
	file->fingerprint_offset = offset;
	file->fingerprint_size = (uint8_t)MIN(bytes.size, FINGERPRINT_LIMIT);
	memcpy(file->fingerprint, bytes.data, file->fingerprint_size);
}

bool stable_file_has_changed(const struct stable_file *file)
{
	return file->has_changed;
}

int stable_file_failure(const struct stable_file *file)
{
	return file->failure;
}

void stable_file_set_failure(struct stable_file *file, int code)
{
	file->failure = code;
}

int stable_file_fd(const struct stable_file *file)
{
	return file->fd;
}

static bool is_same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool is_same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/*
 * The modification time can be set back, as `cp -p` does. The change time can't, but it also moves
 * when a file is only renamed, linked or deleted. A fingerprint tells those cases apart.
 */
static bool is_unchanged(const struct stable_file *file, int fd)
{
	const struct stat *then = &file->status;
	struct stat now;
	if (fstat(fd, &now) || !is_same_inode(&now, then) || now.st_size != then->st_size ||
	    !is_same_time(now.st_mtim, then->st_mtim))
		return false;
	size_t size = file->fingerprint_size;
	if (!size)
		return is_same_time(now.st_ctim, then->st_ctim) || now.st_nlink != then->st_nlink ||
		       now.st_mode != then->st_mode;
	uint8_t fingerprint[FINGERPRINT_LIMIT];
	return file_read_at(fd, fingerprint, size, file->fingerprint_offset) == (ssize_t)size &&
	       !memcmp(fingerprint, file->fingerprint, size);
}

/* A write sets the file's times before it stores any data, so the check comes after the read. */
static bool read_and_check(struct stable_file *file, int fd, uint64_t offset, size_t size, void *to)
{
	ssize_t got = file_read_at(fd, to, size, offset);
	if (got < 0 && errno == ENOMEM)
		file->failure = ENOMEM;
	else if (got != (ssize_t)size || !is_unchanged(file, fd))
		file->has_changed = true;
	else
		return true;
	return false;
}

/* False if no path leads to the file. */
static bool remember_path(struct stable_file *file)
{
	char link[32], path[PATH_MAX];
	snprintf(link, sizeof link, "/proc/self/fd/%d", file->fd);
	ssize_t length = file->is_private ? -1 : readlink(link, path, sizeof path - 1);
	if (length <= 0)
		return false;
	path[length] = '\0';
	struct stat status;
	if (stat(path, &status) || !is_same_inode(&status, &file->status))
		return false;
	free(file->path);
	file->path = strdup(path);
	if (!file->path)
		file->failure = ENOMEM;
	return file->path;
}

static void copy_into_memory(struct stable_file *file)
{
	size_t size = size_in_memory((uint64_t)file->status.st_size);
	uint8_t *copy = malloc(size);
	if (!copy)
		file->failure = ENOMEM;
	if (copy && read_and_check(file, file->fd, 0, size, copy))
		file->copy = copy;
	else
		free(copy);
}

/* Adds an open file to the pool's queues, and closes the one that this pushes out. */
static void keep_open(struct file_pool *pool, struct stable_file *file)
{
	join_queue(file, &pool->recent);
	if (pool->recent.count <= pool->recent.limit)
		return;
	struct stable_file *oldest = pool->recent.oldest;
	leave_queue(oldest);
	if (!remember_path(oldest)) {
		join_queue(oldest, &pool->pathless);
		if (pool->pathless.count <= pool->pathless.limit)
			return;
		oldest = pool->pathless.oldest;
		leave_queue(oldest);
		if (oldest->is_private)
			copy_into_memory(oldest);
	}
	drop_fd(&oldest->fd);
}

static void reopen(struct stable_file *file)
{
	file->fd = file->path ? file_open_regular(file->path) : -1;
	if (file->fd >= 0 || file->failure)
		return;
	if (file->path && file_lacks_resources(errno))
		file->failure = errno;
	else
		file->has_changed = true;
}

/* A file that is being read is in no queue, so nothing closes it. */
static bool read_in_pool(struct stable_file *file, uint64_t offset, size_t size, void *to)
{
	struct file_pool *pool = file->pool;
	pthread_mutex_lock(&pool->lock);
	leave_queue(file);
	const uint8_t *copy = file->copy;
	if (!copy && file->fd < 0)
		reopen(file);
	int fd = file->fd;
	file->readers += fd >= 0;
	pthread_mutex_unlock(&pool->lock);
	if (copy)
		memcpy(to, copy + offset, size);
	if (fd < 0)
		return copy;

	bool ok = read_and_check(file, fd, offset, size, to);
	pthread_mutex_lock(&pool->lock);
	if (!--file->readers) {
		if (file->has_changed)
			drop_fd(&file->fd);
		else
			keep_open(pool, file);
	}
	pthread_mutex_unlock(&pool->lock);
	return ok;
}

bool stable_file_read(struct stable_file *file, uint64_t offset, size_t size, void *to)
{
	if (file->has_changed || add_saturating(offset, size) > (uint64_t)file->status.st_size)
		return false;
	return file->pool ? read_in_pool(file, offset, size, to)
			  : read_and_check(file, file->fd, offset, size, to);
}

enum file_hold stable_file_hold(struct stable_file *file)
{
	struct stat now;
	pthread_mutex_lock(&file->pool->lock);
	enum file_hold hold = HOLDS_NOTHING;
	if (file->copy || file->is_private)
		hold = HOLDS_A_COPY;
	else if (file->fd >= 0 && !fstat(file->fd, &now) && !now.st_nlink)
		hold = HOLDS_A_DELETED_FILE;
	pthread_mutex_unlock(&file->pool->lock);
	return hold;
}

struct file_pool *file_pool_new(void)
{
	struct rlimit descriptors = { 0 };
	getrlimit(RLIMIT_NOFILE, &descriptors);
	struct file_pool *pool = malloc(sizeof *pool);
	if (pool)
		*pool = (struct file_pool){
			.lock = PTHREAD_MUTEX_INITIALIZER,
			.recent.limit = MIN(descriptors.rlim_cur / 8, MOST_RECENT_FILES),
			.pathless.limit = MIN(descriptors.rlim_cur / 4, MOST_PATHLESS_FILES),
		};
	return pool;
}

void file_pool_free(struct file_pool *pool)
{
	if (pool)
		pthread_mutex_destroy(&pool->lock);
	free(pool);
}

void file_pool_copy_new_files(struct file_pool *pool)
{
	pool->room_for_new_files = ROOM_FOR_NEW_FILES;
}

/* By the modification time: libraries that were just installed keep the time of their build. */
static bool copy_if_new(struct file_pool *pool, struct stable_file *file)
{
	size_t size = size_in_memory((uint64_t)file->status.st_size);
	if (file->is_private || size > MIN(pool->room_for_new_files, LARGEST_NEW_FILE_COPIED) ||
	    file->status.st_mtim.tv_sec < time(NULL) - NEW_FILE_SECONDS)
		return false;
	copy_into_memory(file);
	if (!file->copy)
		return false;
	pool->room_for_new_files -= size;
	drop_fd(&file->fd);
	return true;
}

void file_pool_add(struct file_pool *pool, struct stable_file *file, bool is_private)
{
	file->pool = pool;
	file->is_private = is_private;
	pthread_mutex_lock(&pool->lock);
	if (!copy_if_new(pool, file))
		keep_open(pool, file);
	pthread_mutex_unlock(&pool->lock);
}
