/*
 * intern: numbers distinct byte strings from 0, in order of arrival, and keeps one copy of each.
 * Copies never move, are 8-aligned and are followed by a NUL. Zeroed is empty.
 */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/bytes.h"
#include "base/map.h"

struct intern {
	ARRAY(struct bytes) entries;
	struct map by_hash;
	struct arena arena;
};

void intern_free(struct intern *intern);

/* NO_INDEX when memory runs out. The entry is new if its number is the earlier count. */
uint32_t intern_add(struct intern *intern, const void *data, size_t size);

/* NO_INDEX when absent. */
uint32_t intern_find(const struct intern *intern, const void *data, size_t size);

/* Starts to load what adding or finding these bytes will need. */
void intern_prefetch(const struct intern *intern, const void *data, size_t size);

static inline uint32_t intern_add_text(struct intern *intern, const char *text)
{
	return intern_add(intern, text, strlen(text));
}

static inline const char *intern_text(const struct intern *intern, uint32_t number)
{
	return (const char *)intern->entries.items[number].data;
}

/* The lasting copy of `text`, or NULL when memory runs out. */
const char *intern_keep(struct intern *intern, const char *text);
