#include "unwind/unwind.h"

#include "unwind/expression.h"
#include "unwind/go_switch.h"
#include "unwind/steps.h"

/* A frame pointer this far above the last frame is garbage: no usual stack is larger. */
#define FRAME_SIZE_LIMIT (UINT64_C(8) << 20)

/* On one stack, the kernel puts less than this between interrupted code and a handler. */
#define SIGNAL_FRAME_LIMIT (UINT64_C(64) << 10)

/* The kernel's signal frame on arm64, from the stack pointer that a handler is given. */
enum {
	ARM64_SIGNAL_REGISTERS = 312, /* x0 to x30, sp, pc */
	ARM64_SIGNAL_FPSIMD = 592,    /* always the first extension */
	ARM64_FPSIMD_MAGIC = 0x46508001,
	ARM64_FPSIMD_SIZE = 528,
};

struct walk {
	const struct unwind_input *input;
	const struct unwind_arch *arch;
	struct unwind_output *output;
	struct stack_copy stack;

	struct registers registers;
	uint64_t pc;
	bool interrupted; /* execution stood at `pc`; otherwise it is a return address */
	struct code_site site;
	uint64_t floor;	    /* no caller's frame lies below this */
	bool is_guess;	    /* this frame was found through compiled code without rules */
	uint32_t not_plain; /* the registers that step_plainly() can't restore */
	bool is_in_go_handler;

	struct error *err;
	bool has_failed; /* within step() */
};

static bool stop(struct walk *walk, enum unwind_end end)
{
	walk->output->end = end;
	return false;
}

/* A frame pointer that no callee has saved is known only if it was sampled. */
static bool stop_without_fp(struct walk *walk, enum unwind_end end)
{
	const struct unwind_arch *arch = walk->arch;
	if (arch->fp != NO_REGISTER && !registers_have(&walk->registers, arch->fp) &&
	    !(walk->input->regs->mask & BIT(arch->sampled[arch->fp])))
		walk->output->sp_without_fp = walk->floor;
	return stop(walk, end);
}

static bool stop_unread(struct walk *walk, uint64_t address)
{
	struct unwind_shortfall *shortfall = &walk->output->shortfall;
	const struct unwind_rule *rule = walk->site.rule;
	bool may_switch = rule && rule->cfa.base != walk->arch->sp && !walk->is_guess;
	shortfall->is_on_other_stack |= may_switch && address - walk->floor > FRAME_SIZE_LIMIT;
	if (address < walk->stack.start && !shortfall->is_on_other_stack &&
	    !shortfall->left_signal_stack)
		return stop(walk, UNWIND_LOST);
	shortfall->frame_size = address - MIN(address, walk->floor);
	shortfall->needed_copy = address - walk->stack.start;
	walk->output->return_slot = address;
	return stop(walk, UNWIND_END_OF_COPY);
}

static void leave_signal_frame(struct walk *walk, uint64_t interrupted_sp)
{
	/* The runtime has to have that stack, so it is not the user's to change. */
	if (walk->is_in_go_handler)
		walk->output->shortfall.is_on_other_stack = true;
	else if (interrupted_sp - walk->floor > SIGNAL_FRAME_LIMIT)
		walk->output->shortfall.left_signal_stack = true;
}

/* The value, or its address if it is in memory. */
static inline enum outcome compute(const struct walk *walk, const struct unwind_rule *rule,
				   const struct unwind_value *value, uint64_t *result)
{
	if (LIKELY(registers_have(&walk->registers, value->base))) {
		*result = stack_wrap(&walk->stack, walk->registers.values[value->base] +
							   (uint64_t)(int64_t)value->offset);
		return OUTCOME_KNOWN;
	}
	if (value->base != BASE_EXPRESSION)
		return OUTCOME_UNKNOWN;
	return expression_run(rule->ops + value->offset, value->op_count, &walk->registers,
			      &walk->stack, result);
}

