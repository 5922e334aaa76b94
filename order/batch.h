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
	size_t used, prefetched, capacity;
	uint64_t memory[]; /* each timed_record is followed by its bytes */
};

enum {
	BATCH_CAPACITY = 120 << 10,
	/* A batch was last used by another core as often as not, and its memory is slow to come. */
	BATCH_PREFETCH_AHEAD = 2048,
	CACHE_LINE = 64,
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
	batch->used += batch_entry_size(raw);
	size_t wanted = MIN(batch->used + BATCH_PREFETCH_AHEAD, batch->capacity);
	for (; batch->prefetched < wanted; batch->prefetched += CACHE_LINE)
		__builtin_prefetch((const uint8_t *)batch->memory + batch->prefetched, true);
	const uint8_t *data =
		memcpy((uint8_t *)copy + align_up(sizeof *copy, 8), raw->data, raw->size);
	*copy = (struct timed_record){ *raw, moment };
	copy->raw.data = data;
	return copy;
}

/* Steps through a batch from a `position` of 0. NULL after the last record. */
static inline const struct timed_record *batch_next(const struct batch *batch, size_t *position)
{
	if (*position == batch->used)
		return NULL;
	const struct timed_record *record = (const void *)(batch->memory + *position / 8);
	size_t size = batch_entry_size(&record->raw);
	size_t end = MIN(*position + BATCH_PREFETCH_AHEAD + MIN(size, 512), batch->used);
	for (size_t at = *position + BATCH_PREFETCH_AHEAD; at < end; at += CACHE_LINE)
		__builtin_prefetch((const uint8_t *)batch->memory + at);
	*position += size;
	return record;
}
