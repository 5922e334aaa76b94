/*
 * dwarf_units: finds the unit that describes an address.
 *
 * .debug_aranges tells that, but clang does not write it. The root entries of the units that it
 * does not list are read when an address is not found there. One thread at a time.
 */
#pragma once

#include "symbols/elf/dwarf_store.h"
#include "symbols/elf/ranges.h"

#define NO_UNIT UINT64_MAX

/* Zeroed, with the first two members set, is ready. */
struct dwarf_units {
	struct dwarf_store *store;
	uint64_t lowest_code; /* linkers move the ranges of discarded code below this */

	ARRAY(uint64_t) offsets;
	struct ranges listed, unlisted; /* their values are indexes in `offsets` */
	bool has_listed, has_unlisted;
};

void dwarf_units_free(struct dwarf_units *units);

/* `offset` is the unit's, or NO_UNIT. False when memory runs out. */
MUST_CHECK bool dwarf_units_find(struct dwarf_units *units, uint64_t address, uint64_t *offset);

/* Adds the ranges of an entry's code to `ranges`. False when memory runs out. */
MUST_CHECK bool dwarf_units_add_ranges(const struct dwarf_units *units, Dwarf_Die *die,
				       size_t value, struct ranges *ranges);

/* Steps through the root entries of all units. Start from a zeroed walk, and always end it. */
struct root_walk {
	size_t next_unit;
	uint64_t offset;
	struct dwarf_view view;
};

/* Passes over the units whose offsets are keys of `skipped`. False past the last. */
bool root_walk_next(struct root_walk *walk, struct dwarf_store *store, const struct map *skipped,
		    Dwarf_Die *root);
void root_walk_end(struct root_walk *walk);
