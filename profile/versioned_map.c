#include "profile/versioned_map.h"

#include "base/map.h"

#include <stdlib.h>
#include <string.h>

struct version {
	struct moment since;
	const void *value;
};

/* Oldest first. A version is written before the count takes it in. */
struct versions {
	_Atomic size_t count;
	size_t capacity;
	struct version items[];
};

/* The key is written before `versions`, which is NULL in a free slot. */
struct version_slot {
	uint64_t key;
	struct versions *_Atomic versions;
};

struct version_table {
	size_t mask;
	struct version_slot slots[];
};

static void free_outgrown(struct versioned_map *map)
{
	while (map->outgrown.count)
		free(map->outgrown.items[--map->outgrown.count]);
}

void versioned_map_free(struct versioned_map *map)
{
	struct version_table *table = map->table;
	for (size_t i = 0; table && i <= table->mask; i++)
		free(table->slots[i].versions);
	free(table);
	free_outgrown(map);
	free(map->outgrown.items);
	free(map->with_past.items);
}

/* Gives the versions too, because another key may take a free slot at any time. */
static struct version_slot *probe(struct version_table *table, uint64_t key,
				  struct versions **versions)
{
	for (size_t at = hash_u64(key);; at++) {
		struct version_slot *slot = &table->slots[at & table->mask];
		*versions = slot->versions;
		if (!*versions || slot->key == key)
			return slot;
	}
}

static bool grow_table(struct versioned_map *map)
{
	struct version_table *old = map->table;
	size_t capacity = old ? 2 * (old->mask + 1) : 16;
	struct version_table *grown = calloc(1, sizeof *grown + capacity * sizeof *grown->slots);
	if (!grown || !ARRAY_PUSH(&map->outgrown, old)) {
		free(grown);
		return false;
	}
	grown->mask = capacity - 1;
	for (size_t i = 0; old && i <= old->mask; i++) {
		struct versions *none;
		if (old->slots[i].versions)
			*probe(grown, old->slots[i].key, &none) = old->slots[i];
	}
	map->table = grown;
	return true;
}

static struct versions *grow_versions(struct versioned_map *map, struct versions *old)
{
	size_t count = old ? old->count : 0, capacity = MAX(2 * count, 1);
	struct versions *grown = malloc(sizeof *grown + capacity * sizeof *grown->items);
	if (!grown || (old && !ARRAY_PUSH(&map->outgrown, old))) {
		free(grown);
		return NULL;
	}
	*grown = (struct versions){ count, capacity };
	if (old)
		memcpy(grown->items, old->items, count * sizeof *grown->items);
	return grown;
}

bool versioned_map_put(struct versioned_map *map, uint64_t key, struct moment since,
		       const void *value)
{
	struct version_table *table = map->table;
	if ((!table || map->count > table->mask / 2) && !grow_table(map))
		return false;
	struct versions *old;
	struct version_slot *slot = probe(map->table, key, &old);
	size_t count = old ? old->count : 0;
	if (count == 1 && !ARRAY_PUSH(&map->with_past, key))
		return false;
	struct versions *versions = old && count < old->capacity ? old : grow_versions(map, old);
	if (!versions)
		return false;
	versions->items[count] = (struct version){ since, value };
	versions->count = count + 1;
	if (!old) {
		slot->key = key;
		map->count++;
	}
	slot->versions = versions;
	return true;
}

/* How many of the first `count` versions had begun by `at`. */
static size_t count_begun(const struct versions *versions, size_t count, struct moment at)
{
	size_t low = 0;
	while (low < count) {
		size_t middle = low + (count - low) / 2;
		if (moment_before(at, versions->items[middle].since))
			count = middle;
		else
			low = middle + 1;
	}
	return low;
}

const void *versioned_map_get(const struct versioned_map *map, uint64_t key, struct moment at,
			      struct span *holds)
{
	struct version_table *table = map->table;
	struct versions *versions = NULL;
	if (table)
		probe(table, key, &versions);
	if (!versions)
		return NULL;
	size_t count = versions->count, begun = count_begun(versions, count, at);
	if (begun < count)
		holds->until = moment_min(holds->until, versions->items[begun].since);
	if (!begun)
		return NULL;
	holds->from = moment_max(holds->from, versions->items[begun - 1].since);
	return versions->items[begun - 1].value;
}

void versioned_map_forget(struct versioned_map *map, struct moment horizon, value_release *release,
			  void *context)
{
	size_t kept = 0;
	for (size_t i = 0; i < map->with_past.count; i++) {
		struct versions *versions;
		probe(map->table, map->with_past.items[i], &versions);
		if (!versions)
			continue;
		size_t replaced = MAX(count_begun(versions, versions->count, horizon), 1) - 1;
		for (size_t j = 0; release && j < replaced; j++)
			release(context, versions->items[j].value);
		versions->count -= replaced;
		memmove(versions->items, versions->items + replaced,
			versions->count * sizeof *versions->items);
		if (versions->count > 1)
			map->with_past.items[kept++] = map->with_past.items[i];
	}
	map->with_past.count = kept;
	free_outgrown(map);
}

void versioned_map_remove(struct versioned_map *map, uint64_t key, value_release *release,
			  void *context)
{
	struct version_table *table = map->table;
	struct versions *versions = NULL;
	size_t hole = table ? (size_t)(probe(table, key, &versions) - table->slots) : 0;
	if (!versions)
		return;
	for (size_t i = 0; release && i < versions->count; i++)
		release(context, versions->items[i].value);
	free(versions);
	for (size_t at = (hole + 1) & table->mask; table->slots[at].versions;
	     at = (at + 1) & table->mask) {
		if (probe_passes(table->slots[at].key, hole, at, table->mask)) {
			table->slots[hole] = table->slots[at];
			hole = at;
		}
	}
	table->slots[hole].versions = NULL;
	map->count--;
}

void versioned_map_visit(struct versioned_map *map,
			 void (*visit)(void *context, const void **value), void *context)
{
	struct version_table *table = map->table;
	for (size_t i = 0; table && i <= table->mask; i++) {
		struct versions *versions = table->slots[i].versions;
		for (size_t j = 0; versions && j < versions->count; j++)
			visit(context, &versions->items[j].value);
	}
}
