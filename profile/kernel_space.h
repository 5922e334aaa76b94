/*
 * kernel_space: places the kernel's mappings, whose recorded ends can't be trusted.
 *
 * Since Linux 6.4, /proc/modules gives where a module's code starts but the size of all its parts,
 * which lie elsewhere. So a module ends where any other code starts. The kernel proper may be
 * recorded as reaching over its modules, and yields to them. The order of the records is no matter.
 */
#pragma once

#include "profile/mapping_tree.h"

/* Zeroed is empty. */
struct kernel_space {
	bool has_kernel;
	uint64_t kernel_start;
};

/* As mapping_tree_insert(), for a mapping of a MODULE_KERNEL. */
bool kernel_space_insert(struct kernel_space *space, struct mapping_pool *pool,
			 struct mapping_node **tree, struct mapping mapping);
