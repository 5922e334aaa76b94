/* pointer_cache: remembers something about most of the pointers that it has seen lately. */
#pragma once

#include "base/array.h"
#include "base/hash.h"

struct pointer_slot {
	const void *key; /* NULL in a free slot */
	union {
		const void *pointer;
		uint64_t number;
	};
};

struct pointer_cache {
	struct pointer_slot *slots; /* for the owner to free; NULL if memory ran out */
	size_t mask;
};

/* For up to about `count` keys, but never larger than a core's own cache. */
static inline struct pointer_cache pointer_cache_for(size_t count)
{
	size_t slots = 16;
	while (slots < MIN(count, 1 << 14))
		slots *= 2;
	return (struct pointer_cache){ array_new_table(slots, sizeof(struct pointer_slot)),
				       slots - 1 };
}

/* The one slot where `key` can be. It may hold another. */
static inline struct pointer_slot *pointer_cache_slot(const struct pointer_cache *cache,
						      const void *key)
{
	return &cache->slots[hash_u64((uintptr_t)key) & cache->mask];
}
