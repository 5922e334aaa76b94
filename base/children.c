#include "base/children.h"

#include <stdlib.h>

void children_free(struct children *children)
{
	free(children->first.items);
	map_free(&children->others);
	*children = (struct children){ 0 };
}

bool children_add(struct children *children, uint32_t parent, uint32_t label, uint32_t child)
{
	uint32_t slot = parent + 1;
	while (children->first.count <= slot)
		if (!ARRAY_PUSH(&children->first, (struct first_child){ 0 }))
			return false;
	if (children->first.items[slot].child_plus_one)
		return map_put(&children->others, pair_key(parent, label), child);
	children->first.items[slot] = (struct first_child){ label, child + 1 };
	return true;
}