static bool find_cfa(struct walk *walk, const struct unwind_rule *rule)
{
	struct registers *registers = &walk->registers;
	registers->known &= ~BIT(BASE_CFA);
	uint64_t cfa = 0;
	enum outcome outcome = compute(walk, rule, &rule->cfa, &cfa);
	if (UNLIKELY(outcome != OUTCOME_KNOWN)) {
		if (outcome == OUTCOME_OUTSIDE_COPY)
			return stop(walk, UNWIND_END_OF_COPY);
		/* A step by frame pointer on arm64 loses the stack pointer. */
		unsigned fp = walk->arch->fp;
		if (!registers_have(registers, fp) || !keeps_frame_pointer(walk->arch, rule))
			return stop_without_fp(walk, UNWIND_LOST);
		cfa = registers->values[fp] - (uint64_t)(int64_t)find_saved(rule, fp)->offset;
	}
	registers_set(registers, BASE_CFA, cfa);
	return true;
}

/* Says why a rule did not yield the return address. */
static bool stop_without_return(struct walk *walk, const struct unwind_rule *rule)
{
	const struct unwind_value *link = find_saved(rule, rule->return_register);
	uint64_t address = 0;
	enum outcome outcome = link ? compute(walk, rule, link, &address) : OUTCOME_UNKNOWN;
	if (outcome == OUTCOME_KNOWN)
		return stop_unread(walk, address);
	return stop(walk, outcome == OUTCOME_OUTSIDE_COPY ? UNWIND_END_OF_COPY : UNWIND_LOST);
}

/* Restores the caller's registers. All are computed before any is changed. */
static bool restore_registers(struct walk *walk, const struct unwind_rule *rule)
{
	struct registers *registers = &walk->registers;
	uint64_t restored[UNWIND_REGISTERS];
	uint64_t named = 0, found = 0;
	for (size_t i = 0; i < rule->saved_count; i++) {
		const struct unwind_value *value = &rule->saved[i];
		uint64_t *result = &restored[value->target];
		if (LIKELY(compute(walk, rule, value, result) == OUTCOME_KNOWN)) {
			/* In an epilogue, CFI may still name a slot that was popped. */
			if (UNLIKELY(*result < walk->stack.start) && value->in_memory &&
			    walk->interrupted)
				continue;
			if (!value->in_memory || stack_read(&walk->stack, *result, result))
				found |= BIT(value->target);
		}
		named |= BIT(value->target);
	}

	/* Only a function that has called nothing still has its return address in a register. */
	bool still_linked = walk->interrupted && walk->arch->link != NO_REGISTER;
	uint64_t usable = found | (still_linked ? registers->known & ~named : 0);
	if (UNLIKELY(!(usable & BIT(rule->return_register))))
		return stop_without_return(walk, rule);

	registers->known = (registers->known & ~named) | found;
	if (!(named & BIT(walk->arch->sp)))
		registers_set(registers, walk->arch->sp,
			      registers->values[BASE_CFA] - walk->arch->cfa_above_sp);
	for (; found; found &= found - 1)
		registers->values[__builtin_ctzll(found)] = restored[__builtin_ctzll(found)];
	return true;
}

static bool step_by_rule(struct walk *walk, const struct unwind_rule *rule)
{
	if (rule->outermost)
		return stop(walk, UNWIND_WHOLE);
	if (!find_cfa(walk, rule) || !restore_registers(walk, rule))
		return false;
	uint64_t sp = walk->registers.values[walk->arch->sp];
	uint64_t caller = walk->registers.values[rule->return_register];
	/* A signal handler may have a stack of its own, and a leaf may have no frame. */
	bool rises = sp > walk->floor || (sp == walk->floor && walk->interrupted);
	if (UNLIKELY(!rises) && !rule->signal_frame)
		return stop(walk, UNWIND_LOST);
	if (rule->signal_frame)
		leave_signal_frame(walk, sp);
	walk->floor = sp;
	walk->pc = caller;
	walk->interrupted = rule->signal_frame;
	return true;
}

