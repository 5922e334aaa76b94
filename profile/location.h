/* location: the frames that stacks are made of. A location is a place in the code, not yet a name.
 */
#pragma once

#include "base/macros.h"

enum location_kind {
	LOCATION_USER,
	LOCATION_KERNEL,
	LOCATION_JIT,
	LOCATION_TRUNCATED, /* stands for the missing callers of a cut stack */
	LOCATION_KINDS,
};

/* Numbers of locations, outermost first. */
struct location_list {
	const uint32_t *items;
	size_t count;
};
