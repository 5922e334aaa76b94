/*
 * dwarf_split: goes from a skeleton unit to the full unit in a .dwp or .dwo file (-gsplit-dwarf).
 *
 * libdw joins the two only if it opens the .dwo file itself, and it maps what it opens. So it is
 * given a stand-in for the skeleton, which names a private copy of that file. It takes only a unit
 * with the skeleton's id, so a file from another build is never used.
 */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "symbols/elf/dwarf_package.h"
#include "symbols/elf/dwarf_store.h"

/* Where full units are sought. */
struct split_sources {
	struct dwarf_package *package; /* or NULL */
	const struct elf_file *bundle; /* see dwo_bundle.h; it may be closed */
	const char *binary;	       /* its recorded path; NULL to seek no .dwo files */
	const char *symfs;	       /* or NULL */
};

/* Zeroed, with the first two members set, is empty. One thread at a time. */
struct split_units {
	struct dwarf_store *store;
	const struct split_sources *sources;

	ARRAY(struct split_unit);
	struct map by_skeleton;
	bool lacks_unit;
	bool has_met_size_limit; /* RLIMIT_FSIZE also bounds a copy in memory */
};

void split_units_free(struct split_units *units);

/* `full` is `root` itself unless that is a skeleton whose unit is found. False without memory. */
MUST_CHECK bool split_units_find(struct split_units *units, Dwarf_Die *root, Dwarf_Die *full);

/*
 * A private copy of the .dwo file that split_units_find() would use, and its unit's id. `fd` is
 * left alone if it would use none. Nothing is kept. False without memory.
 */
MUST_CHECK bool split_units_copy_file(struct split_units *units, Dwarf_Die *root, uint64_t *id,
				      int *fd);
