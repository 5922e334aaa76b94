/* Finds the frame pointer of a blocked thread, which /proc does not give, on its stack. */
#include "unwind/steps.h"

enum {
	LARGEST_DOUBT = 128, /* bytes of padding and arguments */
};

/* Whether `address` follows a call that can have led to `pc`. */
static bool returns_from(const struct unwind_input *input, uint64_t address, uint64_t pc,
			 bool *verdict, struct error *err)
{
	const struct code_finder *finder = &input->finder;
	struct code_site site;
	struct call_site call = { 0 };
	if (!find_call(input, &address, &site, err) ||
	    (site.kind != CODE_UNMAPPED &&
	     !finder->find_call_site(finder->context, address, &call, err)))
		return false;
	*verdict = call.is_call || (site.rule && site.rule->signal_frame);
	return !call.callee || finder->may_reach(finder->context, call.callee, pc, verdict, err);
}

/*
 * Locals may hold the frame records of calls that have long returned, so the search starts above
 * them. It takes only the first record that fits: a later one would be a caller's. Where the size
 * of the locals is not known, that record's call must name this very function.
 */
static bool find_record(const struct unwind_input *input, uint64_t sp, uint64_t pc, uint64_t *fp,
			struct error *err)
{
	const struct code_finder *finder = &input->finder;
	struct stack_copy stack = copy_of(input);
	struct frame_shape shape;
	struct call_site call = { 0 };
	uint64_t word = 0;
	bool fits = false;
	if (!finder->measure_frame(finder->context, pc - 1, &shape, err))
		return false;
	for (*fp = sp + shape.least_size; stack_read(&stack, *fp + 8, &word); *fp += 8) {
		if (!returns_from(input, word, pc, &fits, err))
			return false;
		if (fits)
			break;
	}
	if (fits && !finder->find_call_site(finder->context, word, &call, err))
		return false;
	bool is_in_place = shape.is_fixed && *fp - sp - shape.least_size <= LARGEST_DOUBT;
	if (!fits || !(is_in_place || call.callee == shape.entry))
		*fp = 0;
	return true;
}

static bool check_calls(const struct unwind_input *input, const struct unwind_output *output,
			size_t first, bool *verdict, struct error *err)
{
	const struct unwind_rule *last = output->last_site.rule;
	const uint64_t *entries = output->entries;
	*verdict = output->end == UNWIND_WHOLE && last && last->outermost;
	/* After a marker stands the place that a signal interrupted, which follows no call. */
	for (size_t i = first; *verdict && i < output->count; i++)
		if (entries[i] != CHAIN_USER && entries[i - 1] != CHAIN_USER &&
		    !returns_from(input, entries[i], entries[i - 1], verdict, err))
			return false;
	return true;
}

bool unwind_recover(const struct unwind_input *input, size_t start, struct unwind_output *output,
		    struct error *err)
{
	const struct unwind_arch *arch = input->arch;
	uint64_t values[3], fp; /* x86-64 has rbp, rsp and rip in that order */
	size_t known = output->count;
	if (!output->sp_without_fp || !input->finder.measure_frame || arch->is_arm64 ||
	    output->last_site.kind != CODE_FILE || output->last_site.is_unreadable ||
	    !sampled_register(input->regs, arch->sampled[arch->sp], &values[1]) ||
	    !sampled_register(input->regs, arch->sampled_pc, &values[2]))
		return true;
	if (!find_record(input, output->sp_without_fp, output->entries[known - 1], &fp, err))
		return false;
	if (!fp)
		return true;

	values[0] = fp;
	uint64_t mask =
		BIT(arch->sampled[arch->fp]) | BIT(arch->sampled[arch->sp]) | BIT(arch->sampled_pc);
	struct sample_regs regs = { input->regs->abi, mask, words_of(values, COUNT_OF(values)) };
	struct unwind_input completed = *input;
	completed.regs = &regs;
	struct unwind_output attempt = { output->entries, start, output->capacity };
	bool holds;
	if (!unwind_stack(&completed, &attempt, err) ||
	    !check_calls(input, &attempt, known, &holds, err))
		return false;
	if (holds && attempt.count > known) {
		*output = attempt;
		return true;
	}
	/* With another frame pointer, even the frames before may have come out differently. */
	output->count = start;
	return unwind_stack(input, output, err);
}
