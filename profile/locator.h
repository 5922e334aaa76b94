/*
 * locator: turns a chain of addresses into a stack of a stack table.
 *
 * Two caches stand in front of the table: from an address to its location, and from the hash of a
 * chain's callers to their list. Both are keyed by the version of the mappings, so a change of
 * those needs no flush.
 */
#pragma once

#include "profile/address_space.h"
#include "profile/stack_table.h"

struct locator;

/* Borrows `table`. */
struct locator *locator_new(struct stack_table *table, struct error *err);
void locator_free(struct locator *locator); /* accepts NULL */

struct stack_query {
	const struct address_space *user, *kernel;
	uint64_t time;
	struct words chain; /* it holds at least one address */
	enum cpu_mode mode; /* of those before its first marker */

	uint32_t callers, leaf; /* the answer */
};

enum {
	MOST_QUERIES = 16,
};

/* Queries that are answered together wait for memory together. */
MUST_CHECK bool locator_find(struct locator *locator, struct stack_query *queries, size_t count,
			     struct error *err);
