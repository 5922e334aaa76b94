/*
 * build_ids: gives each mapping of code its build id as it is recorded, so that pipes and
 * killed recordings have them too, and lists them for the end of the file.
 *
 * The kernel supplies most. The rest are read from the files: those of processes that already ran,
 * all before Linux 5.12, and the vdso.
 */
#pragma once

#include "base/intern.h"
#include "format/recording.h"

struct mapped_path {
	enum cpu_mode mode;
	struct build_id id;
	bool is_ambiguous; /* several files had this path */

	/* The last file that was read there. */
	bool was_read;
	uint64_t inode, generation;
	struct build_id read_id;
};

/* Zeroed is empty. */
struct build_ids {
	struct intern paths;
	ARRAY(struct mapped_path) by_path;
};

void build_ids_free(struct build_ids *ids);

/* Takes an MMAP or MMAP2. Where it adds an id, it sets MISC_MMAP_BUILD_ID. */
MUST_CHECK bool build_ids_complete(struct build_ids *ids, struct record *record, struct error *err);

/*
 * Turns a mapping of the kernel or a module into an MMAP, the only form in which samply finds it.
 * That has no room for the id, so a BUILD_ID record, to be written first, is appended to `out`.
 */
MUST_CHECK bool build_ids_set_apart(struct record *record, struct buffer *out, struct error *err);

/* The entries borrow their paths from `ids`. */
MUST_CHECK bool build_ids_list(const struct build_ids *ids, struct recording *recording,
			       struct error *err);
