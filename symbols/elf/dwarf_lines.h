/*
 * dwarf_lines: finds the line of code that a line table describes more than once.
 *
 * Functions that the linker folded each keep their sequence of rows, now at the same addresses.
 * libdw sorts all rows by address, after which nothing tells whose a row is. So this reads the
 * sequences, and takes the one that fits the places where the frames' functions are declared.
 */
#pragma once

#include "symbols/elf/dwarf_index.h"

struct folded_code {
	Dwarf_Die *root; /* the entry that has the line table */
	struct dwarf_unit *unit;
	uint64_t address;
	Dwarf_Die function, innermost; /* the outermost frame there, and the innermost */
};

struct folded_line {
	bool is_folded;	  /* else the rest is unset, and libdw's answer is right */
	const char *file; /* NULL if the sequences differ and none fits best */
	uint32_t line;
};

/* False when memory runs out. */
MUST_CHECK bool dwarf_lines_find_folded(struct dwarf_index *index, const struct folded_code *code,
					struct folded_line *found);
