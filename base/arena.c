#include "base/arena.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

enum {
	SMALLEST_BLOCK = 1 << 10,
	LARGEST_BLOCK = 1 << 20,
};

struct arena_block {
	struct arena_block *previous;
	uint64_t memory[];
};

void arena_free(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;
		arena->blocks = block->previous;
		free(block);
	}
	*arena = (struct arena){ 0 };
}

void arena_absorb(struct arena *arena, struct arena *other)
{
	struct arena_block **oldest = &arena->blocks;
	while (*oldest)
		oldest = &(*oldest)->previous;
	*oldest = other->blocks;
	arena->total += other->total;
	*other = (struct arena){ 0 };
}

void *arena_alloc(struct arena *arena, size_t size)
{
	if (size > SIZE_MAX / 2)
		return NULL;
	size = align_up(MAX(size, 1), 8);
	if (size > arena->left) {
		size_t capacity = MAX(size, MIN(MAX(arena->total, SMALLEST_BLOCK), LARGEST_BLOCK));
		struct arena_block *block = malloc(sizeof *block + capacity);
		if (!block)
			return NULL;
		array_populate(block, sizeof *block + capacity);
		block->previous = arena->blocks;
		arena->blocks = block;
		arena->next = (uint8_t *)block->memory;
		arena->left = capacity;
		arena->total += capacity;
	}
	void *memory = arena->next;
	arena->next += size;
	arena->left -= size;
	return memory;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
	void *copy = arena_alloc(arena, size);
	if (copy && size)
		memcpy(copy, data, size);
	return copy;
}

char *arena_text(struct arena *arena, const char *text, size_t length)
{
	char *copy = arena_alloc(arena, length + 1);
	if (!copy)
		return NULL;
	if (length)
		memcpy(copy, text, length);
	copy[length] = 0;
	return copy;
}
