#include "profile/kernel_space.h"

static bool end_module_at(struct mapping_pool *pool, struct mapping_node **tree, uint64_t address)
{
	const struct mapping *found = mapping_tree_find(*tree, address);
	return found && module_kernel_part(found->module) == KERNEL_LOADABLE &&
	       mapping_tree_insert(pool, tree, &(struct mapping){ address, found->end });
}

static uint64_t end_of_module(const struct kernel_space *space, const struct mapping_node *tree,
			      const struct mapping *module)
{
	uint64_t end = module->end;
	if (space->kernel_start > module->start)
		end = MIN(end, space->kernel_start);
	for (const struct mapping *next = mapping_tree_next(tree, module->start);
	     next && next->start < end; next = mapping_tree_next(tree, next->end))
		if (next->start > module->start &&
		    module_kernel_part(next->module) != KERNEL_PROPER)
			return next->start;
	return end;
}

static bool fill_gaps(struct mapping_pool *pool, struct mapping_node **tree,
		      const struct mapping *kernel)
{
	bool has_changed = false;
	for (uint64_t from = kernel->start; from < kernel->end;) {
		const struct mapping *next = mapping_tree_next(*tree, from);
		struct mapping piece = { from, next ? MIN(next->start, kernel->end) : kernel->end,
					 kernel->offset + (from - kernel->start), kernel->module };
		from = next ? next->end : kernel->end;
		has_changed |= mapping_tree_insert(pool, tree, &piece);
	}
	return has_changed;
}

bool kernel_space_insert(struct kernel_space *space, struct mapping_pool *pool,
			 struct mapping_node **tree, struct mapping mapping)
{
	enum kernel_part part = module_kernel_part(mapping.module);
	/* A further mapping of the kernel proper is an alias of one page, or a new start. */
	if (mapping.start >= mapping.end || (part == KERNEL_PROPER && space->has_kernel))
		return mapping_tree_insert(pool, tree, &mapping);

	bool has_cut = end_module_at(pool, tree, mapping.start);
	if (part == KERNEL_PROPER) {
		*space = (struct kernel_space){ true, mapping.start };
		return fill_gaps(pool, tree, &mapping) || has_cut;
	}
	if (part == KERNEL_LOADABLE)
		mapping.end = end_of_module(space, *tree, &mapping);
	return mapping_tree_insert(pool, tree, &mapping) || has_cut;
}
