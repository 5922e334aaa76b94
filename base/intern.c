#include "base/intern.h"

#include <stdlib.h>

void intern_free(struct intern *intern)
{
	free(intern->entries.items);
	map_free(&intern->by_hash);
	arena_free(&intern->arena);
	*intern = (struct intern){ 0 };
}

/* Strings whose hashes collide take the following keys. Leaves `key` at a free one on a miss. */
static uint32_t search(const struct intern *intern, const void *data, size_t size, uint64_t *key)
{
	for (*key = hash_bytes(data, size, 0);; ++*key) {
		uint32_t number = map_get(&intern->by_hash, *key);
		if (number == NO_INDEX)
			return NO_INDEX;
		struct bytes entry = intern->entries.items[number];
		if (entry.size == size && (!size || !memcmp(entry.data, data, size)))
			return number;
	}
}

uint32_t intern_find(const struct intern *intern, const void *data, size_t size)
{
	uint64_t key;
	return search(intern, data, size, &key);
}

void intern_prefetch(const struct intern *intern, const void *data, size_t size)
{
	map_prefetch(&intern->by_hash, hash_bytes(data, size, 0));
}

uint32_t intern_add(struct intern *intern, const void *data, size_t size)
{
	uint64_t key;
	uint32_t number = search(intern, data, size, &key);
	if (number != NO_INDEX)
		return number;

	size_t count = intern->entries.count;
	if (count >= NO_INDEX - 1 || !ARRAY_RESERVE(&intern->entries, count + 1))
		return NO_INDEX;
	const char *copy = arena_text(&intern->arena, data, size);
	if (!copy || !map_put(&intern->by_hash, key, (uint32_t)count))
		return NO_INDEX;
	intern->entries.items[intern->entries.count++] = (struct bytes){ (const void *)copy, size };
	return (uint32_t)count;
}

const char *intern_keep(struct intern *intern, const char *text)
{
	uint32_t number = intern_add_text(intern, text);
	return number == NO_INDEX ? NULL : intern_text(intern, number);
}
