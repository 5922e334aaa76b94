/*
 * dwarf_index: finds the function and the inlined calls at an address, and their names.
 *
 * libdw's own searches walk a whole unit for each address; this reads each entry once. A libdw
 * handle is for one thread, so each thread has an index of its own over the shared stores.
 * Calls return false when memory runs out. Damage is noted in the store, and less is found.
 */
#pragma once

#include "base/arena.h"
#include "symbols/elf/dwarf_units.h"

enum {
	REFERENCE_LIMIT = 16, /* of entries that each refer to the next */
};

/* A namespace, a type or a function: what qualifies the names inside it. */
struct dwarf_scope {
	void *die;
	uint32_t parent; /* or NO_INDEX */
};

/* A function's own body, or an inlined call in it. */
struct dwarf_call {
	Dwarf_Die die;
	bool has_inner_ranges;
	uint32_t first_range, range_count; /* of the calls directly inside it, sorted */

	bool is_described; /* the members below are set */
	uint32_t line;
	const char *file; /* of the call */
	const char *name;
};

struct dwarf_function {
	Dwarf_Die die;
	uint32_t body; /* an index in `calls`, or NO_INDEX until it is needed */
};

struct dwarf_unit {
	Dwarf_Die root;
	ARRAY(struct dwarf_scope) scopes; /* in the order of the file */
	ARRAY(struct dwarf_function) functions;
	struct ranges function_ranges;

	bool has_sequences;
	struct ranges sequences; /* of its line table, with their positions in the program */

	struct map defines_by_symbol; /* answers of dwarf_index_defines(), by a hash */
};

/* Zeroed, with the first two members set, is ready. */
struct dwarf_index {
	const struct dwarf_units *units;
	struct dwarf_store *alt_store; /* the dwz file's, or NULL */

	struct dwarf_view alt;
	ARRAY(struct dwarf_view) views;
	struct map view_by_slice, view_by_handle;

	ARRAY(struct dwarf_unit *) read_units;
	struct map unit_by_root;
	ARRAY(struct dwarf_call) calls;
	struct ranges call_ranges;

	ARRAY(const char *) names;
	struct map name_by_die;
	struct arena texts;
};

void dwarf_index_free(struct dwarf_index *index);

/* The root entry of the unit at `offset`. `root->addr` is NULL if it can't be read. */
MUST_CHECK bool dwarf_index_root(struct dwarf_index *index, uint64_t offset, Dwarf_Die *root);

/*
 * Replaces `die` by the entry that its attribute refers to, and sets `is_found` if it did. Use this
 * instead of the libdw calls that follow references: a handle knows only its own slice.
 */
MUST_CHECK bool dwarf_index_follow(struct dwarf_index *index, Dwarf_Die *die, unsigned attribute,
				   bool *is_found);

/* The same, to the entry that this one is an instance or the definition of. */
MUST_CHECK bool dwarf_index_follow_origin(struct dwarf_index *index, Dwarf_Die *die,
					  bool *is_found);

/* Reads a unit when first asked. NULL when memory runs out. */
struct dwarf_unit *dwarf_index_unit(struct dwarf_index *index, Dwarf_Die *root);

/* `body` is the call that stands for the function at `address`, or NO_INDEX. */
MUST_CHECK bool dwarf_index_find_body(struct dwarf_index *index, struct dwarf_unit *unit,
				      uint64_t address, uint32_t *body);

/* `inner` is the call directly inside `outer` that holds `address`, or NO_INDEX. */
MUST_CHECK bool dwarf_index_find_call(struct dwarf_index *index, uint32_t outer, uint64_t address,
				      uint32_t *inner);

/* The qualified name of a function or of an inlined call; NULL if it has none. */
MUST_CHECK bool dwarf_index_name(struct dwarf_index *index, Dwarf_Die *die, const char **name);

/* Whether the unit defines a function that `symbol` is named for, with code or without. */
MUST_CHECK bool dwarf_index_defines(struct dwarf_index *index, struct dwarf_unit *unit,
				    const char *symbol, bool *defines);
