/* key_sort: a stable radix sort of numbered 64-bit keys, such as addresses or times. */
#pragma once

#include "base/macros.h"

struct __attribute__((packed, aligned(4))) numbered_key {
	uint64_t key;
	uint32_t number;
};

/* `count` fits in 32 bits. False when memory runs out, which leaves the order as it was. */
MUST_CHECK bool key_sort(struct numbered_key *keys, size_t count);
