/* byte_sort: sorts byte strings, quickly also where they share long prefixes. */
#pragma once

#include "base/bytes.h"
#include "base/key_sort.h"

/*
 * The numbers of `strings` in bytewise order, for the caller to free; NULL when memory runs out.
 * Strings that differ only in how many zero bytes end them count as equal. `count` fits in 32 bits.
 */
struct numbered_key *byte_sort(const struct bytes *strings, size_t count);
