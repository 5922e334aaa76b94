/*
 * resolver: turns samples and the history into resolved samples, and hands them to the sinks.
 * One thread at a time may use a resolver. It owns its caches and its stack table.
 */
#pragma once

#include "order/batch.h"
#include "profile/filter.h"
#include "profile/history.h"
#include "profile/sink.h"
#include "profile/waits.h"

enum {
	MOST_SINKS = 4,
};

/* What the resolvers of one recording share. All is borrowed. */
struct resolver_setup {
	const struct recording *recording;
	const struct history *history;
	const struct sample_filter *filter;
	struct sink sinks[MOST_SINKS];
	size_t sink_count;
	enum wait_request request; /* the filter's */
};

/* A sample for which all that depends on other samples is known. */
struct settled_sample {
	const struct timed_record *record;
	const struct event *event; /* NULL for the record's own, and its period as the weight */
	uint64_t weight;
	uint32_t part;	     /* see sample_place */
	enum time_kind kind; /* of a derived span, which ends at its raw record's time */

	/* Only if its user frames came later. The record's moment is then that of their coming. */
	struct words joined_chain;
	const char *comm_when_taken; /* NULL if unknown */
};

/* Samples whose moments the history has reached. */
struct sample_run {
	const struct batch *batch;	      /* of samples that need no settling, or NULL */
	const struct settled_sample *samples; /* used if there is no batch */
	size_t count;

	uint64_t first_time;   /* see sample_group */
	struct buffer *output; /* likewise */
};

struct resolver;

/* Borrows `setup`. */
struct resolver *resolver_new(const struct resolver_setup *setup, unsigned worker,
			      struct error *err);
void resolver_free(struct resolver *resolver); /* accepts NULL */

/* The first failure sticks. */
MUST_CHECK bool resolver_run(struct resolver *resolver, const struct sample_run *run,
			     struct error *err);

/* For when a module has changed its meaning: see module_set_map_revises(). */
void resolver_drop_caches(struct resolver *resolver);

/* For sinks that need no stacks: each location is new again. */
void resolver_forget_locations(struct resolver *resolver);

/* Hands over the table, and leaves a zeroed one. */
struct stack_table resolver_take_table(struct resolver *resolver);
