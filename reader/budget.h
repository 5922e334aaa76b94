/* budget: what unpacking one input has cost so far, over all of its layers. */
#pragma once

#include "base/error.h"
#include "reader/limits.h"

struct budget {
	const uint64_t *packed; /* how much of the input itself has been read */
	uint64_t unpacked;
	uint64_t decoder_bytes;
	unsigned depth, entries;
};

MUST_CHECK static inline bool budget_spend(struct budget *budget, uint64_t bytes, struct error *err)
{
	budget->unpacked += bytes;
	if (budget->unpacked <= LIMIT_EXPANSION_ALLOWANCE + *budget->packed * LIMIT_EXPANSION_RATIO)
		return true;
	return FAIL(err, STATUS_UNSUPPORTED,
		    "compressed data expands past the limit of %u times its size",
		    LIMIT_EXPANSION_RATIO);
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
