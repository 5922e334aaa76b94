#include "unwind/trace_x86_path.h"

enum {
	LARGEST_OFFSET = 1 << 28,
};

struct path path_from(uint64_t pc)
{
	struct path path = { pc, .highest_call = unknown };
	for (unsigned reg = 0; reg < REGISTERS; reg++) {
		path.values[reg] = (struct value){ (uint8_t)reg };
		path.saves[reg].home = unknown;
	}
	return path;
}

static struct value get(const struct path *path, unsigned reg)
{
	return reg < REGISTERS ? path->values[reg] : unknown;
}

static void set(struct path *path, unsigned reg, struct value value)
{
	if (reg >= REGISTERS)
		return;
	path->values[reg] = value;
	path->popped &= ~BIT(reg);
}

static struct value plus(struct value value, int64_t distance)
{
	int64_t offset = value.offset + distance;
	if (value.base == NONE || value.in_memory || offset > LARGEST_OFFSET ||
	    offset < -LARGEST_OFFSET)
		return unknown;
	return (struct value){ value.base, false, (int32_t)offset };
}

/* After an epilogue that jumps to another function, the caller's value has come from the stack. */
static bool may_be_callers(const struct path *path, unsigned reg)
{
	struct value value = get(path, reg);
	bool is_restored = path->popped & BIT(reg) ||
			   (reg == X86_RBP && is_same(value, (struct value){ X86_RBP, true }));
	return outlives_calls(reg) && path->saves[reg].home.base == NONE &&
	       (is_same(value, (struct value){ (uint8_t)reg }) || is_restored);
}

static void store(struct path *path, unsigned reg, struct value address)
{
	if (may_be_callers(path, reg))
		path->saves[reg] = (struct save){ address, path->values[reg] };
}

static void load(struct path *path, unsigned reg, struct value address)
{
	struct save *save = &path->saves[reg];
	bool is_saved = is_same(save->home, address);
	set(path, reg,
	    is_saved ? save->value : (struct value){ address.base, true, address.offset });
	if (is_saved)
		save->home = unknown;
}

static void push(struct path *path, unsigned reg)
{
	/* A prologue saves registers, and may push rax for alignment. */
	path->has_pushed_argument |= reg && !may_be_callers(path, reg);
	path->values[X86_RSP] = plus(path->values[X86_RSP], -8);
	store(path, reg, path->values[X86_RSP]);
}

void path_pop(struct path *path, unsigned reg)
{
	struct value slot = plus(path->values[X86_RSP], 0);
	path->values[X86_RSP] = plus(slot, 8);
	if (reg == NONE)
		return;
	load(path, reg, slot);
	path->popped |= BIT(reg);
}

void path_leave(struct path *path)
{
	path->values[X86_RSP] = path->values[X86_RBP];
	path_pop(path, X86_RBP);
}

/* Moves, and arithmetic with constants, on whole registers. */
static bool apply_move(struct path *path, const struct x86_instruction *in)
{
	struct value address = in->has_index ? unknown : plus(get(path, in->rm), in->displacement);
	bool adds_constant = (in->opcode == 0x81 || in->opcode == 0x83) && !in->is_in_memory;
	if (!in->is_wide)
		return false;
	if (in->opcode == 0x89 && in->is_in_memory)
		store(path, in->reg, address);
	else if (in->opcode == 0x89)
		set(path, in->rm, get(path, in->reg));
	else if (in->opcode == 0x8b && in->is_in_memory)
		load(path, in->reg, address);
	else if (in->opcode == 0x8b)
		set(path, in->reg, get(path, in->rm));
	else if (in->opcode == 0x8d)
		set(path, in->reg, address);
	else if (adds_constant && in->reg % 8 == 0)
		set(path, in->rm, plus(get(path, in->rm), in->immediate));
	else if (adds_constant && in->reg % 8 == 5)
		set(path, in->rm, plus(get(path, in->rm), -in->immediate));
	else
		return false;
	return true;
}

static bool apply_stack_operation(struct path *path, const struct x86_instruction *in)
{
	unsigned opcode = in->opcode;
	if (opcode >> 3 == 0x50 >> 3) {
		push(path, in->reg);
	} else if (opcode >> 3 == 0x58 >> 3) {
		path_pop(path, in->reg);
	} else if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
		   (opcode == 0xff && in->reg % 8 == 6)) {
		push(path, NONE);
	} else if (opcode == 0x9d || opcode == 0x8f) {
		path_pop(path, opcode == 0x8f && !in->is_in_memory ? in->rm : NONE);
	} else if (opcode == 0xc9) {
		path_leave(path);
	} else if (opcode == 0xc8) { /* enter */
		push(path, X86_RBP);
		path->values[X86_RBP] = path->values[X86_RSP];
		path->values[X86_RSP] = unknown;
	} else {
		return false;
	}
	return true;
}

/* Knows the instructions that can sensibly set a stack pointer or frame pointer. */
static void forget_results(struct path *path, const struct x86_instruction *in)
{
	unsigned opcode = in->opcode, kind = in->reg % 8;
	bool is_arithmetic = opcode < 0x38, is_exchange = opcode == 0x87;
	bool sets_reg = (is_arithmetic && opcode % 8 == 3) || is_exchange || opcode == 0x8b ||
			opcode == 0x8d || opcode == 0x63 || opcode == 0x69 || opcode == 0x6b ||
			(opcode > 0x90 && opcode < 0x98) || (opcode >= 0xb8 && opcode < 0xc0) ||
			opcode >> 4 == 0x14;
	bool sets_rm = (is_arithmetic && opcode % 8 == 1) || is_exchange || opcode == 0x89 ||
		       ((opcode == 0x81 || opcode == 0x83) && kind != 7) || opcode == 0xc1 ||
		       opcode == 0xc7 || opcode == 0xd1 || opcode == 0xd3 ||
		       (opcode == 0xff && kind < 2) || (opcode == 0x17e && in->is_wide);
	if (sets_reg)
		set(path, in->reg, unknown);
	if (sets_rm && !in->is_in_memory)
		set(path, in->rm, unknown);
}

void path_apply(struct path *path, const struct x86_instruction *in)
{
	if (!apply_stack_operation(path, in) && !apply_move(path, in))
		forget_results(path, in);
}

void path_call(struct path *path, bool keeps_stack_pointer)
{
	path->has_pushed_argument = false;
	for (unsigned reg = 0; reg < REGISTERS; reg++)
		if (reg == X86_RSP ? !keeps_stack_pointer : !outlives_calls(reg))
			path->values[reg] = unknown;
}
