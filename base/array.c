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
	SMALLEST_IN_HUGE_PAGES =
		8 << 20, /* so that the unused part of the last one does not matter */
};

/* Where the kernel can't follow the advice, nothing is lost. */
static void advise(void *memory, size_t size, int advice)
{
	size_t into_page = (uintptr_t)memory % (size_t)getpagesize();
	madvise((uint8_t *)memory - into_page, into_page + size, advice);
}

/* Lookups all over a large array otherwise spend most of their time on page tables. */
static void prefer_huge_pages(void *memory, size_t size)
{
	if (size >= SMALLEST_IN_HUGE_PAGES)
		advise(memory, size, MADV_HUGEPAGE);
}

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
	prefer_huge_pages(items, size);
	memcpy(items_pointer, &items, sizeof items);
	*capacity = grown;
	return true;
}

void array_populate(void *memory, size_t size)
{
	if (size >= SMALLEST_POPULATED) {
		prefer_huge_pages(memory, size);
		advise(memory, size, MADV_POPULATE_WRITE);
	}
}

/* A fresh page that is read before it is written faults twice, and interrupts the other threads. */
void *array_new_table(size_t count, size_t item_size)
{
	uint8_t *table = calloc(count, item_size);
	if (table)
		array_populate(table, count * item_size);
	return table;
}
