/*
 * block: memory that its owner lends, so that a borrower needs no copy of the bytes in it.
 *
 * While it has borrowers, the owner only appends to it. All loans end before the owner does, and
 * one thread makes and ends them.
 */
#pragma once

#include "base/macros.h"

struct block {
	struct block *next; /* for its owner */
	size_t borrowers, capacity;
	_Alignas(8) uint8_t bytes[];
};

/* Accepts NULL. */
static inline bool block_holds(const struct block *block, const uint8_t *data)
{
	return block && (uintptr_t)data - (uintptr_t)block->bytes < block->capacity;
}
