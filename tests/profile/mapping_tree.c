#include "profile/mapping_tree.h"

#include <criterion/criterion.h>

enum {
	ADDRESSES = 64,
	TREES = 5,
};

/* What the tree should say of each address. */
struct model {
	struct module *module[ADDRESSES];
	uint64_t offset[ADDRESSES];
};

static void expect_as_modelled(const struct mapping_node *tree, const struct model *model)
{
	bool same = true;
	for (uint64_t address = 0; address < ADDRESSES; address++) {
		const struct mapping *found = mapping_tree_find(tree, address);
		same &= (found ? found->module : NULL) == model->module[address];
		same &= !found || found->offset + address - found->start == model->offset[address];
	}
	cr_assert(same);
}

Test(mapping_tree, shared_trees_agree_with_plain_arrays)
{
	static char modules[3];
	struct mapping_pool pool = { 0 };
	struct mapping_node *trees[TREES] = { 0 };
	struct model models[TREES] = { 0 };
	for (uint64_t step = 1; step < 4000; step++) {
		uint64_t dice = hash_u64(step);
		size_t tree = dice % TREES, other = (dice >> 8) % TREES, module = (dice >> 16) % 4;
		if (step % 7 == 0) {
			struct mapping_node *shared = mapping_tree_share(trees[other]);
			mapping_tree_drop(&pool, trees[tree]);
			trees[tree] = shared;
			models[tree] = models[other];
		}
		struct mapping mapping = { .start = (dice >> 24) % ADDRESSES,
					   .offset = dice >> 56,
					   .module = module < 3 ? (void *)&modules[module] : NULL };
		mapping.end = MIN(mapping.start + (dice >> 40) % 12, ADDRESSES);
		mapping_tree_insert(&pool, &trees[tree], &mapping);
		for (uint64_t address = mapping.start; address < mapping.end; address++) {
			models[tree].module[address] = mapping.module;
			models[tree].offset[address] = mapping.offset + address - mapping.start;
		}
		for (size_t i = 0; i < TREES; i++)
			expect_as_modelled(trees[i], &models[i]);
	}
	cr_expect_lt(pool.arena.total, 64 << 10, "dropped nodes are used again");
	arena_free(&pool.arena);
}
