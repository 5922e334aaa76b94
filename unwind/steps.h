/* steps: what the walk by rules shares with its helpers. Private to unwind/. */
#pragma once

#include "unwind/unwind.h"

static inline const struct unwind_value *find_saved(const struct unwind_rule *rule, unsigned target)
{
	for (size_t i = 0; i < rule->saved_count; i++)
		if (rule->saved[i].target == target)
			return &rule->saved[i];
	return NULL;
}

/* Whether the function's frame pointer points at the saved frame pointer and return address. */
static inline bool keeps_frame_pointer(const struct unwind_arch *arch,
				       const struct unwind_rule *rule)
{
	const struct unwind_value *fp = find_saved(rule, arch->fp);
	const struct unwind_value *link = find_saved(rule, rule->return_register);
	if (!fp || !link || fp->base != BASE_CFA || link->base != BASE_CFA || !fp->in_memory ||
	    (int64_t)fp->offset + arch->word_size != link->offset)
		return false;
	/* On arm64 the CFA is based on sp even then, so saving the pair is the only sign. */
	return arch->is_arm64 ||
	       (rule->cfa.base == arch->fp && rule->cfa.offset == -(int64_t)fp->offset);
}

/* Looks up the call before a return address, which on arm64 may be signed in its upper bits. */
static inline bool find_call(const struct unwind_input *input, uint64_t *return_address,
			     struct code_site *site, struct error *err)
{
	static const uint8_t address_bits[] = { 52, 48, 47, 42, 39 };
	const struct code_finder *finder = &input->finder;
	if (!finder->find(finder->context, *return_address - 1, site, err))
		return false;
	for (size_t i = 0; UNLIKELY(site->kind == CODE_UNMAPPED) && input->arch->is_arm64 &&
			   i < COUNT_OF(address_bits);
	     i++) {
		if (!(*return_address >> address_bits[i]))
			continue;
		*return_address &= BIT(address_bits[i]) - 1;
		if (!finder->find(finder->context, *return_address - 1, site, err))
			return false;
	}
	if (site->rule && UNLIKELY(site->rule->not_at_a_call))
		site->rule = NULL;
	return true;
}

static inline bool append(struct unwind_output *output, uint64_t address, bool is_exact)
{
	if (output->capacity - output->count < 2) {
		output->end = UNWIND_TOO_DEEP;
		return false;
	}
	if (is_exact)
		output->entries[output->count++] = CHAIN_USER;
	output->entries[output->count++] = address;
	return true;
}

static inline struct stack_copy copy_of(const struct unwind_input *input)
{
	const struct unwind_arch *arch = input->arch;
	struct stack_copy stack = { .word_size = arch->word_size, .big_endian = input->big_endian };
	if (sampled_register(input->regs, arch->sampled[arch->sp], &stack.start)) {
		stack.start = stack_wrap(&stack, stack.start);
		stack.bytes = input->stack;
	}
	return stack;
}

struct frame {
	const struct registers *registers;
	uint64_t pc;
	bool interrupted;
};

/* For a site in a readable file that has no rule. Gives it one, where there is evidence. */
MUST_CHECK bool find_rule_in_code(const struct unwind_input *input, const struct stack_copy *stack,
				  const struct frame *frame, struct code_site *site,
				  struct error *err);

/* For generated code without a rule. Gives it one only where its frame pointer is not set up. */
MUST_CHECK bool find_rule_in_generated_code(const struct unwind_input *input,
					    const struct stack_copy *stack,
					    const struct frame *frame, struct code_site *site,
					    struct error *err);
