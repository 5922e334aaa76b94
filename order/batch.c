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

struct batch *batch_take(struct batch_pool *pool, const struct raw_record *raw)
{
	size_t capacity = MAX(batch_entry_size(raw), BATCH_CAPACITY);
	struct batch *batch = capacity == BATCH_CAPACITY ? pool->spares : NULL;
	if (batch)
		pool->spares = batch->next;
	else
		batch = malloc(sizeof *batch + capacity);
	if (batch)
		*batch = (struct batch){ .capacity = capacity };
	return batch;
}

void batch_give_back(struct batch_pool *pool, struct batch *batch)
{
	if (batch && batch->capacity == BATCH_CAPACITY) {
		batch->next = pool->spares;
		pool->spares = batch;
	} else {
		free(batch);
	}
}