static bool step_in_go(struct walk *walk, const struct unwind_rule *rule)
{
	struct registers *registers = &walk->registers;
	bool is_innermost = walk->floor == walk->stack.start;
	uint64_t fp =
		registers_have(registers, walk->arch->fp) ? registers->values[walk->arch->fp] : 0;
	if (!step_by_rule(walk, rule))
		return false;
	walk->is_in_go_handler |= rule->go.entered == ENTERED_BY_SIGNAL;
	/* On the goroutine's stack, a callback returns to a placeholder that made no call. */
	bool is_callback = rule->go.entered == ENTERED_FROM_C && rule->go.has_record &&
			   fp + 16 != registers->values[BASE_CFA];
	walk->interrupted = rule->go.interrupts || is_callback;
	if (is_callback && !walk->arch->is_arm64 && !walk->output->callback.return_slot)
		walk->output->callback = (struct unwind_callback){ fp + 8, walk->output->count };
	/* On arm64 the frame pointer is saved just below a frame, where the copy does not reach. */
	if (walk->arch->is_arm64 && is_innermost && rule->go.has_record) {
		walk->output->second_record = registers->values[BASE_CFA] - 8;
		registers_set(registers, walk->arch->fp, walk->output->second_record);
	}
	return true;
}

static bool step_over_go_switch(struct walk *walk, const struct unwind_rule *rule)
{
	struct unwind_output *output = walk->output;
	if (rule->go.stack_switch == SWITCH_WITHOUT_TRACE ||
	    !registers_have(&walk->registers, walk->arch->fp))
		return stop(walk, UNWIND_AT_SWITCH);
	uint64_t fp = walk->registers.values[walk->arch->fp];
	/* A switch's record is not just above its callee's, as `second_record` takes it to be. */
	if (fp == output->second_record || !stack_holds(&walk->stack, fp, 16)) {
		output->return_slot = fp + 8;
		return stop(walk, UNWIND_END_OF_COPY);
	}
	walk->floor = MIN(walk->floor, fp);
	if (!step_by_rule(walk, rule))
		return false;
	struct code_site next;
	bool is_crossed = false;
	walk->has_failed = !find_call(walk->input, &walk->pc, &next, walk->err) ||
			   !go_switch_cross(walk->input, rule, walk->pc, &next, output, &is_crossed,
					    walk->err);
	return is_crossed;
}

static bool step_by_frame_pointer(struct walk *walk)
{
	const struct unwind_arch *arch = walk->arch;
	struct registers *registers = &walk->registers;
	if (!registers_have(registers, arch->fp) || walk->site.lacks_frame_pointer)
		return stop_without_fp(walk, UNWIND_NO_RULE);
	uint64_t fp = registers->values[arch->fp], caller_fp;
	/* arm64 code uses fp for nothing else, so a zero fp marks the thread's start. */
	if (!fp && arch->is_arm64 && !registers_have(registers, arch->sp))
		return stop(walk, UNWIND_WHOLE);
	if (fp - walk->floor > FRAME_SIZE_LIMIT || fp < walk->floor || fp % arch->word_size)
		return stop(walk, UNWIND_NO_RULE);
	if (!stack_read(&walk->stack, fp, &caller_fp) ||
	    !stack_read(&walk->stack, fp + arch->word_size, &walk->pc))
		return stop_unread(walk, fp + arch->word_size);

	walk->floor = fp + 2 * arch->word_size;
	walk->interrupted = false;
	registers->known = 0;
	registers_set(registers, arch->fp, caller_fp);
	if (arch->link == NO_REGISTER)
		registers_set(registers, arch->sp, walk->floor);
	return true;
}

/*
 * arm64's vdso has no usable CFI for returning from a signal, so recognize the kernel's signal
 * frame by its FPSIMD header.
 */
static bool is_arm64_signal_frame(const struct walk *walk)
{
	const struct stack_copy *stack = &walk->stack;
	if (!walk->arch->is_arm64 || !registers_have(&walk->registers, walk->arch->sp))
		return false;
	uint64_t address = walk->registers.values[walk->arch->sp] + ARM64_SIGNAL_FPSIMD;
	if (!stack_holds(stack, address, 8))
		return false;
	const uint8_t *head = stack->bytes.data + (address - stack->start);
	return load_u32(head, stack->big_endian) == ARM64_FPSIMD_MAGIC &&
	       load_u32(head + 4, stack->big_endian) == ARM64_FPSIMD_SIZE;
}

