/* frame: what is known of one frame's registers, and of the stack that they point into. */
#pragma once

#include "base/bytes.h"
#include "symbols/cfi/unwind_rule.h"

struct registers {
	uint64_t known; /* a bit for each of `values` */
	uint64_t values[BASE_CFA + 1];
};

static inline bool registers_have(const struct registers *registers, unsigned index)
{
	return index <= BASE_CFA && registers->known & BIT(index);
}

static inline void registers_set(struct registers *registers, unsigned index, uint64_t value)
{
	registers->values[index] = value;
	registers->known |= BIT(index);
}

/* The only memory that an unwinder has. */
struct stack_copy {
	uint64_t start;
	struct bytes bytes;
	uint8_t word_size;
	bool big_endian;
};

static inline bool stack_holds(const struct stack_copy *stack, uint64_t address, size_t size)
{
	uint64_t at = address - stack->start;
	return at < stack->bytes.size && size <= stack->bytes.size - at;
}

static inline bool stack_read(const struct stack_copy *stack, uint64_t address, uint64_t *word)
{
	if (!stack_holds(stack, address, stack->word_size))
		return false;
	const uint8_t *at = stack->bytes.data + (address - stack->start);
	*word = LIKELY(stack->word_size == 8) ? load_u64(at, stack->big_endian)
					      : load_u32(at, stack->big_endian);
	return true;
}

/* Arithmetic wraps at the size of a word. */
static inline uint64_t stack_wrap(const struct stack_copy *stack, uint64_t value)
{
	return stack->word_size == 8 ? value : (uint32_t)value;
}
