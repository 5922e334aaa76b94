/*
 * stable_file: reads a file as it was when it was opened, or not at all.
 *
 * Other processes may overwrite or truncate a binary at any time. So it is never mapped, and each
 * read is followed by a check that it has not changed. Any thread may read.
 */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

#include <sys/stat.h>

struct stable_file;

/* Takes `fd` if it succeeds. `status` is what fstat() gave before anything was read. */
struct stable_file *stable_file_new(int fd, const struct stat *status);
void stable_file_free(struct stable_file *file); /* accepts NULL */

/* Up to 20 bytes that differ in any other version of the file. Set before threads share it. */
void stable_file_set_fingerprint(struct stable_file *file, uint64_t offset, struct bytes bytes);

/* False if the range is not in the file, the file has changed, or the system failed. */
bool stable_file_read(struct stable_file *file, uint64_t offset, size_t size, void *to);

/* Whether a read has found the file changed or gone. All later reads then fail. */
bool stable_file_has_changed(const struct stable_file *file);

/* The errno of a failure of the system, or 0. It stays set, so one check serves many reads. */
int stable_file_failure(const struct stable_file *file);
void stable_file_set_failure(struct stable_file *file, int code);

/* Borrowed. Only for a file that is in no pool. */
int stable_file_fd(const struct stable_file *file);

/* What would be given back if the file were freed. From the least to the most pressing. */
enum file_hold {
	HOLDS_NOTHING,
	HOLDS_A_COPY,
	HOLDS_A_DELETED_FILE,
};

/* Only for a file that is in a pool. */
enum file_hold stable_file_hold(struct stable_file *file);

/* Keeps any number of files readable with few descriptors, by closing and reopening them. */
struct file_pool;

struct file_pool *file_pool_new(void);
void file_pool_free(struct file_pool *pool); /* after its files; accepts NULL */

/*
 * A file that was written lately may well be overwritten soon. After this call, small ones are read
 * whole as they are added, while there is room.
 */
void file_pool_copy_new_files(struct file_pool *pool);

/* A private file is pconv's own copy, which has no path and which nobody else can change. */
void file_pool_add(struct file_pool *pool, struct stable_file *file, bool is_private);
