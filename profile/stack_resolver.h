/*
 * stack_resolver: turns chains of addresses into the stacks and locations of a summary.
 *
 * A location is a module and an offset, so processes that map the same code share their stacks.
 * Two caches stand in front: from the hash of a chain's callers to their stack, and from an
 * address to its location. Both are keyed by the version of the mappings.
 */
#pragma once

#include "profile/machine.h"
#include "profile/summary_index.h"

struct stack_resolver;

/* Borrows both. Until a location is named, its `module` is an index in the machine's module set. */
struct stack_resolver *stack_resolver_new(struct machine *machine, struct summary_index *index,
					  bool keep_unmapped_addresses, struct error *err);
void stack_resolver_free(struct stack_resolver *resolver); /* accepts NULL */

struct chain_origin {
	const struct thread *thread;
	enum cpu_mode mode; /* of the addresses before the first marker */
	uint64_t time;
};

/*
 * Adds a row, whose `stack` is NO_INDEX, under the stack of a chain that holds at least one
 * address. Gives that stack, which has a node for each address; NO_INDEX on failure.
 */
uint32_t stack_resolver_add(struct stack_resolver *resolver, const struct chain_origin *origin,
			    struct words chain, const struct summary_row *row, struct error *err);

/*
 * The same a few samples later, when the caches' memory has arrived. Flush before the machine takes
 * a record or the slices widen; that passes the rows on to summary_queue_row().
 */
MUST_CHECK bool stack_resolver_queue(struct stack_resolver *resolver,
				     const struct chain_origin *origin, struct words chain,
				     const struct summary_row *row, struct error *err);
MUST_CHECK bool stack_resolver_flush(struct stack_resolver *resolver, struct error *err);
