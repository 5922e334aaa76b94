/*
 * window: a reused buffer that slides over the bytes of a producer.
 *
 * A producer that fails looks as if it had ended, and the window keeps the reason. So a consumer
 * uses all that did arrive, and then asks window_ended_well().
 */
#pragma once

#include "base/block.h"
#include "base/bytes.h"
#include "base/error.h"

#include <sys/types.h>

#define UNKNOWN_SIZE UINT64_MAX

/* Yields bytes in order. It is the first member of the struct that implements it. */
struct producer {
	/* Gives at least one byte, without waiting for more; 0 at the end; -1 on failure. */
	ssize_t (*read)(struct producer *producer, void *data, size_t size, struct error *err);
	void (*free)(struct producer *producer); /* NULL if there is nothing to free */
};

/* Zeroed is empty, and is filled by hand through window_make_room(). */
struct window {
	uint8_t *data;
	size_t start, end, capacity; /* the bytes from `start` to `end` are yet to be used */
	uint64_t base;		     /* the offset of data[0] among the producer's bytes */
	struct producer *producer;   /* borrowed */
	bool ended;
	struct block *block;			       /* holds `data`; it may be lent */
	struct block *oldest_retired, *newest_retired; /* full blocks, still on loan */
	struct error failure; /* its status is STATUS_OK until the producer fails */
};

/* Keeps the memory. The producer's first byte has the offset `base`. */
void window_reset(struct window *window, struct producer *producer, uint64_t base);

/* Frees the memory, but not the producer. For SCOPED(window). */
void drop_window(struct window *window);

static inline size_t window_left(const struct window *window)
{
	return window->end - window->start;
}

/* Valid until the window is filled again. */
static inline struct bytes window_bytes(const struct window *window)
{
	return (struct bytes){ window->data ? window->data + window->start : (const uint8_t *)"",
			       window_left(window) };
}

static inline uint64_t window_offset(const struct window *window)
{
	return window->base + window->start;
}

/* Makes room after `end`. False when memory runs out. */
MUST_CHECK bool window_make_room(struct window *window);

/* Reads until `wanted` bytes are left. False if the producer ends first. */
bool window_fill(struct window *window, size_t wanted);

/* Discards up to `count` bytes. False if the producer ends first. */
bool window_skip(struct window *window, uint64_t count);

/* False, with the reason, if the producer failed. */
MUST_CHECK bool window_ended_well(const struct window *window, struct error *err);
