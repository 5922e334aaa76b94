/*
 * archive: walks a tar or zip through libarchive, front to back, so that it may come from a pipe.
 * bzip2 is read the same way, as an archive of one entry.
 */
#pragma once

#include "reader/budget.h"
#include "reader/identify.h"

/*
 * The producer yields the current entry; bzip2's is current from the start.
 * Borrows `from` and `budget`. Release it with its `free`.
 */
struct producer *archive_producer_open(enum content content, struct window *from,
				       struct budget *budget, struct error *err);

/*
 * Moves on to the next regular file; links and the like are skipped. `name` is valid until the
 * next call, and is NULL after the last entry, once the archive has proved to be whole.
 */
MUST_CHECK bool archive_producer_next(struct producer *producer, const char **name,
				      struct error *err);
