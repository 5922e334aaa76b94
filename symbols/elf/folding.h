/*
 * folding: compilers and linkers fold functions whose code is the same into one.
 *
 * Its address then has a symbol for each of them, as if they were aliases. Any of those names is
 * right, but inlined frames and lines are right only under the function that they belong to.
 */
#pragma once

#include "symbols/elf/elf_file.h"

/* What the file's linker can do. */
enum folding {
	FOLDS_NOTHING,	       /* GNU ld */
	FOLDS_KEEPING_SYMBOLS, /* lld, mold */
	FOLDS_DROPPING_LOCALS, /* gold */
};

enum folding folding_of(const struct elf_file *file);

/* Also for a clone, "work.cold", and for a version, "work@@V2". */
bool folding_is_symbol_of(const char *symbol, const char *function);

enum symbol_kinship {
	SAME_FUNCTION,
	OTHER_FUNCTION,	  /* or nothing could show that it is not */
	OTHER_IF_DEFINED, /* by the unit: DWARF has entries for functions, but not for aliases */
};

/*
 * What the symbol at an address stands for, given the function that DWARF describes there.
 * `is_shared` says whether symbols of other names are there too.
 */
enum symbol_kinship folding_judge(enum folding folding, const char *symbol, bool is_shared,
				  const char *function);
