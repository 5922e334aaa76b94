/* totals: reads pconv's outputs back, and adds up their weights. A malformed one aborts. */
#pragma once

#include "base/bytes.h"

/* Sums wrap around. */
struct totals {
	uint64_t weight;
	uint64_t first_event_weight; /* only of pprof */
	uint64_t samples;	     /* only of JSON */
	uint64_t frames, unknown;    /* of JSON and folded stacks, each times its weight */
	bool is_rounded;	     /* some JSON number was too large for a double to hold */
};

struct totals totals_of_folded(struct bytes text);
struct totals totals_of_pprof(struct bytes gzipped);
struct totals totals_of_json(struct bytes document);
struct totals totals_of_firefox(struct bytes document);
struct totals totals_of_info(struct bytes document);
