#include "base/array.h"

#include <stdlib.h>
#include <string.h>

bool array_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = MAX(MAX(wanted, *capacity * 2), 8), size;
	if (__builtin_mul_overflow(grown, item_size, &size))
		return false;
	void *items;
	memcpy(&items, items_pointer, sizeof items);
	items = realloc(items, size);
	if (!items)
		return false;
	memcpy(items_pointer, &items, sizeof items);
	*capacity = grown;
	return true;
}