static bool step_over_arm64_signal(struct walk *walk)
{
	uint64_t address = walk->registers.values[walk->arch->sp] + ARM64_SIGNAL_REGISTERS;
	for (unsigned i = 0; i < UNWIND_REGISTERS; i++, address += 8) {
		uint64_t value;
		if (!stack_read(&walk->stack, address, &value))
			return stop(walk, UNWIND_LOST);
		registers_set(&walk->registers, i, value);
	}
	leave_signal_frame(walk, walk->registers.values[walk->arch->sp]);
	walk->floor = walk->registers.values[walk->arch->sp];
	walk->interrupted = true;
	return stack_read(&walk->stack, address, &walk->pc) || stop(walk, UNWIND_LOST);
}

static inline bool find_site(struct walk *walk, struct error *err)
{
	const struct code_finder *finder = &walk->input->finder;
	struct code_site *site = &walk->site;
	if (!(walk->interrupted ? finder->find(finder->context, walk->pc, site, err)
				: find_call(walk->input, &walk->pc, site, err)))
		return false;
	if (LIKELY(site->rule != NULL) || site->kind == CODE_UNMAPPED || site->is_unreadable)
		return true;
	struct frame frame = { &walk->registers, walk->pc, walk->interrupted };
	return (site->kind == CODE_FILE ? find_rule_in_code : find_rule_in_generated_code)(
		walk->input, &walk->stack, &frame, site, err);
}

/* Does what step() would for the usual frame, with one bounds check. False leaves all as it was. */
static inline bool step_plainly(struct walk *walk)
{
	const struct unwind_rule *rule = walk->site.rule;
	struct registers *registers = &walk->registers;
	struct unwind_output *output = walk->output;
	if (!rule || !rule->plain_size || rule->plain_targets & walk->not_plain ||
	    walk->interrupted || !registers_have(registers, rule->cfa.base) ||
	    output->count == output->capacity)
		return false;
	uint64_t cfa = registers->values[rule->cfa.base] + (uint64_t)(int64_t)rule->cfa.offset;
	if (cfa <= walk->floor ||
	    !stack_holds(&walk->stack, cfa - rule->plain_size, rule->plain_size))
		return false;

	const uint8_t *base = walk->stack.bytes.data + (cfa - walk->stack.start);
	for (const struct unwind_value *value = rule->saved, *end = value + rule->saved_count;
	     value < end; value++)
		registers->values[value->target] = load_u64(base + value->offset, HOST_BIG_ENDIAN);
	registers->known |= rule->plain_targets;
	registers_set(registers, walk->arch->sp, cfa);
	output->entries[output->count++] = walk->pc;
	walk->floor = cfa;
	walk->pc = registers->values[rule->return_register];
	return true;
}

/* Appends the current frame and moves on to its caller. False at the end. */
__attribute__((noinline)) static bool step(struct walk *walk)
{
	const struct unwind_rule *rule = walk->site.rule;
	bool by_look = (!rule || rule->signal_frame) && is_arm64_signal_frame(walk);
	/* A handler returns to the first instruction of its trampoline, which made no call. */
	bool is_trampoline = by_look || (rule && rule->signal_frame);
	if (!append(walk->output, walk->pc, walk->interrupted || is_trampoline))
		return false;
	if (walk->arch->pc != NO_REGISTER)
		registers_set(&walk->registers, walk->arch->pc, walk->pc);
	if (by_look)
		return step_over_arm64_signal(walk);
	if (rule && rule->go.stack_switch)
		return step_over_go_switch(walk, rule);
	if (rule && (rule->go.has_record || rule->go.interrupts || rule->go.entered))
		return step_in_go(walk, rule);
	if (rule)
		return step_by_rule(walk, rule);
	if (walk->site.kind == CODE_UNMAPPED)
		return stop(walk, UNWIND_LOST);
	return step_by_frame_pointer(walk);
}

