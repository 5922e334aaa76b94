/*
 * versioned_map: a hash table that remembers what each key stood for at each moment.
 *
 * One thread puts, in time order, while any number of others get. Getting takes no lock and writes
 * nothing. Zeroed is empty.
 */
#pragma once

#include "base/array.h"
#include "order/moment.h"

struct versioned_map {
	struct version_table *_Atomic table;
	size_t count;
	ARRAY(uint64_t) with_past; /* the keys that have more than one version */
	ARRAY(void *) outgrown;	   /* memory that a reader may still be in */
};

void versioned_map_free(struct versioned_map *map);

/* `key` stands for `value` from `since` on. False when memory runs out. */
MUST_CHECK bool versioned_map_put(struct versioned_map *map, uint64_t key, struct moment since,
				  const void *value);

/* The moments from `from` up to, but not including, `until`. */
struct span {
	struct moment from, until;
};

/* NULL if nothing had been put by then. Narrows `holds` to where the answer is the same so far. */
const void *versioned_map_get(const struct versioned_map *map, uint64_t key, struct moment at,
			      struct span *holds);

/*
 * Drops the values that were replaced by `horizon`, each through `release` unless that is NULL.
 * No other thread may be using the map.
 */
void versioned_map_forget(struct versioned_map *map, struct moment horizon,
			  void (*release)(void *context, const void *value), void *context);
