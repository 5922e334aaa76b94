/*
 * mapping_tree: mappings that don't overlap, ordered by address.
 *
 * Trees share nodes and copy only the paths that they change, so a fork costs nothing however many
 * mappings the parent has. A tree is a pointer to its root; NULL is empty.
 */
#pragma once

#include "base/arena.h"
#include "symbols/module_set.h"

struct mapping_node;

/* Holds the nodes of any number of trees. Zeroed is empty; free its arena to free them all. */
struct mapping_pool {
	struct arena arena;
	struct mapping_node *unused;
	uint64_t made;
	bool failed; /* memory ran out: the trees are safe to read, but incomplete */
};

const struct mapping *mapping_tree_find(const struct mapping_node *tree, uint64_t address);

/* The mapping that holds `address`, or else the nearest above it. */
const struct mapping *mapping_tree_next(const struct mapping_node *tree, uint64_t address);

/* Replaces what it overlaps; without a module it leaves a gap. Returns whether anything changed. */
bool mapping_tree_insert(struct mapping_pool *pool, struct mapping_node **tree,
			 const struct mapping *mapping);

/* Another reference to a tree; changing one leaves the other alone. */
struct mapping_node *mapping_tree_share(struct mapping_node *tree);
void mapping_tree_drop(struct mapping_pool *pool, struct mapping_node *tree);
