/* Goes on, where the copy of the stack gives out, with the kernel's walk by frame pointers. */
#include "unwind/steps.h"

/*
 * Repeats the kernel's frame-pointer walk within the copy. Gives the index in `walked` of the
 * return address that the kernel read at `slot`, or 0.
 */
static size_t find_junction(const struct unwind_input *input, struct words walked, uint64_t slot)
{
	const struct unwind_arch *arch = input->arch;
	struct stack_copy stack = copy_of(input);
	uint64_t fp;
	if (arch->fp == NO_REGISTER || !sampled_register(input->regs, arch->sampled[arch->fp], &fp))
		return 0;
	for (size_t i = 1; i < walked.count; i++) {
		if (stack_wrap(&stack, fp + arch->word_size) == slot)
			return i;
		/* Stops where the kernel added or changed an entry, as it does for uprobes. */
		uint64_t return_address;
		if (!stack_read(&stack, fp + arch->word_size, &return_address) ||
		    (uint32_t)return_address != (uint32_t)words_at(walked, i) ||
		    !stack_read(&stack, fp, &fp))
			break;
	}
	return 0;
}

bool unwind_join(const struct unwind_input *input, struct words walked,
		 struct unwind_output *output, struct error *err)
{
	if (output->end != UNWIND_END_OF_COPY || !output->return_slot)
		return true;
	size_t junction = find_junction(input, walked, output->return_slot);
	if (!junction)
		return true;

	output->end = UNWIND_TOO_DEEP;
	for (size_t i = junction; i < walked.count && output->end == UNWIND_TOO_DEEP; i++) {
		uint64_t address = words_at(walked, i);
		struct code_site site;
		if (!find_call(input, &address, &site, err))
			return false;
		if (site.kind != CODE_UNMAPPED && !append(output, address, false))
			break;
		if (site.rule && site.rule->outermost)
			output->end = UNWIND_WHOLE;
		else if (site.kind == CODE_UNMAPPED ||
			 (site.rule && !keeps_frame_pointer(input->arch, site.rule)))
			output->end = UNWIND_NO_RULE;
	}
	return true;
}
