/*
 * overwrites: notices mapped files that are overwritten in place, as `cp` does.
 *
 * A process that has such a library mapped goes on with the new code, and the kernel writes no
 * record. So each of its mappings is recorded again, from the time of the change.
 */
#pragma once

#include "jobs/record/build_ids.h"
#include "jobs/record/live.h"

/* The caller sets the first three members, and zeroes the rest. */
struct overwrites {
	bool (*add)(void *context, const struct record *mapping, struct error *err);
	void *context;
	const struct build_ids *ids; /* a file that they have forgotten is no longer watched */

	ARRAY(struct watched_file) files;
	struct map by_inode;
	uint64_t next_check_ns;
};

void overwrites_free(struct overwrites *overwrites);

MUST_CHECK bool overwrites_watch(struct overwrites *overwrites, const struct record *mapping,
				 const struct mapped_file *mapped, struct error *err);

/* Before the first sample of a pass, when its side-band is through. */
MUST_CHECK bool overwrites_check(struct overwrites *overwrites, struct live *live,
				 struct error *err);
