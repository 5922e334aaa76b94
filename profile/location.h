/* location: the frames that stacks are made of. A location is a place in the code, not yet a name.
 */
#pragma once

#include "base/macros.h"

enum location_kind {
	LOCATION_USER,
	LOCATION_KERNEL,
	LOCATION_JIT,
	/* Markers, which are no code. */
	LOCATION_TRUNCATED, /* stands for the missing callers of a cut stack */
	LOCATION_NO_STACK,
	LOCATION_UNKNOWN_STATE, /* the whole stack of time that no record tells of */
	LOCATION_BLOCKED,	/* the last frame of a wait, as is the next */
	LOCATION_PREEMPTED,
	LOCATION_THREAD, /* its one frame is a thread's name, for a stack that shaping has emptied
			  */
	LOCATION_KINDS,
};

/* What a LOCATION_THREAD counts as where threads are not told apart, and as a module. */
#define HIDDEN_FRAMES_NAME "[hidden]"

/* Such as "[truncated]". NULL for a kind that is no marker. */
static inline const char *location_marker_name(enum location_kind kind)
{
	static const char *const names[LOCATION_KINDS] = {
		[LOCATION_TRUNCATED] = "[truncated]",	      [LOCATION_NO_STACK] = "[no stack]",
		[LOCATION_UNKNOWN_STATE] = "[unknown state]", [LOCATION_BLOCKED] = "[blocked]",
		[LOCATION_PREEMPTED] = "[preempted]",
	};
	return names[kind];
}

/* Numbers of locations, outermost first. */
struct location_list {
	const uint32_t *items;
	size_t count;
};
