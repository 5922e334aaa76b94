/* sections: the stretches of a file that its header points to, and whether they fit together. */
#pragma once

#include "reader/damage.h"

struct section {
	uint64_t offset, size;
	uint64_t stated_at; /* where the file says so */
	const char *kind;
	const char *feature; /* its name, if it is one */
};

/* Zeroed, with the file's size, is empty. */
struct sections {
	uint64_t file_size;
	ARRAY(struct section) all;
};

/* Fails for one that the file does not hold. An empty one is nowhere, and always fits. */
MUST_CHECK bool sections_add(struct sections *sections, struct section section, struct error *err);

/* Fails if `section` shares a byte with one of the first `count` that were added. */
MUST_CHECK bool sections_keep_apart(const struct sections *sections, size_t count,
				    struct section section, struct error *err);

/* Reports overlaps and, if no section `is_missing`, the bytes after the last one. Sorts them. */
MUST_CHECK bool sections_check(struct sections *sections, bool is_missing, struct damage *damage,
			       struct error *err);
