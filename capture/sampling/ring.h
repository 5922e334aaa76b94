/*
 * ring: the reading end of a buffer that the kernel writes records into.
 *
 * Reading goes in passes: ring_snapshot() fixes where a pass ends, so that a fast writer can't keep
 * the reader in one ring, and ring_next() yields the records up to there. Zeroed is unmapped.
 */
#pragma once

#include "base/error.h"
#include "capture/system.h"

struct ring {
	struct perf_event_mmap_page *control;
	size_t mapped_size;
	const uint8_t *data;
	uint64_t size;	     /* a power of two */
	uint64_t head, tail; /* they only grow */
	uint64_t released;   /* the tail as the kernel knows it */
	uint64_t full_at;    /* the last head at which the kernel had no room left, or 0 */
};

size_t ring_page_size(void);

/* `size` is a power of two, and at least a page. */
MUST_CHECK bool ring_map(struct ring *ring, const struct capture_system *system, int fd,
			 size_t size, struct error *err);
void ring_unmap(struct ring *ring, const struct capture_system *system); /* twice is safe */

/* Returns how many bytes wait. */
uint64_t ring_snapshot(struct ring *ring);

/* Like ring_next(), but from `position`, which starts as `tail`, and the kernel is told nothing. */
MUST_CHECK bool ring_peek(const struct ring *ring, uint64_t *position, struct buffer *scratch,
			  struct bytes *record, struct error *err);

/*
 * The next record of this pass, or an empty span after the last. It is valid until the next call,
 * which lets the kernel reuse its room. One that wraps round the end is joined up in `scratch`.
 */
MUST_CHECK bool ring_next(struct ring *ring, struct buffer *scratch, struct bytes *record,
			  struct error *err);
