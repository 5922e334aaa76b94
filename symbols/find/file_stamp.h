/*
 * file_stamp: tells the versions of a file without a build id apart.
 *
 * An MMAP2 record has 64 bits for the inode's generation, of which the kernel uses the lower 32.
 * pconv's recorder puts a hash of the file's size and times into the upper 32.
 * docs/file-format.md has the layout.
 */
#pragma once

#include "base/macros.h"

#include <sys/stat.h>

/* From the worst to the best. */
enum stamp_match {
	STAMP_ABSENT,
	STAMP_DIFFERS,
	STAMP_FITS, /* but for the change time, which chmod moves as much as `cp -p` does */
	STAMP_MATCHES,
};

/* The generation with a stamp that a file with this status matches no better than `best`. */
uint64_t file_stamp_add(uint64_t generation, const struct stat *status, enum stamp_match best);

bool file_stamp_is_in(uint64_t generation);
enum stamp_match file_stamp_compare(uint64_t generation, const struct stat *status);

/* File systems reuse inode numbers at once, but with another generation. 0 when unknown. */
uint32_t file_generation(int fd);

static inline bool generations_differ(uint32_t found, uint64_t recorded)
{
	return found && (uint32_t)recorded && found != (uint32_t)recorded;
}

/* In nanoseconds since the epoch; 0 for a time before it. */
uint64_t file_time_ns(struct timespec time);
