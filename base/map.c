#include "base/map.h"

#include "base/array.h"

#include <stdlib.h>

void map_free(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}

static bool grow(struct map *map)
{
	size_t capacity = map->slots ? 2 * (map->mask + 1) : 16;
	struct map grown = { array_new_table(capacity, sizeof *grown.slots), capacity - 1,
			     map->count };
	if (!grown.slots)
		return false;
	for (size_t i = 0; map->slots && i <= map->mask; i++)
		if (map->slots[i].value_plus_one)
			*map_probe(&grown, map->slots[i].key) = map->slots[i];
	free(map->slots);
	*map = grown;
	return true;
}

bool map_put(struct map *map, uint64_t key, uint32_t value)
{
	if ((!map->slots || map->count >= map->mask - map->mask / 3) && !grow(map))
		return false;
	struct map_slot *slot = map_probe(map, key);
	map->count += !slot->value_plus_one;
	*slot = (struct map_slot){ key, value + 1 };
	return true;
}

void map_remove(struct map *map, uint64_t key)
{
	if (map_get(map, key) == NO_INDEX)
		return;
	size_t hole = (size_t)(map_probe(map, key) - map->slots);
	for (size_t at = (hole + 1) & map->mask; map->slots[at].value_plus_one;
	     at = (at + 1) & map->mask) {
		if (probe_passes(map->slots[at].key, hole, at, map->mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole] = (struct map_slot){ 0 };
	map->count--;
}
