/* budget: what unpacking one input has cost so far, over all of its layers. */
#pragma once

#include "reader/limits.h"
#include "reader/window.h"

struct budget {
	const struct window *input; /* the outermost */
	uint64_t unpacked;
	uint64_t decoder_bytes;
	unsigned depth, entries;
	bool is_dense; /* some layer compresses harder than gzip and zip do */
};

MUST_CHECK static inline bool budget_allows(uint64_t packed, uint64_t unpacked, unsigned ratio,
					    struct error *err)
{
	if (unpacked <= LIMIT_EXPANSION_ALLOWANCE || unpacked / ratio <= packed)
		return true;
	return FAIL(err, STATUS_UNSUPPORTED,
		    "compressed data expands past the limit of %u times its size", ratio);
}

MUST_CHECK static inline bool budget_spend(struct budget *budget, uint64_t bytes, struct error *err)
{
	budget->unpacked += bytes;
	return budget_allows(window_offset(budget->input), budget->unpacked,
			     budget->is_dense ? LIMIT_EXPANSION_RATIO : LIMIT_DEFLATE_RATIO, err);
}

/* Before opening one more layer. Whoever closes it lowers `depth` again. */
MUST_CHECK static inline bool budget_descend(struct budget *budget, struct error *err)
{
	if (budget->depth < LIMIT_NESTING) {
		budget->depth++;
		return true;
	}
	error_set(err, STATUS_UNSUPPORTED, NO_OFFSET,
		  "archives and compression are nested past the limit of %u layers", LIMIT_NESTING);
	error_hint(err, "unpack the outer ones first");
	return false;
}
