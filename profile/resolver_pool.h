/*
 * resolver_pool: shares samples out among resolvers, one for each thread.
 *
 * One thread calls these functions, and is a worker too whenever enough work waits. Results and
 * failures are taken back in the order of the samples, so they don't depend on timing.
 */
#pragma once

#include "profile/resolver.h"

struct resolver_pool;

/* Borrows both. */
struct resolver_pool *resolver_pool_new(const struct resolver_setup *setup, unsigned jobs,
					struct batch_pool *batches, struct error *err);
void resolver_pool_free(struct resolver_pool *pool); /* accepts NULL */

/* Takes over a batch of samples that need no settling, even on failure. */
MUST_CHECK bool resolver_pool_add_batch(struct resolver_pool *pool, struct batch *batch,
					uint64_t first_time, struct error *err);

/* Copies the samples of one record, and that record. */
MUST_CHECK bool resolver_pool_add(struct resolver_pool *pool, const struct settled_sample *samples,
				  size_t count, uint64_t first_time, struct error *err);

/* Resolves a sample at once, where it lies. Only for a pool that gets all its samples so. */
MUST_CHECK bool resolver_pool_run_now(struct resolver_pool *pool, const struct timed_record *sample,
				      uint64_t first_time, struct error *err);

/*
 * Resolves all that has been added. Afterwards no other thread is at work, even if it fails. Once a
 * call has failed, this one gives the same error.
 */
MUST_CHECK bool resolver_pool_drain(struct resolver_pool *pool, struct error *err);

/* These are for a drained pool. */

void resolver_pool_drop_caches(struct resolver_pool *pool);
void resolver_pool_forget_locations(struct resolver_pool *pool);

/* Shows the records that a failure has left, the failed ones among them. */
void resolver_pool_visit_leftovers(const struct resolver_pool *pool,
				   void (*visit)(void *context, const struct batch *batch),
				   void *context);

/* Calls each sink's `finish`. */
MUST_CHECK bool resolver_pool_finish(struct resolver_pool *pool, struct error *err);
