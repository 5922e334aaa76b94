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

/* An address of a chain, with what the markers before it say. */
struct chain_frame {
	uint64_t address;
	enum cpu_mode mode;
	bool is_caller;
};

/* A lookup has two steps, so that those of several samples can wait for memory together. */
struct stack_lookup {
	const struct address_space *user, *kernel;
	uint64_t time;

	struct chain_frame leaf; /* the locator's own, as is the rest */
	struct words callers;
	struct wide_hash hash;
};

/* `chain` holds at least one address, and `mode` is that of those before its first marker. */
void locator_begin(const struct locator *locator, struct words chain, enum cpu_mode mode,
		   struct stack_lookup *lookup);
MUST_CHECK bool locator_end(struct locator *locator, const struct stack_lookup *lookup,
			    uint32_t *callers, uint32_t *leaf, struct error *err);