static bool start_walk(struct walk *walk)
{
	const struct sample_regs *regs = walk->input->regs;
	uint64_t sampled[64];
	uint64_t present = 0;
	size_t index = 0;
	for (uint64_t mask = regs->mask; mask && index < regs->values.count; mask &= mask - 1) {
		unsigned bit = (unsigned)__builtin_ctzll(mask);
		sampled[bit] = stack_wrap(&walk->stack, words_at(regs->values, index++));
		present |= BIT(bit);
	}
	for (unsigned i = 0; i < walk->arch->register_count; i++)
		if (present & BIT(walk->arch->sampled[i]))
			registers_set(&walk->registers, i, sampled[walk->arch->sampled[i]]);
	if (!(present & BIT(walk->arch->sampled_pc)))
		return stop(walk, UNWIND_LOST);
	walk->pc = sampled[walk->arch->sampled_pc];
	walk->interrupted = true;
	walk->floor = walk->stack.start;
	bool is_usual = walk->arch->word_size == 8 && !walk->arch->cfa_above_sp &&
			walk->stack.big_endian == HOST_BIG_ENDIAN;
	walk->not_plain = is_usual ? (uint32_t)BIT(walk->arch->sp) : UINT32_MAX;
	return true;
}

bool unwind_stack(const struct unwind_input *input, struct unwind_output *output, struct error *err)
{
	struct walk walk = {
		.input = input,
		.arch = input->arch,
		.output = output,
		.stack = copy_of(input),
		.err = err,
	};
	output->return_slot = output->second_record = output->callback.return_slot = 0;
	output->sp_without_fp = 0;
	output->shortfall = (struct unwind_shortfall){ 0 };
	if (!start_walk(&walk))
		return true;

	/*
	 * Compiled code without CFI may use the frame pointer for anything, so a frame found
	 * through it is a guess. If the walk fails right after a guess, it is trimmed to `proven`
	 * frames.
	 */
	size_t proven = SIZE_MAX;
	struct code_site guessed_from = { 0 };
	if (!find_site(&walk, err))
		return false;
	for (size_t steps = 1; step_plainly(&walk) || step(&walk); steps++) {
		struct code_site callee = walk.site;
		/*
		 * Some runtimes mark a thread's start with a return address of 0. The innermost
		 * frame is more likely amid a switch of stacks, where its rules don't hold.
		 */
		if (UNLIKELY(!walk.pc) && callee.rule && !walk.interrupted) {
			output->end = steps > 1 ? UNWIND_WHOLE : UNWIND_LOST;
			break;
		}
		if (!find_site(&walk, err))
			return false;
		if (walk.site.kind == CODE_UNMAPPED) {
			output->end = callee.rule ? UNWIND_LOST : UNWIND_NO_RULE;
			walk.site = callee;
			break;
		}
		walk.is_guess = !callee.rule && callee.kind == CODE_FILE && !walk.interrupted;
		if (UNLIKELY(walk.is_guess)) {
			proven = output->count;
			guessed_from = callee;
		}
	}
	output->last_site = walk.site;
	if ((output->end == UNWIND_LOST || output->end == UNWIND_NO_RULE) && walk.is_guess &&
	    proven < output->count) {
		output->count = proven;
		output->last_site = guessed_from;
		output->end = UNWIND_NO_RULE;
	}
	return !walk.has_failed;
}

bool unwind_leaf_caller(const struct unwind_input *input, uint64_t pc, uint64_t *caller,
			struct error *err)
{
	const struct unwind_arch *arch = input->arch;
	struct code_site site;
	uint64_t link;
	*caller = 0;
	if (arch->link == NO_REGISTER ||
	    !sampled_register(input->regs, arch->sampled[arch->link], &link))
		return true;
	if (!input->finder.find(input->finder.context, pc, &site, err))
		return false;
	if (!site.rule || site.rule->outermost || site.rule->return_register != arch->link ||
	    find_saved(site.rule, arch->link))
		return true;
	if (!find_call(input, &link, &site, err))
		return false;
	*caller = site.kind == CODE_UNMAPPED ? 0 : link;
	return true;
}
