/*
 * dwarf_index: finds the unit, the function and the inlined calls at an address, and their names.
 *
 * libdw's own searches walk a whole unit for each address, and need .debug_aranges, which clang
 * does not write. Calls return false when memory runs out; damaged DWARF just finds less.
 */
#pragma once

#include "base/arena.h"
#include "symbols/elf/debug_sections.h"
#include "symbols/elf/ranges.h"

#include <elfutils/libdw.h>

/* A namespace, a type or a function: what qualifies the names inside it. */
struct dwarf_scope {
	void *die;
	uint32_t parent; /* or NO_INDEX */
};

/* A function's own body, or an inlined call in it. Each is followed by the calls inside it. */
struct dwarf_call {
	Dwarf_Die die;
	uint32_t first_range, range_count;
	uint32_t after; /* the first call that is not inside it */
	bool described; /* the members below are set */
	const char *name;
	const char *file; /* of the call */
	uint32_t line;
};

struct dwarf_function {
	Dwarf_Die die;
	uint32_t body; /* its first call, or NO_INDEX until they are read */
};

struct dwarf_unit {
	Dwarf_Die root;
	ARRAY(struct dwarf_scope) scopes; /* in the order of the file */
	ARRAY(struct dwarf_function) functions;
	struct ranges function_ranges;
};

/* Zeroed, with the first three members set, is ready. */
struct dwarf_index {
	Dwarf *handle;
	struct elf_file *file;
	uint64_t lowest_code; /* linkers move the ranges of discarded code below this */

	ARRAY(Dwarf_Off) headers;	/* of units */
	struct ranges listed, unlisted; /* of `headers`, by whether .debug_aranges has them */
	bool has_listed, has_unlisted;

	ARRAY(struct dwarf_unit *) units;
	struct map unit_by_root;
	ARRAY(struct dwarf_call) calls;
	struct ranges call_ranges; /* not sorted */

	ARRAY(const char *) names;
	struct map name_by_die;
	struct arena texts;
};

void dwarf_index_free(struct dwarf_index *index);

/* `root->addr` is NULL if no unit has the address. */
MUST_CHECK bool dwarf_index_find_root(struct dwarf_index *index, uint64_t address, Dwarf_Die *root);

/* Reads a unit when first asked. NULL when memory runs out. */
struct dwarf_unit *dwarf_index_unit(struct dwarf_index *index, Dwarf_Die *root);

/* `body` is the call that stands for the function at `address`, or NO_INDEX. */
MUST_CHECK bool dwarf_index_find_body(struct dwarf_index *index, struct dwarf_unit *unit,
				      uint64_t address, uint32_t *body);

/* The call directly inside `outer` that holds `address`, or NO_INDEX. */
uint32_t dwarf_index_find_call(const struct dwarf_index *index, uint32_t outer, uint64_t address);

/* The qualified name of a function or of an inlined call; NULL if it has none. */
MUST_CHECK bool dwarf_index_name(struct dwarf_index *index, Dwarf_Die *die, const char **name);
