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

/* No other thread may be using the map during the rest. A `release` may be NULL. */

typedef void value_release(void *context, const void *value);

/* Drops the values that were replaced by `horizon`. */
void versioned_map_forget(struct versioned_map *map, struct moment horizon, value_release *release,
			  void *context);

/* Drops a key with all its values. */
void versioned_map_remove(struct versioned_map *map, uint64_t key, value_release *release,
			  void *context);

/* Shows every value that is kept. `visit` may put an equal one in its place. */
void versioned_map_visit(struct versioned_map *map,
			 void (*visit)(void *context, const void **value), void *context);
