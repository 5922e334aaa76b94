#include "profile/cut_cause.h"

enum {
	LARGEST_COPY = 65528,
	/* The copy shares a record of 64 KB with the rest of the sample. */
	LARGEST_USEFUL_COPY = 63 << 10,
};

static enum cut cause_without_rule(const struct code_site *site)
{
	if (site->kind == CODE_GENERATED)
		return site->lacks_frame_pointer ? CUT_BETWEEN_FRAMES : CUT_GENERATED_CODE;
	return site->is_unreadable ? CUT_MISSING_FILE : CUT_NO_RULE;
}

static enum cut cause_beyond_copy(const struct record *record, const struct unwind_output *output)
{
	const struct sample *sample = &record->sample;
	const struct unwind_shortfall *shortfall = &output->shortfall;
	bool is_in_kernel = (record->raw.misc & MISC_CPU_MODE) != MODE_USER;
	if (shortfall->left_signal_stack)
		return CUT_SIGNAL_STACK;
	if (shortfall->is_on_other_stack)
		return CUT_OTHER_STACK;
	if (output->last_site.rule && output->last_site.rule->go.stack_switch)
		return CUT_GO_SWITCH;
	if (shortfall->frame_size > LARGEST_USEFUL_COPY)
		return CUT_LARGE_FRAME;
	if (!sample->user_stack.size && (is_in_kernel || !sample->user_stack_size))
		return CUT_NO_COPY;
	if (sample->user_stack.size < sample->user_stack_size)
		return CUT_SHORT_COPY;
	if (shortfall->needed_copy > LARGEST_USEFUL_COPY ||
	    record->raw.event->attr.stack_user >= LARGEST_COPY)
		return CUT_END_OF_LARGEST_COPY;
	return CUT_END_OF_COPY;
}

enum cut cut_cause_of_walk(const struct record *sample, const struct unwind_output *output)
{
	const struct code_site *last = &output->last_site;
	bool has_copy = sample->sample.user_stack.size;
	if (output->end == UNWIND_TOO_DEEP)
		return CUT_LONGEST_CHAIN;
	if (output->end == UNWIND_AT_SWITCH)
		return CUT_OTHER_STACK;
	/* In compiled code without rules, a frame pointer beyond the copy may be any number. */
	if (output->end == UNWIND_END_OF_COPY && (last->rule || last->kind != CODE_FILE))
		return cause_beyond_copy(sample, output);
	if (!has_copy)
		return CUT_NO_COPY;
	/* Of a blocked thread there are only two, so on some machines not even its return address.
	 */
	if (sample->sample.user_regs.values.count <= 2 &&
	    (last->rule || last->kind == CODE_GENERATED))
		return CUT_FEW_REGISTERS;
	return output->end == UNWIND_LOST ? CUT_LOST : cause_without_rule(last);
}

enum cut cut_cause_after_join(enum cut cause, bool got_further, bool hit_depth_limit)
{
	/* A large frame that has been crossed is not where the walk stopped. */
	if (got_further && cause == CUT_LARGE_FRAME)
		cause = CUT_END_OF_LARGEST_COPY;
	if (hit_depth_limit && cause == CUT_END_OF_COPY)
		return CUT_DEPTH_LIMIT;
	if (hit_depth_limit &&
	    (got_further || cause == CUT_END_OF_LARGEST_COPY || cause == CUT_GO_SWITCH))
		return CUT_DEPTH_LIMIT_AND_COPY;
	return got_further && cause == CUT_GO_SWITCH ? CUT_OTHER_STACK : cause;
}
