/* arch: what the unwinder needs to know of an instruction set. Registers have DWARF numbers. */
#pragma once

#include "format/sample.h"
#include "symbols/cfi/unwind_rule.h"

#define NO_REGISTER UINT8_MAX

struct unwind_arch {
	uint8_t word_size;
	uint8_t sp;
	uint8_t fp;   /* points at the saved fp and the return address; or NO_REGISTER */
	uint8_t link; /* takes the return address in a call; NO_REGISTER if that is pushed */
	uint8_t pc;   /* NO_REGISTER if expressions can't name it */
	uint8_t cfa_above_sp;
	bool is_arm64;

	/* Where registers are in a sample's register mask. */
	uint8_t sampled_pc;
	uint8_t register_count;
	const uint8_t *sampled; /* the bit of each register, by its DWARF number */
};

/* For a machine named as by uname(1). NULL if the code of that ABI can't be unwound. */
const struct unwind_arch *unwind_arch_find(const char *machine, enum regs_abi abi);

/* The sampled user pc, also of some machines that can't be unwound. */
bool unwind_sampled_pc(const char *machine, const struct sample_regs *regs, uint64_t *pc);

/* False if the sample lacks that bit of the mask. */
static inline bool sampled_register(const struct sample_regs *regs, unsigned bit, uint64_t *value)
{
	size_t index = (size_t)__builtin_popcountll(regs->mask & (BIT(bit) - 1));
	if (!(regs->mask & BIT(bit)) || index >= regs->values.count)
		return false;
	*value = words_at(regs->values, index);
	return true;
}
