/* sections: the stretches of a file that its header points to, and whether they fit together. */
#pragma once

#include "reader/damage.h"

struct section {
	uint64_t offset, size;
	uint64_t stated_at; /* the offset of its entry in the header or the table */
	const char *kind;
	const char *feature; /* its name, if it is one */
};

/* Set the file's size, and zero the rest. */
struct sections {
	uint64_t file_size;
	ARRAY(struct section) all;
};

/* Fails if the section is not inside the file. An empty one always fits. */
MUST_CHECK bool sections_add(struct sections *sections, struct section section, struct error *err);

/* Fails if `section` shares a byte with one of the first `count` that were added. */
MUST_CHECK bool sections_keep_apart(const struct sections *sections, size_t count,
				    struct section section, struct error *err);

/* Reports overlaps and, if no section `is_missing`, the bytes after the last one. Sorts them. */
MUST_CHECK bool sections_check(struct sections *sections, bool is_missing, struct damage *damage,
			       struct error *err);

/* Where the last of them ends. */
uint64_t sections_end(const struct sections *sections);
