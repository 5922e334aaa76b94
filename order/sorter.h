/* sorter: holds records in memory, and releases them in the order of their moments. */
#pragma once

#include "order/batch.h"

struct sorter_entry {
	struct moment moment;
	const struct timed_record *record;
	struct batch *batch;
};

/* Zeroed, apart from `pool`, is empty. */
struct sorter {
	struct batch_pool *pool;
	size_t size; /* bytes held */

	/* Those before `popped` are gone, and those before `released` may go. */
	ARRAY(struct sorter_entry) entries, scratch;
	size_t popped, released;
	bool is_unsorted;
	struct batch *filling, *last_popped;
};

void sorter_free(struct sorter *sorter);

/* Copies the record. */
MUST_CHECK bool sorter_push(struct sorter *sorter, const struct raw_record *raw,
			    struct moment moment, struct error *err);

/* Releases the records that are no later than `time`. */
MUST_CHECK bool sorter_release(struct sorter *sorter, uint64_t time, struct error *err);

/* The next released record, or NULL. It is valid until the next pop. */
const struct timed_record *sorter_pop(struct sorter *sorter);

/* What sorter_pop() would give, left in place. */
static inline const struct timed_record *sorter_peek(const struct sorter *sorter)
{
	return sorter->popped < sorter->released ? sorter->entries.items[sorter->popped].record
						 : NULL;
}

static inline size_t sorter_count(const struct sorter *sorter)
{
	return sorter->entries.count - sorter->popped;
}
