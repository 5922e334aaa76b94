/* cut: why a stack lacks its outermost callers, and how a chain keeps that. */
#pragma once

#include "format/sample.h"

struct module;

/* Recordings hold the numbers up to CUT_LAST_STORED: see docs/file-format.md. */
enum cut {
	CUT_NONE,
	CUT_LONGEST_CHAIN,
	CUT_NO_COPY,
	CUT_GENERATED_CODE,
	CUT_NO_RULE,
	CUT_END_OF_COPY,
	CUT_END_OF_LARGEST_COPY,
	CUT_LARGE_FRAME,
	CUT_SHORT_COPY,
	CUT_DEPTH_LIMIT,
	CUT_MISSING_FILE,
	CUT_SIGNAL_STACK,
	CUT_OTHER_STACK,
	CUT_LOST,
	CUT_ARCHITECTURE,
	CUT_BRANCH_RECORDS,
	CUT_DEPTH_LIMIT_AND_COPY,
	CUT_GO_SWITCH,
	CUT_FEW_REGISTERS,
	CUT_BETWEEN_FRAMES,
	CUT_LAST_STORED = CUT_BETWEEN_FRAMES,

	CUT_DEFERRED,
	CUT_UNKNOWN, /* the writer did not say */
	CUT_KINDS,
};

/* The last frame that a walk found. `module` is NULL where no user code was mapped. */
struct cut_place {
	struct module *module;
	uint64_t offset; /* within the call, for a caller; 0 in JIT code */
};

enum {
	CUT_MOST_WORDS = CUT_LAST_STORED + 1,
};

/*
 * Writes the end of a cut chain, and gives its length. The cause is the number of context markers
 * before CHAIN_TRUNCATED, because every reader passes over those without showing a frame.
 */
static inline size_t cut_encode(enum cut cut, uint64_t words[static CUT_MOST_WORDS])
{
	size_t count = 0;
	while (cut <= CUT_LAST_STORED && count < cut)
		words[count++] = CHAIN_USER;
	words[count] = CHAIN_TRUNCATED;
	return count + 1;
}

static inline bool cut_is_marked(struct words chain)
{
	return chain.count && words_at(chain, chain.count - 1) == CHAIN_TRUNCATED;
}

/* For a marked chain. */
static inline enum cut cut_decode(struct words chain)
{
	size_t count = 0;
	while (count + 2 <= chain.count && words_at(chain, chain.count - 2 - count) == CHAIN_USER)
		count++;
	return count && count <= CUT_LAST_STORED ? (enum cut)count : CUT_UNKNOWN;
}
