#include "base/array.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
	SMALLEST_POPULATED = 128 << 10,
};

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

/*
 * A fresh page that is read before it is written faults twice, and the second time interrupts the
 * other threads. Asking for all pages at once avoids that; where the kernel can't, nothing is lost.
 */
void *array_new_table(size_t count, size_t item_size)
{
	uint8_t *table = calloc(count, item_size);
	if (table && count * item_size >= SMALLEST_POPULATED) {
		size_t into_page = (uintptr_t)table % (size_t)getpagesize();
		madvise(table - into_page, into_page + count * item_size, MADV_POPULATE_WRITE);
	}
	return table;
}
