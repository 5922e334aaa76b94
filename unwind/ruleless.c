/* Finds the way on from compiled code that has no rules, by the code itself and the stack. */
#include "unwind/steps.h"

enum {
	LARGEST_START_FRAME = 8, /* in words, with its return address */
	LARGEST_FUNCTION = 1 << 20,
	LARGEST_BARE_FRAME = 512, /* in words; HotSpot starts a larger one with its frame pointer */
	SMALL_FRAME = 8,
	NEAR_CODE = 1 << 28, /* a JIT compiler keeps its code together */
	X86_64_R10 = 10,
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

/* The value that `rule` gives the caller's register, if it is in a register or in the copy. */
static bool restore(const struct stack_copy *stack, const struct registers *registers,
		    const struct unwind_rule *rule, unsigned target, uint64_t *result)
{
	const struct unwind_value *saved = find_saved(rule, target);
	struct unwind_value value =
		saved ? *saved : (struct unwind_value){ .base = (uint8_t)target };
	bool is_from_cfa = value.base == BASE_CFA;
	unsigned base = is_from_cfa ? rule->cfa.base : value.base;
	if (!registers_have(registers, base))
		return false;
	*result = registers->values[base] +
		  (uint64_t)((int64_t)value.offset + (is_from_cfa ? rule->cfa.offset : 0));
	return !value.in_memory || stack_read(stack, *result, result);
}

/* Sets the site's rule, unless it leads to something else than a caller. */
static bool try_rule(const struct unwind_input *input, const struct stack_copy *stack,
		     const struct frame *frame, const struct traced_rule *traced,
		     struct code_site *site, struct error *err)
{
	const struct code_finder *finder = &input->finder;
	const struct unwind_rule *rule = &traced->rule;
	bool is_linked = rule->return_register == input->arch->link;
	if (!registers_have(frame->registers, is_linked ? rule->return_register : rule->cfa.base))
		return true;
	uint64_t caller;
	if (!restore(stack, frame->registers, rule, rule->return_register, &caller)) {
		site->rule = traced->is_unproven ? NULL : rule;
		return true;
	}
	struct return_place place;
	if (!examine_return_from(input, frame->pc, caller, &place, err))
		return false;
	if (!place.is_plausible)
		return true;
	/* A call leaves its address at an odd word, and a frame of JIT code ends at an even one. */
	uint64_t cfa = frame->registers->values[rule->cfa.base] + (uint64_t)rule->cfa.offset;
	struct frame_claim claim = { frame->pc, caller, rule->cfa.offset - stack->word_size,
				     traced->jumps_by_pointer && cfa % 16 == 0 };
	bool holds = true;
	if (traced->is_unproven && !finder->confirm(finder->context, claim, &holds, err))
		return false;
	/* Either the address is stale or the frame pointer skips it, and nothing tells which. */
	site->lacks_frame_pointer = !holds && !traced->has_locals;
	site->rule = holds ? rule : NULL;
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
	const struct code_finder *finder = &input->finder;
	const struct traced_rule *traced;
	if (!finder->trace)
		return true;
	if (!finder->trace(finder->context, frame->pc, false, &traced, err))
		return false;
	bool returns = traced && (frame->interrupted || !traced->rule.not_at_a_call);
	return (!returns || try_rule(input, stack, frame, traced, site, err)) &&
	       ((returns && !traced->is_unproven) || site->rule ||
		try_bottom(input, stack, frame, site, err)) &&
	       (site->rule || site->lacks_frame_pointer ||
		doubt_frame_pointer(input, stack, frame, site, err));
}

/* What the stack and registers say of JIT code's frame. Reading the code takes a system call. */
enum suspicion {
	HAS_FRAME,
	MAY_BE_IN_PROLOGUE, /* or in an epilogue, or a small function with a frame of its own kind
			     */
	MAY_LACK_FRAME,
};

static bool suspect_if_code(const struct unwind_input *input, uint64_t word, enum suspicion then,
			    enum suspicion *suspicion, struct error *err)
{
	struct code_site site;
	if (!find_call(input, &word, &site, err))
		return false;
	if (site.kind != CODE_UNMAPPED)
		*suspicion = then;
	return true;
}

static bool is_near(uint64_t word, uint64_t pc)
{
	return word - pc + NEAR_CODE < 2 * (uint64_t)NEAR_CODE;
}

/* While the frame pointer is still the caller's, a return address lies below it. */
static bool suspect(const struct unwind_input *input, const struct stack_copy *stack,
		    const struct frame *frame, enum suspicion *suspicion, struct error *err)
{
	const uint64_t *values = frame->registers->values;
	uint64_t sp = values[input->arch->sp], fp = values[input->arch->fp], word, below = fp;
	*suspicion = HAS_FRAME;
	for (size_t i = 0; !*suspicion && i < LARGEST_BARE_FRAME && sp + 8 * i != fp &&
			   stack_read(stack, sp + 8 * i, &word);
	     i++, below = word) {
		bool follows_fp = below == fp;
		if ((follows_fp || i < SMALL_FRAME || is_near(word, frame->pc)) &&
		    !suspect_if_code(input, word,
				     follows_fp && i < 2 ? MAY_LACK_FRAME : MAY_BE_IN_PROLOGUE,
				     suspicion, err))
			return false;
	}
	/* HotSpot sets the frame pointer in two steps, and V8 may keep a return address in r10. */
	if (!*suspicion && (sp == fp || (registers_have(frame->registers, X86_64_R10) &&
					 is_near(values[X86_64_R10], frame->pc))))
		*suspicion = MAY_BE_IN_PROLOGUE;
	return true;
}

/* In all other cases the frame pointer is better evidence than a reading of the code. */
static bool shows_unfinished_frame(const struct unwind_arch *arch, const struct stack_copy *stack,
				   const struct registers *registers,
				   const struct unwind_rule *rule)
{
	uint64_t fp = registers->values[arch->fp], callers_fp;
	if (rule->cfa.base == arch->fp)
		return fp == registers->values[arch->sp] && rule->cfa.offset > 2 * arch->word_size;
	return rule->cfa.base == arch->sp &&
	       (rule->cfa.offset <= 2 * arch->word_size ||
		(restore(stack, registers, rule, arch->fp, &callers_fp) && callers_fp == fp));
}

bool find_rule_in_generated_code(const struct unwind_input *input, const struct stack_copy *stack,
				 const struct frame *frame, struct code_site *site,
				 struct error *err)
{
	const struct unwind_arch *arch = input->arch;
	const struct code_finder *finder = &input->finder;
	if (!finder->trace || !frame->interrupted || arch->is_arm64 ||
	    !registers_have(frame->registers, arch->sp) ||
	    !registers_have(frame->registers, arch->fp))
		return true;
	enum suspicion suspicion;
	const struct traced_rule *traced = NULL;
	if (!suspect(input, stack, frame, &suspicion, err) ||
	    (suspicion &&
	     !finder->trace(finder->context, frame->pc, suspicion != MAY_LACK_FRAME, &traced, err)))
		return false;
	return !traced || !shows_unfinished_frame(arch, stack, frame->registers, &traced->rule) ||
	       try_rule(input, stack, frame, traced, site, err);
}
