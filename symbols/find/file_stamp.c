#include "symbols/find/file_stamp.h"

#include "base/bytes.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <xxhash.h>

/* In each part, 0 matches no file. */
enum {
	STATUS_BITS = 12,
	CONTENTS_BITS = 18,
	TAG = 2, /* in the two highest bits; some tools leave a pointer or -1 in the field */
};

uint32_t file_generation(int fd)
{
	uint32_t found[2] = { 0 }; /* declared as a long, written as an int */
	return ioctl(fd, FS_IOC_GETVERSION, found) ? 0 : found[0];
}

uint64_t file_time_ns(struct timespec time)
{
	return time.tv_sec < 0 ? 0 : (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static uint64_t part_for(struct timespec time, off_t size, unsigned bits)
{
	uint8_t bytes[16];
	store_uint(bytes, file_time_ns(time), 8, false);
	store_uint(bytes + 8, (uint64_t)size, 8, false);
	return 1 + XXH64(bytes, sizeof bytes, 0) % (BIT(bits) - 1);
}

uint64_t file_stamp_add(uint64_t generation, const struct stat *status, enum stamp_match best)
{
	if (best == STAMP_ABSENT)
		return generation;
	uint64_t stamp = (uint64_t)TAG << (CONTENTS_BITS + STATUS_BITS);
	if (best >= STAMP_FITS)
		stamp |= part_for(status->st_mtim, status->st_size, CONTENTS_BITS) << STATUS_BITS;
	if (best == STAMP_MATCHES)
		stamp |= part_for(status->st_ctim, status->st_size, STATUS_BITS);
	return stamp << 32 | (uint32_t)generation;
}

bool file_stamp_is_in(uint64_t generation)
{
	return generation >> 62 == TAG;
}

enum stamp_match file_stamp_compare(uint64_t generation, const struct stat *status)
{
	if (!file_stamp_is_in(generation))
		return STAMP_ABSENT;
	uint64_t difference = (generation ^ file_stamp_add(0, status, STAMP_MATCHES)) >> 32;
	return !difference ? STAMP_MATCHES : difference >> STATUS_BITS ? STAMP_DIFFERS : STAMP_FITS;
}
