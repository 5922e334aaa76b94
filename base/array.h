/* array: growable arrays. A zeroed one is empty; release it with free(array.items). */
#pragma once

#include "base/macros.h"

#define ARRAY(type)                                                           \
	struct {                                                              \
		type *items; /* NOLINT(bugprone-macro-parentheses): a type */ \
		size_t count, capacity;                                       \
	}

MUST_CHECK bool array_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size);

/* These yield false when memory runs out, and leave the array as it was. */
#define ARRAY_RESERVE(array, wanted)      \
	((wanted) <= (array)->capacity || \
	 array_grow(&(array)->items, &(array)->capacity, (wanted), sizeof *(array)->items))

#define ARRAY_PUSH(array, ...)                       \
	(ARRAY_RESERVE(array, (array)->count + 1) && \
	 ((array)->items[(array)->count] = (__VA_ARGS__), (array)->count++, true))

/* Asks for the pages of fresh memory all at once, which is cheaper than a fault for each. */
void array_populate(void *memory, size_t size);

/* calloc() for a table that is about to be used all over. */
void *array_new_table(size_t count, size_t item_size);
