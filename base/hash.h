/* hash: for tables in memory. Values differ between hosts, so no output may depend on them. */
#pragma once

#include "base/macros.h"
#include "base/wide.h"

uint64_t hash_bytes(const void *data, size_t size, uint64_t seed);

/* Wide enough to stand in for the bytes. */
struct wide hash_bytes_wide(const void *data, size_t size);

static inline uint64_t hash_u64(uint64_t value)
{
	value *= UINT64_C(0x9e3779b97f4a7c15);
	value ^= value >> 32;
	value *= UINT64_C(0xd6e8feb86659fd93);
	return value ^ value >> 32;
}
