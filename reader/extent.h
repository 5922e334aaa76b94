/* extent: a stretch of an open file, and temporary copies that make one of any input. */
#pragma once

#include "base/notice.h"
#include "reader/window.h"

/* The descriptor is borrowed. A size of UNKNOWN_SIZE stands for one that can't seek. */
struct extent {
	int fd;
	uint64_t offset, size;
};

/* What there is of `size` bytes from `at` on. */
struct extent extent_part(struct extent whole, uint64_t at, uint64_t size);

/* The caller has checked the range, so a short read means that the file has shrunk. */
MUST_CHECK bool extent_read(struct extent extent, uint64_t at, void *data, size_t size,
			    struct error *err);

struct extent_producer {
	struct producer producer;
	struct extent extent;
	uint64_t done;
};

struct extent_producer extent_producer_over(struct extent extent);

/* An unlinked temporary file that holds copies of inputs. Start it with `fd` -1. */
struct spool {
	int fd;
	uint64_t size;
	const struct notifier *notifier; /* for progress */
};

/* Copies the rest of `from`. If its producer fails, this still succeeds: see window_ended_well().
 */
MUST_CHECK bool spool_add(struct spool *spool, struct window *from, struct extent *copy,
			  struct error *err);
