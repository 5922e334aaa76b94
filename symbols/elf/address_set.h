/* address_set: tells quickly whether a range holds any of some addresses. */
#pragma once

#include "base/key_sort.h"

/* Zeroed is ready to be freed. */
struct address_set {
	struct numbered_key *sorted;
	uint32_t *bucket_starts; /* indexes in `sorted`, for equal spans from the lowest address */
	uint64_t lowest, highest;
	unsigned bucket_shift;
};

/* `count` is not 0, and fits in 32 bits. False when memory runs out. */
MUST_CHECK bool address_set_init(struct address_set *set, const uint64_t *addresses, size_t count);
void address_set_free(struct address_set *set);

/* The highest member that is not above `address`. Outside the set's range, `address` itself. */
uint64_t address_set_round_down(const struct address_set *set, uint64_t address);

/* Whether any address is in [start, end). */
bool address_set_meets(const struct address_set *set, uint64_t start, uint64_t end);
