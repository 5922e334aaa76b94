/* sink: what the pipeline hands its resolved samples to. */
#pragma once

#include "base/buffer.h"
#include "format/recording.h"
#include "order/moment.h"
#include "profile/cut.h"
#include "profile/stack_table.h"
#include "profile/time_kind.h"

/* How far a sample is resolved. Each level includes those before it. */
enum resolution {
	RESOLVE_CHAIN,	   /* its addresses, unwound where it has a copy of the stack */
	RESOLVE_LOCATIONS, /* they are in the table: see its `first_new` */
	RESOLVE_STACK,	   /* its list of them */
	RESOLVE_NAMES,	   /* their functions, files and lines */
};

/* Orders all the samples of a recording, whichever thread resolves them. */
struct sample_place {
	struct moment moment;
	uint32_t part; /* among those of one moment, such as a group's counters */
};

static inline bool sample_place_before(struct sample_place a, struct sample_place b)
{
	return moment_before(a.moment, b.moment) ||
	       (!moment_before(b.moment, a.moment) && a.part < b.part);
}

struct resolved_sample {
	const struct record *record;
	struct sample_place place;
	const struct event *event; /* not the record's, if the record holds a group's counters */
	uint64_t weight;
	enum time_kind kind;
	const char *comm; /* for one worker, equal names have equal pointers */
	struct words chain;
	enum cut cut;
	struct cut_place cut_place; /* only with a cut */
	uint32_t callers, leaf;	    /* in the table; a location for each address of `chain` */
};

/* Steps through the frames of a sample's stack, innermost first. */
struct frame_walk {
	uint64_t address;
	uint32_t location;

	struct words chain; /* what is left of it */
	struct location_list callers;
	bool has_started;
};

static inline struct frame_walk frame_walk_start(const struct stack_table *table,
						 const struct resolved_sample *sample)
{
	return (struct frame_walk){ 0, sample->leaf, sample->chain,
				    stack_table_callers(table, sample->callers) };
}

static inline bool frame_walk_next(struct frame_walk *walk)
{
	if (walk->has_started && !walk->callers.count)
		return false;
	if (walk->has_started)
		walk->location = walk->callers.items[--walk->callers.count];
	walk->has_started = true;
	do {
		walk->address = words_at(walk->chain, 0);
		walk->chain.data += 8;
	} while (walk->address >= CHAIN_FIRST_MARKER);
	return true;
}

enum {
	MOST_IN_GROUP = 16,
};

/* The samples are valid only during the call. From RESOLVE_STACK on, a table only grows. */
struct sample_group {
	const struct resolved_sample *samples;
	size_t count;
	unsigned worker;
	const struct stack_table *table;
	uint64_t first_time; /* of the recording's first sample */
	struct buffer *output;
};

/* All callbacks but `take` may be NULL. */
struct sink {
	enum resolution resolution;
	bool needs_addresses;  /* see stack_table's keeps_addresses */
	bool shows_only_names; /* so that one location may stand for all of a function */

	/*
	 * Each group is then a run of samples in time order, and `put` gets their output in that
	 * order. With one job, so does `take` get the groups.
	 */
	bool needs_order;

	/* On any thread, but never twice at once for one worker. */
	bool (*take)(void *context, const struct sample_group *group, struct error *err);

	/* On the thread that feeds the pipeline: what `take` appended to `output`. */
	bool (*put)(void *context, struct bytes output, struct error *err);

	/* Likewise: each FORK, EXIT and COMM, in time order, whatever the filter. */
	bool (*take_thread_record)(void *context, const struct record *record, struct error *err);

	/* Likewise, for a sink whose own threads use modules: see module_set_map_revises(). */
	bool (*before_revision)(void *context, const struct record *mapping, struct error *err);

	/* Likewise, at the end, with each worker's table. It may take what it likes from them. */
	bool (*finish)(void *context, struct stack_table *tables, unsigned jobs, struct error *err);

	void *context;
};
