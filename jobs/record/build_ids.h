/*
 * build_ids: gives each mapping of code its build id as it is recorded, so that pipes and
 * killed recordings have them too, and lists them for the end of the file.
 *
 * The kernel supplies most. The rest are read from the files: those of processes that already ran,
 * all before Linux 5.12, and the vdso. A file that has none gets a stamp: see file_stamp.h.
 */
#pragma once

#include "base/intern.h"
#include "format/recording.h"
#include "jobs/record/mapped_file.h"

struct mapped_path {
	enum cpu_mode mode;
	struct build_id id;
	bool is_ambiguous; /* several files had this path */
	bool has_twins;	   /* with one build id and different names */

	bool was_read;
	struct mapped_file last_read;
};

/* Zeroed is empty. */
struct build_ids {
	struct intern paths;
	ARRAY(struct mapped_path) by_path;
	struct map first_names; /* from a path and a build id to a hash of the names */
};

void build_ids_free(struct build_ids *ids);

/* Takes an MMAP or MMAP2, and gives it a stamp, or an id with MISC_MMAP_BUILD_ID. */
MUST_CHECK bool build_ids_complete(struct build_ids *ids, struct record *record, struct error *err);

/* After that: its file, or NULL if that is deleted or holds no compiled code. */
const struct mapped_file *build_ids_last_file(const struct build_ids *ids,
					      const struct record *mapping);

/*
 * Turns a mapping of the kernel or a module into an MMAP, the only form in which samply finds it.
 * That has no room for the id, so a BUILD_ID record, to be written first, is appended to `out`.
 */
MUST_CHECK bool build_ids_set_apart(struct record *record, struct buffer *out, struct error *err);

/* The entries borrow their paths from `ids`. */
MUST_CHECK bool build_ids_list(const struct build_ids *ids, struct recording *recording,
			       struct error *err);
