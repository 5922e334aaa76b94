/* batch: copies of records in one allocation, to hold them or to hand them to a thread. */
#pragma once

#include "format/record.h"
#include "order/moment.h"

struct timed_record {
	struct raw_record raw;
	struct moment moment;
};

struct batch {
	struct batch *next; /* for whoever keeps it in a list */
	size_t references;  /* for whoever shares it */
	size_t used, capacity;
	uint64_t memory[]; /* each timed_record is followed by its bytes */
};

enum {
	BATCH_CAPACITY = 120 << 10,
};

/* Batches that are free to be used again. Zeroed is empty. */
struct batch_pool {
	struct batch *spares;
};

void batch_pool_free(struct batch_pool *pool);

/* An empty batch with room for `raw`. NULL when memory runs out. */
struct batch *batch_take(struct batch_pool *pool, const struct raw_record *raw);
void batch_give_back(struct batch_pool *pool, struct batch *batch); /* accepts NULL */

static inline size_t batch_entry_size(const struct raw_record *raw)
{
	return align_up(sizeof(struct timed_record), 8) + align_up(raw->size, 8);
}

static inline bool batch_has_room(const struct batch *batch, const struct raw_record *raw)
{
	return batch && batch_entry_size(raw) <= batch->capacity - batch->used;
}

/* There must be room. */
static inline const struct timed_record *
batch_add(struct batch *batch, const struct raw_record *raw, struct moment moment)
{
	struct timed_record *copy = (struct timed_record *)(batch->memory + batch->used / 8);
	*copy = (struct timed_record){ *raw, moment };
	batch->used += batch_entry_size(raw);
	copy->raw.data = memcpy((uint8_t *)copy + align_up(sizeof *copy, 8), raw->data, raw->size);
	return copy;
}

/* Steps through a batch from a `position` of 0. NULL after the last record. */
static inline const struct timed_record *batch_next(const struct batch *batch, size_t *position)
{
	if (*position == batch->used)
		return NULL;
	const struct timed_record *record = (const void *)(batch->memory + *position / 8);
	*position += batch_entry_size(&record->raw);
	return record;
}
