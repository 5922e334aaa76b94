/*
 * tables: a timeline's stacks as the Firefox Profiler wants them. They form a tree of frames, each
 * a line of a function. These are for all threads; thread_tables.h takes one thread's part.
 */
#pragma once

#include "profile/timeline.h"

enum firefox_category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL,
	CATEGORY_JIT,
	CATEGORY_BLOCKED,
	CATEGORY_PREEMPTED,
	CATEGORY_WAITING,
	CATEGORY_TRACEPOINT,
	CATEGORY_THREAD,
	CATEGORIES,
};

/* A row refers only to its own table and to later ones. */
enum firefox_table {
	TABLE_STACKS,
	TABLE_FRAMES,
	TABLE_FUNCTIONS,
	TABLE_SYMBOLS,
	TABLE_RESOURCES,
	TABLE_STRINGS,
	TABLES,
};

/* Every field of a row has 32 bits, and is NO_INDEX where it has no value. */
struct stack_row {
	uint32_t parent, frame;
};

struct frame_row {
	uint32_t function, line, category;
	uint32_t inline_depth, symbol; /* the one that it is inlined into */
	uint32_t only_waits;	       /* see frame_only_waits() */
};

struct function_row {
	uint32_t name, file, resource;
};

struct symbol_row {
	uint32_t name, module, function;
};

struct resource_row {
	uint32_t name, module;
};

/* Zeroed is empty. */
struct firefox_tables {
	ARRAY(struct stack_row) stacks;
	struct intern rows[TABLES]; /* of the other tables */
	uint32_t *sample_stacks;    /* for each sample that is on a track */
};

/* `tables` starts zeroed; drop it also after a failure. */
MUST_CHECK bool firefox_tables_build(struct firefox_tables *tables, const struct timeline *timeline,
				     struct error *err);

/* Also for SCOPED(firefox_tables). */
void drop_firefox_tables(struct firefox_tables *tables);

static inline size_t firefox_row_count(const struct firefox_tables *tables,
				       enum firefox_table table)
{
	return table == TABLE_STACKS ? tables->stacks.count : tables->rows[table].entries.count;
}

static inline const void *firefox_row(const struct firefox_tables *tables, enum firefox_table table,
				      uint32_t number)
{
	if (table == TABLE_STACKS)
		return &tables->stacks.items[number];
	return tables->rows[table].entries.items[number].data;
}

/* The string that names the code which asked for a wait; NO_INDEX if the stack has none. */
uint32_t firefox_waiter(const struct firefox_tables *tables, uint32_t stack);
