/* map: a hash table from 64-bit keys to 32-bit values, usually indexes. Zeroed is empty. */
#pragma once

#include "base/hash.h"

/* What a missing key yields; it can't be stored. */
#define NO_INDEX UINT32_MAX

struct __attribute__((packed, aligned(4))) map_slot {
	uint64_t key;
	uint32_t value_plus_one; /* 0 marks a free slot */
};

struct map {
	struct map_slot *slots;
	size_t mask, count;
};

void map_free(struct map *map);

static inline struct map_slot *map_probe(const struct map *map, uint64_t key)
{
	size_t at = hash_u64(key) & map->mask;
	while (map->slots[at].value_plus_one && map->slots[at].key != key)
		at = (at + 1) & map->mask;
	return &map->slots[at];
}

/* Starts to load what a lookup of `key` will need. Unless inlined early, gcc drops it as idle. */
static inline __attribute__((always_inline)) void map_prefetch(const struct map *map, uint64_t key)
{
	if (map->slots)
		__builtin_prefetch(&map->slots[hash_u64(key) & map->mask]);
}

static inline uint32_t map_get(const struct map *map, uint64_t key)
{
	return map->slots ? map_probe(map, key)->value_plus_one - 1 : NO_INDEX;
}

/* Adds or replaces. False when memory runs out. */
MUST_CHECK bool map_put(struct map *map, uint64_t key, uint32_t value);

/* Does nothing if the key is missing. Other keys may move to other slots. */
void map_remove(struct map *map, uint64_t key);

/* For a table with linear probing: whether the entry in slot `at` may move back to `hole`. */
static inline bool probe_passes(uint64_t key, size_t hole, size_t at, size_t mask)
{
	return ((at - hash_u64(key)) & mask) >= ((at - hole) & mask);
}

static inline uint64_t pair_key(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}
