/* address_space: what one process, or the kernel, has mapped at one moment. */
#pragma once

#include "profile/mapping_tree.h"

struct address_space {
	struct mapping_node *mappings;
	/* Until an exec returns, the registers still point into the program that called it. */
	struct mapping_node *before_exec;
	struct module *jit; /* of this process; inherited mappings still name the parent's */
	/*
	 * Hashes of all that was mapped, without `before_exec` and with it. Spaces with the same
	 * version give the same answers, so they can share what is cached.
	 */
	uint64_t version_after_exec, version;
};

/* The space as every sample sees it but those that are taken inside the exec. */
static inline struct address_space address_space_after_exec(struct address_space space)
{
	space.version = space.version_after_exec;
	space.before_exec = NULL;
	return space;
}

/* Where an address lies. NULL if nothing is mapped there. */
static inline struct module *address_space_locate(const struct address_space *space,
						  uint64_t address, uint64_t *offset)
{
	const struct mapping *mapping = mapping_tree_find(space->mappings, address);
	if (!mapping && !(mapping = mapping_tree_find(space->before_exec, address)))
		return NULL;
	*offset = mapping->offset + (address - mapping->start);
	return space->jit && module_info(mapping->module)->kind == MODULE_JIT ? space->jit
									      : mapping->module;
}
