/*
 * build_ids: gives each mapping of code its build id as it is recorded, so that pipes and
 * killed recordings have them too.
 *
 * The kernel supplies most. The rest are read from the files: those of processes that already ran,
 * all before Linux 5.12, and the vdso. A file that has none gets a stamp: see file_stamp.h.
 */
#pragma once

#include "base/intern.h"
#include "jobs/record/mapped_file.h"
#include "symbols/module_set.h"

struct mapped_path {
	struct map first_names; /* from a build id to a hash of the names */
	bool has_twins;		/* with one build id and different names */
	bool was_read, is_recent;
	struct mapped_file last_read;
};

/* Zeroed is empty. */
struct build_ids {
	struct intern paths;
	ARRAY(struct mapped_path) by_path;
	size_t count_when_tidied;
};

void build_ids_free(struct build_ids *ids);

/* Takes an MMAP or MMAP2, and gives it a stamp or an id; an MMAP2 also MISC_MMAP_BUILD_ID. */
MUST_CHECK bool build_ids_complete(struct build_ids *ids, struct record *record, struct error *err);

/* After that: its file, or NULL if that is deleted or holds no compiled code. */
const struct mapped_file *build_ids_last_file(const struct build_ids *ids,
					      const struct record *mapping);

/*
 * For an MMAP, and for a mapping of the kernel or a module, which samply finds only as an MMAP and
 * so becomes one. That has no room for the id, so a BUILD_ID record, to be written first, is
 * appended to `out`.
 */
MUST_CHECK bool build_ids_set_apart(struct record *record, struct buffer *out, struct error *err);

bool build_ids_know(const struct build_ids *ids, const char *path);

/* Now and then, forgets the paths that have no module and have not been mapped for a while. */
MUST_CHECK bool build_ids_tidy(struct build_ids *ids, const struct module_set *modules,
			       struct error *err);
