#include "reader/window.h"

#include <stdlib.h>

enum {
	FIRST_CAPACITY = 16 << 10,  /* small inputs touch little memory */
	USUAL_CAPACITY = 256 << 10, /* what was read is still in the L2 cache when it is parsed */
};

void window_reset(struct window *window, struct producer *producer, uint64_t base)
{
	window->start = window->end = 0;
	window->base = base;
	window->producer = producer;
	window->ended = false;
	window->failure.status = STATUS_OK;
}

void drop_window(struct window *window)
{
	free(window->data);
	window->data = NULL;
	window->start = window->end = window->capacity = 0;
}

static void slide(struct window *window)
{
	size_t left = window_left(window);
	if (!window->start)
		return;
	memmove(window->data, window->data + window->start, left);
	window->base += window->start;
	window->start = 0;
	window->end = left;
}

bool window_make_room(struct window *window)
{
	bool was_full = window->end == window->capacity;
	/* Slide only if that moves no more bytes than it frees, so the cost stays linear. */
	if (window->start >= window_left(window))
		slide(window);
	if (!was_full || (window->capacity >= USUAL_CAPACITY && window->end < window->capacity))
		return true;

	/* It grows with the bytes that arrive, and never with a size that the input claims. */
	size_t capacity = window->capacity < USUAL_CAPACITY
				  ? MAX(FIRST_CAPACITY, 4 * window->capacity)
				  : 2 * window->capacity;
	uint8_t *data = realloc(window->data, capacity);
	if (!data)
		return false;
	window->data = data;
	window->capacity = capacity;
	return true;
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
