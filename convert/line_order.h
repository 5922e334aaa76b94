/* line_order: the bytewise order of the paths of a call tree, found without spelling them out. */
#pragma once

#include "profile/call_tree.h"

/*
 * For each node, the rank of its path, with labels joined by semicolons. The caller frees the
 * result; NULL when memory runs out.
 */
uint32_t *line_order_ranks(const struct call_tree *tree);
