/* batch: copies of consecutive records in one allocation, to hold them or hand them to a thread. */
#pragma once

#include "format/record.h"

struct batch {
	struct batch *next; /* for whoever keeps it in a list */
	size_t used, capacity;
	size_t references; /* for whoever holds it */
	uint64_t memory[]; /* each raw_record is followed by its bytes */
};

enum {
	BATCH_CAPACITY = 120 << 10,
};

/* An empty batch with room for `raw`: the first of `spares` if that will do. NULL if no memory. */
struct batch *batch_for(const struct raw_record *raw, struct batch **spares);

/* Frees a whole list. */
void batch_free(struct batch *first);

static inline size_t batch_entry_size(const struct raw_record *raw)
{
	return align_up(sizeof *raw, 8) + align_up(raw->size, 8);
}

static inline bool batch_has_room(const struct batch *batch, const struct raw_record *raw)
{
	return batch && batch_entry_size(raw) <= batch->capacity - batch->used;
}

static inline struct raw_record *batch_entry_at(struct batch *batch, size_t position)
{
	return (struct raw_record *)(batch->memory + position / 8);
}

/* There must be room. */
static inline const struct raw_record *batch_add(struct batch *batch, const struct raw_record *raw)
{
	struct raw_record *copy = batch_entry_at(batch, batch->used);
	*copy = *raw;
	copy->data = memcpy((uint8_t *)copy + align_up(sizeof *raw, 8), raw->data, raw->size);
	batch->used += batch_entry_size(raw);
	return copy;
}
