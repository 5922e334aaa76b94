/* jit_range: addresses that hold a value from some time on, until a later range covers them. */
#pragma once

#include "base/macros.h"

struct jit_range {
	uint64_t start, end, time;
	uint32_t value;
	bool overlaps; /* another range; set by the index */
};

/* Both point into one array of ranges, or are NULL if there is none. */
struct jit_match {
	const struct jit_range *current; /* what holds at the time */
	const struct jit_range *next;	 /* what replaces that */
};

/* Of two with one time, the one further on in their array is the later. */
static inline bool jit_range_is_earlier(const struct jit_range *a, const struct jit_range *b)
{
	return a->time != b->time ? a->time < b->time : a < b;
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
