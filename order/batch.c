#include "order/batch.h"

#include <stdlib.h>

void batch_pool_free(struct batch_pool *pool)
{
	while (pool->spares) {
		struct batch *next = pool->spares->next;
		free(pool->spares);
		pool->spares = next;
	}
}

static struct batch *take_empty(struct batch_pool *pool, size_t capacity)
{
	struct batch *batch = capacity == BATCH_CAPACITY ? pool->spares : NULL;
	if (batch)
		pool->spares = batch->next;
	else
		batch = malloc(sizeof *batch + capacity);
	if (batch)
		*batch = (struct batch){ .capacity = capacity };
	return batch;
}

struct batch *batch_take(struct batch_pool *pool, const struct raw_record *raw)
{
	return take_empty(pool, MAX(batch_entry_size(raw, false), BATCH_CAPACITY));
}

struct batch *batch_take_for_block(struct batch_pool *pool, struct block *block)
{
	struct batch *batch = take_empty(pool, BATCH_CAPACITY);
	if (batch) {
		batch->borrowed = block;
		block->borrowers++;
	}
	return batch;
}

void batch_give_back(struct batch_pool *pool, struct batch *batch)
{
	if (batch && batch->borrowed)
		batch->borrowed->borrowers--;
	if (batch && batch->capacity == BATCH_CAPACITY) {
		batch->next = pool->spares;
		pool->spares = batch;
	} else {
		free(batch);
	}
}
