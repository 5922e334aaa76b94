/*
 * stack_table: numbers the locations, and the lists of callers, that one resolver has seen.
 *
 * A stack is a list of callers and a leaf. A location is a module and an offset, so processes that
 * map the same code share their stacks. Calls that give a number give NO_INDEX on failure.
 */
#pragma once

#include "base/intern.h"
#include "profile/location.h"
#include "symbols/module.h"

struct location {
	enum location_kind kind;
	bool is_caller;	       /* reached by a return address, which is `offset` + 1 */
	struct module *module; /* NULL where nothing was mapped */
	uint64_t offset;  /* in the module, or else the address; within the call for a caller */
	uint64_t address; /* as first seen in a chain */
	uint32_t first_frame, frame_count; /* in `frames`, innermost first; none without a name */
	uint64_t function_address; /* if it has no name and unnamed frames are split; else 0 */
};

static inline bool location_is_in_file(const struct location *location)
{
	return location->kind == LOCATION_USER && location->module;
}

/* Zeroed is empty. */
struct stack_table {
	bool keeps_addresses; /* apart, in the kernel and where nothing was mapped */
	bool rounds_offsets;  /* see module_round_down() */
	bool lacks_callers;   /* every list of them is numbered 0, and is not kept */
	ARRAY(struct location) locations;
	size_t first_new; /* the locations before it were there for an earlier group of samples */
	size_t named;	  /* how many locations have been given their frames */
	struct source_frames frames;
	struct intern callers;

	size_t caller_count;	     /* in all lists */
	ARRAY(struct map) by_offset; /* for each group of locations */
	struct intern placed_groups;
};

void stack_table_free(struct stack_table *table);

uint32_t stack_table_add_location(struct stack_table *table, const struct location *location,
				  struct error *err);

/* Starts to load what adding the location will need. */
void stack_table_prefetch(const struct stack_table *table, const struct location *location);

/* Adds a location of another table, with its frames if it has been named. */
uint32_t stack_table_import(struct stack_table *table, const struct stack_table *other,
			    uint32_t location, struct error *err);

uint32_t stack_table_add_callers(struct stack_table *table, struct location_list callers,
				 struct error *err);

static inline struct location_list stack_table_callers(const struct stack_table *table,
						       uint32_t callers)
{
	struct bytes entry = table->callers.entries.items[callers];
	return (struct location_list){ (const void *)entry.data, entry.size / sizeof(uint32_t) };
}

enum {
	MOST_STACKS = 1 << 27,		 /* of locations, of lists of callers, and of rows */
	MOST_FRAMES_IN_STACKS = 1 << 30, /* in all lists of callers */
};

/* Fills in the error for passing one of those limits. */
void error_set_too_many(struct error *err, int limit, const char *what);
