/* Goes on, where the copy of the stack gives out, with the kernel's walk by frame pointers. */
#include "unwind/go_switch.h"
#include "unwind/steps.h"

/*
 * Repeats the kernel's frame-pointer walk within the copy. Gives the index in `walked` of the
 * return address that the kernel read at `slot`, or 0.
 */
static size_t find_junction(const struct unwind_input *input, struct words walked,
			    const struct unwind_output *output, uint64_t slot)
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
		    (uint32_t)return_address != (uint32_t)words_at(walked, i))
			break;
		if (stack_read(&stack, fp, &fp))
			continue;
		if (!output->second_record)
			break;
		fp = output->second_record;
	}
	return 0;
}

/* Whether the next address in the kernel's walk is that of a caller. */
static bool leads_on(const struct unwind_arch *arch, const struct unwind_rule *rule)
{
	return !rule || rule->go.has_record || rule->go.stack_switch ||
	       keeps_frame_pointer(arch, rule);
}

/* Appends the frame at `address`, which follows the last. Sets the end unless the walk goes on. */
static bool take_walked(const struct unwind_input *input, uint64_t address,
			struct unwind_output *output, bool *goes_on, struct error *err)
{
	const struct unwind_rule *callee = output->last_site.rule;
	bool is_exact = callee && callee->go.interrupts;
	struct code_site site;
	if (!(is_exact ? input->finder.find(input->finder.context, address, &site, err)
		       : find_call(input, &address, &site, err)))
		return false;
	output->end = UNWIND_NO_RULE;
	*goes_on = site.kind != CODE_UNMAPPED;
	if (callee && callee->go.stack_switch &&
	    !go_switch_cross(input, callee, address, &site, output, goes_on, err))
		return false;
	*goes_on = *goes_on &&
		   append(output, address, is_exact || (site.rule && site.rule->signal_frame));
	if (!*goes_on)
		return true;
	output->last_site = site;
	if (site.rule && site.rule->outermost)
		output->end = UNWIND_WHOLE;
	*goes_on = output->end != UNWIND_WHOLE && leads_on(input->arch, site.rule);
	return true;
}

bool unwind_join(const struct unwind_input *input, struct words walked,
		 struct unwind_output *output, struct error *err)
{
	if (output->end != UNWIND_END_OF_COPY || !output->return_slot)
		return true;
	size_t next = find_junction(input, walked, output, output->return_slot);
	if (!next)
		return true;

	bool goes_on = true;
	for (; goes_on && next < walked.count; next++)
		if (!take_walked(input, words_at(walked, next), output, &goes_on, err))
			return false;
	if (goes_on)
		output->end = UNWIND_TOO_DEEP;
	return true;
}

bool unwind_callers_in_c(const struct unwind_input *input, struct words walked,
			 const struct unwind_output *output, struct unwind_output *callers,
			 struct error *err)
{
	size_t first = find_junction(input, walked, output, output->callback.return_slot);
	bool goes_on = first;
	callers->end = UNWIND_NO_RULE;
	for (size_t next = first; goes_on && next < walked.count; next++) {
		if (!take_walked(input, words_at(walked, next), callers, &goes_on, err))
			return false;
		/* In new releases crosscall2 makes two records, and the inner one returns nowhere.
		 */
		goes_on |= next == first + 1 && callers->count == 1;
		const struct code_site *site = &callers->last_site;
		/* Without a rule, nothing shows that the next address is this function's caller. */
		if (!site->rule && site->kind == CODE_FILE)
			break;
		if (site->rule && site->rule->go.stack_switch) {
			callers->end = UNWIND_AT_SWITCH;
			break;
		}
	}
	return true;
}
