#include "order/batch.h"

#include <stdlib.h>

struct batch *batch_for(const struct raw_record *raw, struct batch **spares)
{
	size_t capacity = MAX(batch_entry_size(raw), BATCH_CAPACITY);
	struct batch *batch = *spares;
	if (batch) {
		*spares = batch->next;
		if (batch->capacity != capacity) {
			free(batch);
			batch = NULL;
		}
	}
	if (!batch)
		batch = malloc(sizeof *batch + capacity);
	if (batch)
		*batch = (struct batch){ .capacity = capacity };
	return batch;
}

void batch_free(struct batch *first)
{
	while (first) {
		struct batch *next = first->next;
		free(first);
		first = next;
	}
}
