/* Finds the way on from compiled code that has no rules, by the code itself and the stack. */
#include "unwind/steps.h"

enum {
	LARGEST_START_FRAME = 8, /* in words, with its return address */
	LARGEST_FUNCTION = 1 << 20,
};

static const struct unwind_rule bottom = { .outermost = true };

/* What the code before an address says of it. */
struct return_place {
	bool is_plausible;
	struct code_site site; /* of the call */
	struct call_site call;
};

static bool examine_return(const struct unwind_input *input, uint64_t address,
			   struct return_place *place, struct error *err)
{
	const struct code_finder *finder = &input->finder;
	*place = (struct return_place){ 0 };
	if (!find_call(input, &address, &place->site, err))
		return false;
	if (place->site.kind == CODE_UNMAPPED)
		return true;
	if (!finder->find_call_site(finder->context, address, &place->call, err))
		return false;
	/* The kernel and makecontext() plant return addresses that no call precedes. */
	place->is_plausible =
		place->call.is_call || (place->site.rule && place->site.rule->signal_frame);
	return true;
}

/* Here a direct call before `address` must also be to a function that can get to `pc`. */
static bool examine_return_from(const struct unwind_input *input, uint64_t pc, uint64_t address,
				struct return_place *place, struct error *err)
{
	const struct code_finder *finder = &input->finder;
	return examine_return(input, address, place, err) &&
	       (!place->call.callee || finder->may_reach(finder->context, place->call.callee, pc,
							 &place->is_plausible, err));
}

/* Sets the site's rule if the code shows one, and that does not lead to something else. */
static bool try_trace(const struct unwind_input *input, const struct stack_copy *stack,
		      const struct frame *frame, struct code_site *site, bool *returns,
		      struct error *err)
{
	const struct code_finder *finder = &input->finder;
	const struct registers *registers = frame->registers;
	const struct unwind_rule *rule;
	if (!finder->trace(finder->context, frame->pc, &rule, err))
		return false;
	*returns = rule && (frame->interrupted || !rule->not_at_a_call);
	bool is_linked = rule && rule->return_register == input->arch->link;
	unsigned needed = !rule ? 0 : is_linked ? rule->return_register : rule->cfa.base;
	if (!*returns || !registers_have(registers, needed))
		return true;

	uint64_t caller = registers->values[needed];
	uint64_t slot = caller + (uint64_t)(int64_t)rule->cfa.offset - stack->word_size;
	struct return_place place = { .is_plausible = true };
	if ((is_linked || stack_read(stack, slot, &caller)) &&
	    !examine_return_from(input, frame->pc, caller, &place, err))
		return false;
	site->rule = place.is_plausible ? rule : NULL;
	return true;
}

/*
 * A C library's function that starts a program or a thread never returns, so only the stack shows
 * what it is: right above its small frame lies a return address into the outermost code.
 */
static bool try_bottom(const struct unwind_input *input, const struct stack_copy *stack,
		       const struct frame *frame, struct code_site *site, struct error *err)
{
	const struct unwind_arch *arch = input->arch;
	const struct registers *registers = frame->registers;
	if (frame->interrupted || !registers_have(registers, arch->sp))
		return true;
	for (size_t i = 0; i < LARGEST_START_FRAME; i++) {
		uint64_t slot = registers->values[arch->sp] + i * arch->word_size, word;
		struct return_place place;
		/* A frame pointer tells more: it gives that frame. */
		if (!stack_read(stack, slot, &word) ||
		    (registers_have(registers, arch->fp) &&
		     registers->values[arch->fp] + arch->word_size == slot))
			return true;
		if (!examine_return(input, word, &place, err))
			return false;
		if (place.is_plausible && place.site.rule && place.site.rule->outermost)
			site->rule = &bottom;
		/* The first word is often padding, which holds whatever was there before. */
		if (site->rule || (place.is_plausible && i))
			break;
	}
	return true;
}

/*
 * On x86-64 that register may hold anything, or belong to a caller. So a direct call before the
 * return address there must be to a function that sets it up, and that may be this one.
 */
static bool doubt_frame_pointer(const struct unwind_input *input, const struct stack_copy *stack,
				const struct frame *frame, struct code_site *site,
				struct error *err)
{
	const struct unwind_arch *arch = input->arch;
	uint64_t caller;
	if (arch->is_arm64 || !registers_have(frame->registers, arch->fp) ||
	    !stack_read(stack, frame->registers->values[arch->fp] + arch->word_size, &caller))
		return true;
	struct return_place place;
	if (!examine_return_from(input, frame->pc, caller, &place, err))
		return false;
	const struct call_site *call = &place.call;
	site->lacks_frame_pointer = !place.is_plausible || call->callee_is_bare ||
				    (call->callee && frame->pc - call->callee > LARGEST_FUNCTION);
	return true;
}

bool find_rule_in_code(const struct unwind_input *input, const struct stack_copy *stack,
		       const struct frame *frame, struct code_site *site, struct error *err)
{
	bool returns;
	return !input->finder.trace ||
	       (try_trace(input, stack, frame, site, &returns, err) &&
		(returns || try_bottom(input, stack, frame, site, err)) &&
		(site->rule || doubt_frame_pointer(input, stack, frame, site, err)));
}

/* The return address is on top, or just below the frame pointer that was pushed a moment ago. */
static bool may_lack_frame(const struct unwind_input *input, const struct stack_copy *stack,
			   const struct registers *registers, bool *verdict, struct error *err)
{
	const struct unwind_arch *arch = input->arch;
	uint64_t sp = registers->values[arch->sp], word;
	struct code_site site = { CODE_UNMAPPED };
	bool is_read =
		stack_read(stack, sp, &word) && (word != registers->values[arch->fp] ||
						 stack_read(stack, sp + arch->word_size, &word));
	if (is_read && !find_call(input, &word, &site, err))
		return false;
	*verdict = site.kind != CODE_UNMAPPED;
	return true;
}

bool find_rule_in_generated_code(const struct unwind_input *input, const struct stack_copy *stack,
				 const struct frame *frame, struct code_site *site,
				 struct error *err)
{
	const struct unwind_arch *arch = input->arch;
	if (!input->finder.trace || !frame->interrupted || arch->is_arm64 ||
	    !registers_have(frame->registers, arch->sp) ||
	    !registers_have(frame->registers, arch->fp))
		return true;
	bool is_worth_reading;
	if (!may_lack_frame(input, stack, frame->registers, &is_worth_reading, err) ||
	    (is_worth_reading && !try_trace(input, stack, frame, site, &(bool){ 0 }, err)))
		return false;
	const struct unwind_rule *rule = site->rule;
	if (rule && (rule->cfa.base != arch->sp || rule->cfa.offset > 2 * (int)arch->word_size))
		site->rule = NULL;
	return true;
}
