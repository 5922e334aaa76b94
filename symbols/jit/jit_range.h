/* jit_range: addresses that hold a value from some time on, until a later range covers them. */
#pragma once

#include "base/macros.h"

struct jit_range {
	uint64_t start, end, time;
	uint32_t value;
	uint32_t serial : 31;  /* how many ranges were added before it */
	uint32_t overlaps : 1; /* with another range; set by the index */
};

struct jit_moment {
	uint64_t address, time;
};

/* Both point into one array of ranges, or are NULL if there is none. */
struct jit_match {
	const struct jit_range *current; /* what holds at the time */
	const struct jit_range *next;	 /* what replaces that */
};

static inline bool jit_range_is_earlier(const struct jit_range *a, const struct jit_range *b)
{
	return a->time != b->time ? a->time < b->time : a->serial < b->serial;
}

/* Takes into account a range that holds the address sought. */
static inline void jit_match_offer(struct jit_match *match, const struct jit_range *range,
				   uint64_t time)
{
	if (range->time <= time && (!match->current || jit_range_is_earlier(match->current, range)))
		match->current = range;
	if (range->time > time && (!match->next || jit_range_is_earlier(range, match->next)))
		match->next = range;
}
