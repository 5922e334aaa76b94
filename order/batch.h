/* batch: records in one allocation, to hold them or to hand them to a thread. */
#pragma once

#include "base/block.h"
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
	struct block *borrowed; /* holds the bytes of all its records, or is NULL */
	uint64_t memory[];	/* timed_records; without a block, each is followed by its bytes */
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

/* An empty batch with room for a copy of `raw`. NULL when memory runs out. */
struct batch *batch_take(struct batch_pool *pool, const struct raw_record *raw);
/* An empty batch for records that lie in `block`, which it borrows. */
struct batch *batch_take_for_block(struct batch_pool *pool, struct block *block);
void batch_give_back(struct batch_pool *pool, struct batch *batch); /* accepts NULL */

static inline size_t batch_entry_size(const struct raw_record *raw, bool is_borrowed)
{
	return align_up(sizeof(struct timed_record), 8) +
	       (is_borrowed ? 0 : align_up(raw->size, 8));
}

static inline bool batch_has_room(const struct batch *batch, const struct raw_record *raw)
{
	return batch && (!batch->borrowed || block_holds(batch->borrowed, raw->data)) &&
	       batch_entry_size(raw, batch->borrowed) <= batch->capacity - batch->used;
}

/* There must be room. */
static inline const struct timed_record *
batch_add(struct batch *batch, const struct raw_record *raw, struct moment moment)
{
	struct timed_record *entry = (struct timed_record *)(batch->memory + batch->used / 8);
	batch->used += batch_entry_size(raw, batch->borrowed);
	size_t wanted = MIN(batch->used + BATCH_PREFETCH_AHEAD, batch->capacity);
	for (; batch->prefetched < wanted; batch->prefetched += CACHE_LINE)
		__builtin_prefetch((const uint8_t *)batch->memory + batch->prefetched, true);
	*entry = (struct timed_record){ *raw, moment };
	if (!batch->borrowed)
		entry->raw.data =
			memcpy((uint8_t *)entry + align_up(sizeof *entry, 8), raw->data, raw->size);
	return entry;
}

/* Steps through a batch from a `position` of 0. NULL after the last record. */
static inline const struct timed_record *batch_next(const struct batch *batch, size_t *position)
{
	if (*position == batch->used)
		return NULL;
	const struct timed_record *record = (const void *)(batch->memory + *position / 8);
	/* Records lie in the order of their entries, so what follows this one is needed soon. */
	uintptr_t ahead = (uintptr_t)record->raw.data + BATCH_PREFETCH_AHEAD;
	for (size_t at = 0; at < MIN(batch_entry_size(&record->raw, false), 512); at += CACHE_LINE)
		__builtin_prefetch((const void *)(ahead + at)); // NOLINT(performance-no-int-to-ptr)
	*position += batch_entry_size(&record->raw, batch->borrowed);
	return record;
}
