/*
 * dwarf_split: goes from a skeleton unit to the full unit in its .dwo file (-gsplit-dwarf).
 *
 * libdw joins the two only if it opens the .dwo file itself, and it maps what it opens. So it is
 * given a stand-in for the skeleton, which names a private copy of that file.
 */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "symbols/elf/dwarf_store.h"

/* Zeroed is empty. One thread at a time. */
struct split_units {
	ARRAY(struct split_unit);
	struct map by_skeleton;
	bool has_met_size_limit; /* RLIMIT_FSIZE also bounds a copy in memory */
};

void split_units_free(struct split_units *units);

/* The name of the .dwo file that a skeleton unit refers to; NULL for any other unit. */
const char *split_file_of(Dwarf_Die *root);

/* `full->addr` is NULL if `path` does not hold the unit. False when memory runs out. */
MUST_CHECK bool split_units_find(struct split_units *units, struct dwarf_store *store,
				 Dwarf_Die *skeleton, const char *path, Dwarf_Die *full);
