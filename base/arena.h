/* arena: many small allocations that never move and are freed together. Zeroed is empty. */
#pragma once

#include "base/macros.h"

struct arena {
	struct arena_block *blocks;
	uint8_t *next;
	size_t left;
	size_t total; /* bytes taken from the system */
};

void arena_free(struct arena *arena);

/* Moves all of `other`'s allocations to `arena`, and leaves it empty. */
void arena_absorb(struct arena *arena, struct arena *other);

/* All return NULL when memory runs out. Memory is 8-aligned and not cleared. */
void *arena_alloc(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_text(struct arena *arena, const char *text, size_t length); /* adds a NUL */
