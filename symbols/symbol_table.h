/*
 * symbol_table: names for ranges of addresses. Add symbols, sort once, then look up.
 * Zeroed is empty. A lookup writes to the table, so one thread uses it at a time.
 */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"

enum symbol_flag {
	SYMBOL_GLOBAL = 1,
	SYMBOL_WEAK = 2,
	SYMBOL_UNSIZED = 4, /* it ends at the next symbol, if that comes before `end` */
	SYMBOL_SETTLED = 8, /* set by a lookup: the name is the best alias's, demangled */
	SYMBOL_SHARED = 16, /* likewise: not all of the aliases have that name */
};

struct symbol {
	uint64_t start, end;
	const char *name;   /* borrowed */
	uint32_t enclosing; /* set by sorting: the symbol that this one starts in, or NO_INDEX */
	uint32_t flags;
};

struct symbol_table {
	ARRAY(struct symbol) symbols;
	struct arena names; /* demangled names; callers may keep theirs here too */
};

void symbol_table_free(struct symbol_table *table);

MUST_CHECK bool symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t end,
				 const char *name, unsigned flags, struct error *err);

MUST_CHECK bool symbol_table_sort(struct symbol_table *table, struct error *err);

/* The innermost symbol at `address`, whose name may still be mangled; or NULL. */
const struct symbol *symbol_table_at(const struct symbol_table *table, uint64_t address);

/* Whether the innermost symbol at `address` is SYMBOL_UNSIZED. */
bool symbol_table_is_unsized_at(const struct symbol_table *table, uint64_t address);

/* After symbol_table_find(): whether it had several names to pick from. */
bool symbol_table_is_shared_at(const struct symbol_table *table, uint64_t address);

/* The innermost symbol at `address`, demangled, or NULL. Among aliases it picks as perf does. */
MUST_CHECK bool symbol_table_find(struct symbol_table *table, uint64_t address, const char **name,
				  struct error *err);
