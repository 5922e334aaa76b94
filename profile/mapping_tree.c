#include "profile/mapping_tree.h"

/* A treap: ordered by start, and a heap by priority. */
struct mapping_node {
	struct mapping mapping;
	struct mapping_node *left, *right;
	union {
		struct {
			uint32_t references, priority;
		};
		struct mapping_node *next_unused;
	};
};

const struct mapping *mapping_tree_find(const struct mapping_node *tree, uint64_t address)
{
	while (tree && (address < tree->mapping.start || address >= tree->mapping.end))
		tree = address < tree->mapping.start ? tree->left : tree->right;
	return tree ? &tree->mapping : NULL;
}

const struct mapping *mapping_tree_next(const struct mapping_node *tree, uint64_t address)
{
	const struct mapping *next = NULL;
	for (; tree; tree = tree->mapping.end > address ? tree->left : tree->right)
		if (tree->mapping.end > address)
			next = &tree->mapping;
	return next;
}

static inline void prefetch_children(const struct mapping_node *node)
{
	if (node->left)
		__builtin_prefetch(&node->left->references, true);
	if (node->right)
		__builtin_prefetch(&node->right->references, true);
}

static bool overlaps(const struct mapping_node *tree, const struct mapping *range)
{
	while (tree && (range->end <= tree->mapping.start || range->start >= tree->mapping.end)) {
		/* The insertion that follows updates the counts of these children. */
		prefetch_children(tree);
		tree = range->end <= tree->mapping.start ? tree->left : tree->right;
	}
	return tree;
}

struct mapping_node *mapping_tree_share(struct mapping_node *tree)
{
	if (tree)
		tree->references++;
	return tree;
}

/* A node's children are dropped when it is reused, which spares a recursive walk. */
void mapping_tree_drop(struct mapping_pool *pool, struct mapping_node *tree)
{
	if (tree && !--tree->references) {
		tree->next_unused = pool->unused;
		pool->unused = tree;
	}
}

static struct mapping_node *new_node(struct mapping_pool *pool, const struct mapping *mapping)
{
	struct mapping_node *node = pool->unused;
	if (node) {
		pool->unused = node->next_unused;
		mapping_tree_drop(pool, node->left);
		mapping_tree_drop(pool, node->right);
	} else if (!(node = arena_alloc(&pool->arena, sizeof *node))) {
		pool->failed = true;
		return NULL;
	}
	*node = (struct mapping_node){ .mapping = *mapping,
				       .references = 1,
				       .priority = (uint32_t)hash_u64(++pool->made) };
	return node;
}

/* Trades a reference for a node that nobody else sees. */
static struct mapping_node *unshare(struct mapping_pool *pool, struct mapping_node *node)
{
	if (!node || node->references == 1)
		return node;
	struct mapping_node *copy = new_node(pool, &node->mapping);
	if (copy) {
		copy->priority = node->priority;
		copy->left = mapping_tree_share(node->left);
		copy->right = mapping_tree_share(node->right);
		mapping_tree_drop(pool, node);
	}
	return copy;
}

static void split(struct mapping_pool *pool, struct mapping_node *tree, uint64_t address,
		  struct mapping_node **below, struct mapping_node **rest)
{
	while ((tree = unshare(pool, tree))) {
		if (tree->mapping.start < address) {
			*below = tree;
			below = &tree->right;
			tree = tree->right;
		} else {
			*rest = tree;
			rest = &tree->left;
			tree = tree->left;
		}
	}
	*below = *rest = NULL;
}

static struct mapping_node *join(struct mapping_pool *pool, struct mapping_node *low,
				 struct mapping_node *high)
{
	struct mapping_node *root, **link = &root;
	while (low && high) {
		bool low_on_top = low->priority > high->priority;
		struct mapping_node *top = *link = unshare(pool, low_on_top ? low : high);
		if (!top)
			return root;
		link = low_on_top ? &top->right : &top->left;
		*(low_on_top ? &low : &high) = *link;
	}
	*link = low ? low : high;
	return root;
}

static bool add_in_gap(struct mapping_pool *pool, struct mapping_node **link,
		       const struct mapping *mapping)
{
	struct mapping_node *node = new_node(pool, mapping), *above;
	while (node && *link && (*link)->priority > node->priority) {
		if (!(above = unshare(pool, *link)))
			return false;
		*link = above;
		link = mapping->start < above->mapping.start ? &above->left : &above->right;
	}
	if (node) {
		split(pool, *link, mapping->start, &node->left, &node->right);
		*link = node;
	}
	return node;
}

bool mapping_tree_insert(struct mapping_pool *pool, struct mapping_node **tree,
			 const struct mapping *mapping)
{
	if (mapping->start >= mapping->end)
		return false;
	if (!overlaps(*tree, mapping))
		return mapping->module && add_in_gap(pool, tree, mapping);

	struct mapping pieces[] = { { .start = mapping->start }, *mapping, { 0 } };
	const struct mapping *cut = mapping_tree_find(*tree, mapping->start);
	if (cut && cut->module == mapping->module && cut->end >= mapping->end &&
	    cut->offset - cut->start == mapping->offset - mapping->start)
		return false;
	if (cut && cut->start < mapping->start) {
		pieces[0] = *cut;
		pieces[0].end = mapping->start;
	}
	cut = mapping_tree_find(*tree, mapping->end - 1);
	if (cut && cut->end > mapping->end) {
		pieces[2] = *cut;
		pieces[2].start = mapping->end;
		pieces[2].offset += mapping->end - cut->start;
	}

	struct mapping_node *below, *rest, *covered, *above;
	split(pool, *tree, pieces[0].start, &below, &rest);
	split(pool, rest, mapping->end, &covered, &above);
	mapping_tree_drop(pool, covered);
	for (size_t i = 0; i < COUNT_OF(pieces); i++)
		if (pieces[i].module)
			below = join(pool, below, new_node(pool, &pieces[i]));
	*tree = join(pool, below, above);
	return true;
}
