/* jit_known: unwind rules for generated code that is known by its name or its bytes. */
#pragma once

#include "base/bytes.h"
#include "symbols/cfi/unwind_rule.h"

enum {
	JIT_SLOT_SIZE = 16,
};

/* Whether a name, or a part of a perf map, comes from a runtime that has such code. */
bool jit_known_is_in_name(const char *name);
bool jit_known_is_in_map(struct bytes text);

/*
 * For a file of such a runtime: the rule at `offset` in a function of `size` bytes, or NULL.
 * `machine` is an EM_* number.
 */
const struct unwind_rule *jit_known_by_name(unsigned machine, const char *name, uint64_t size,
					    uint64_t offset);

/* The same for x86-64 code that starts at a multiple of JIT_SLOT_SIZE. */
const struct unwind_rule *jit_known_by_bytes(const uint8_t slot[static JIT_SLOT_SIZE],
					     uint64_t offset);
