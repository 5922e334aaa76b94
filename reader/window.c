#include "reader/window.h"

#include <stdlib.h>

enum {
	FIRST_CAPACITY = 16 << 10,  /* small inputs touch little memory */
	USUAL_CAPACITY = 256 << 10, /* what was read is still in the L2 cache when it is parsed */
};

static void leave_block(struct window *window)
{
	if (!window->block)
		return;
	*(window->oldest_retired ? &window->newest_retired->next : &window->oldest_retired) =
		window->block;
	window->newest_retired = window->block;
	window->block->next = NULL;
	window->block = NULL;
	window->data = NULL;
	window->capacity = 0;
}

static bool is_lent(const struct window *window)
{
	return window->block && window->block->borrowers;
}

void window_reset(struct window *window, struct producer *producer, uint64_t base)
{
	if (is_lent(window))
		leave_block(window);
	window->start = window->end = 0;
	window->base = base;
	window->producer = producer;
	window->ended = false;
	window->failure.status = STATUS_OK;
}

void drop_window(struct window *window)
{
	leave_block(window);
	for (struct block *block; (block = window->oldest_retired); free(block))
		window->oldest_retired = block->next;
	window->start = window->end = 0;
}

static void slide_to(struct window *window, uint8_t *data)
{
	size_t left = window_left(window);
	if (left)
		memmove(data, window_bytes(window).data, left);
	window->base += window->start;
	window->start = 0;
	window->end = left;
}

/* Like realloc(): on failure the caller still owns `block`, which may be NULL. */
static struct block *resize(struct block *block, size_t capacity)
{
	if ((!block || block->capacity != capacity) &&
	    (block = realloc(block, sizeof *block + capacity)))
		*block = (struct block){ .capacity = capacity };
	return block;
}

static void use_block(struct window *window, struct block *block)
{
	window->block = block;
	window->data = block->bytes;
	window->capacity = block->capacity;
}

/* Loans end in about the order of their making, so a free block is near the front. */
static struct block *take_free_block(struct window *window)
{
	struct block *before = NULL, **link = &window->oldest_retired;
	for (; *link && (*link)->borrowers; link = &before->next)
		before = *link;
	struct block *block = *link;
	if (block && !(*link = block->next))
		window->newest_retired = before;
	return block;
}

static bool move_to_free_block(struct window *window)
{
	struct block *old = take_free_block(window);
	struct block *block = resize(old, MAX(USUAL_CAPACITY, 2 * window_left(window)));
	if (!block) {
		free(old);
		return false;
	}
	slide_to(window, block->bytes);
	leave_block(window);
	use_block(window, block);
	return true;
}

bool window_make_room(struct window *window)
{
	bool was_full = window->end == window->capacity;
	if (is_lent(window) || (!window->block && window->oldest_retired))
		return !was_full || move_to_free_block(window);
	/* Slide only if that moves no more bytes than it frees, so the cost stays linear. */
	if (window->start && window->start >= window_left(window))
		slide_to(window, window->data);
	if (!was_full || (window->capacity >= USUAL_CAPACITY && window->end < window->capacity))
		return true;

	/* It grows with the bytes that arrive, and never with a size that the input claims. */
	size_t capacity = window->capacity < USUAL_CAPACITY
				  ? MAX(FIRST_CAPACITY, 4 * window->capacity)
				  : 2 * window->capacity;
	struct block *block = resize(window->block, capacity);
	if (block)
		use_block(window, block);
	return block;
}

bool window_fill(struct window *window, size_t wanted)
{
	while (window_left(window) < wanted && !window->ended) {
		ssize_t got = -1;
		if (window_make_room(window))
			got = window->producer->read(
				window->producer, window->data + window->end,
				MIN(window->capacity - window->end, USUAL_CAPACITY),
				&window->failure);
		else
			error_set_no_memory(&window->failure);
		if (got > 0)
			window->end += (size_t)got;
		else
			window->ended = true;
	}
	return window_left(window) >= wanted;
}

bool window_skip(struct window *window, uint64_t count)
{
	while (count && window_fill(window, 1)) {
		size_t step = (size_t)MIN(count, window_left(window));
		window->start += step;
		count -= step;
	}
	return !count;
}

bool window_ended_well(const struct window *window, struct error *err)
{
	if (window->failure.status == STATUS_OK)
		return true;
	*err = window->failure;
	return false;
}
