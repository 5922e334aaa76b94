#include "unwind/trace.h"
#include "unwind/x86_instruction.h"

/* As in the encoding. */
enum {
	RBX = 3,
	RSP,
	RBP,
	R12 = 12,
	REGISTERS = 16,
	NONE = REGISTERS,
};

enum {
	DWARF_PC = 16,
	MOST_PATHS = 48,
	LARGEST_OFFSET = 1 << 28,
	LONGEST_CALL = 8,      /* bytes */
	LONGEST_PROLOGUE = 12, /* instructions */
};

static const uint8_t dwarf_number[REGISTERS] = { 0, 2, 1,  3,  7,  6,  4,  5,
						 8, 9, 10, 11, 12, 13, 14, 15 };

/* In terms of the registers where the trace began. */
struct value {
	uint8_t base; /* or NONE, if it is not known */
	bool in_memory;
	int32_t offset;
};

static const struct value unknown = { NONE };

/* Only the registers that outlive a call are followed. */
struct path {
	uint64_t pc;
	unsigned calls;
	struct value values[REGISTERS];
	struct value homes[REGISTERS]; /* where the path has stored a register's first value */
	struct value highest_call;     /* the stack pointer there */
};

struct trace {
	struct code_reader reader;
	struct trace_room *room;
	size_t steps, count;
	bool leaves_frame; /* a path took the caller's frame pointer from where this one points */
	struct path waiting[MOST_PATHS];
};

static bool is_followed(unsigned reg)
{
	return (reg >= RBX && reg <= RBP) || (reg >= R12 && reg < REGISTERS);
}

static bool is_same(struct value a, struct value b)
{
	return a.base != NONE && a.base == b.base && a.in_memory == b.in_memory &&
	       a.offset == b.offset;
}

static struct value get(const struct path *path, unsigned reg)
{
	return is_followed(reg) ? path->values[reg] : unknown;
}

static void set(struct path *path, unsigned reg, struct value value)
{
	if (is_followed(reg))
		path->values[reg] = value;
}

static struct value plus(struct value value, int64_t distance)
{
	int64_t offset = value.offset + distance;
	if (value.base == NONE || value.in_memory || offset > LARGEST_OFFSET ||
	    offset < -LARGEST_OFFSET)
		return unknown;
	return (struct value){ value.base, false, (int32_t)offset };
}

static void store(struct path *path, unsigned reg, struct value address)
{
	if (is_same(get(path, reg), (struct value){ (uint8_t)reg }) &&
	    path->homes[reg].base == NONE)
		path->homes[reg] = address;
}

static void load(struct path *path, unsigned reg, struct value address)
{
	if (is_same(path->homes[reg], address))
		set(path, reg, (struct value){ (uint8_t)reg });
	else
		set(path, reg, (struct value){ address.base, true, address.offset });
}

static void push(struct path *path, unsigned reg)
{
	path->values[RSP] = plus(path->values[RSP], -8);
	store(path, reg, path->values[RSP]);
}

static void pop(struct path *path, unsigned reg)
{
	struct value slot = plus(path->values[RSP], 0);
	path->values[RSP] = plus(slot, 8);
	if (reg != NONE)
		load(path, reg, slot);
}

static void leave(struct path *path)
{
	path->values[RSP] = path->values[RBP];
	pop(path, RBP);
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
		pop(path, in->reg);
	} else if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
		   (opcode == 0xff && in->reg % 8 == 6)) {
		push(path, NONE);
	} else if (opcode == 0x9d || opcode == 0x8f) {
		pop(path, opcode == 0x8f && !in->is_in_memory ? in->rm : NONE);
	} else if (opcode == 0xc9) {
		leave(path);
	} else if (opcode == 0xc8) { /* enter */
		push(path, RBP);
		path->values[RBP] = path->values[RSP];
		path->values[RSP] = unknown;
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

static uint32_t state_of(const struct path *path)
{
	return (uint32_t)path->values[RSP].offset << 8 | (path->calls & 0xff);
}

static void put_off(struct trace *trace, const struct path *path, uint64_t pc)
{
	if (trace->count == MOST_PATHS || trace_visit_at(trace->room, pc)->address_plus_one)
		return;
	trace->waiting[trace->count] = *path;
	trace->waiting[trace->count++].pc = pc;
}

static void branch(struct trace *trace, struct path *path, uint64_t target)
{
	/* A loop that moves the stack pointer, as a stack probe does, runs who knows how often. */
	const struct trace_visit *visit = trace_visit_at(trace->room, target);
	uint32_t difference = visit->state ^ state_of(path);
	if (visit->address_plus_one && difference && !(difference & 0xff))
		path->values[RSP] = unknown;
	put_off(trace, path, target);
}

static void call(struct trace *trace, struct path *path)
{
	struct value sp = path->values[RSP];
	if (sp.base != path->highest_call.base || sp.offset > path->highest_call.offset)
		path->highest_call = sp;
	path->calls++;
	put_off(trace, path, path->pc);
}

static bool is_branch(unsigned opcode)
{
	return opcode >> 4 == 0x7 || opcode >> 4 == 0x18 || (opcode >= 0xe0 && opcode <= 0xe3);
}

/* A jump through the GOT is a call in tail position. */
static bool is_return(const struct x86_instruction *in)
{
	return in->opcode == 0xc3 || in->opcode == 0xc2 ||
	       (in->opcode == 0xff && in->reg % 8 == 4 && in->rm == X86_RELATIVE_TO_PC);
}

/* Other returns, computed jumps, traps and halts. */
static bool is_dead_end(const struct x86_instruction *in)
{
	unsigned opcode = in->opcode, kind = in->reg % 8;
	return (opcode >= 0xca && opcode <= 0xcf) || opcode == 0xf4 || opcode == 0x10b ||
	       opcode == 0x1b9 || (opcode == 0xff && kind >= 3 && kind <= 5);
}

/* True at a return. Other ways are put off, and so is going on after a call. */
static bool follow(struct trace *trace, struct path *path)
{
	bool has_popped = false;
	while (trace->steps < TRACE_MOST_STEPS &&
	       trace_visit(trace->room, path->pc, state_of(path))) {
		struct x86_instruction in;
		trace->steps++;
		if (!x86_decode(trace->reader.read(trace->reader.context, path->pc), &in))
			return false;
		/* A computed jump right after an epilogue is a call in tail position. */
		if (is_return(&in) || is_dead_end(&in))
			return is_return(&in) ||
			       (has_popped && in.opcode == 0xff && in.reg % 8 == 4);
		has_popped = in.opcode >> 3 == 0x58 >> 3 || in.opcode == 0xc9;
		path->pc += in.size;
		if (x86_is_call(&in)) {
			call(trace, path);
			return false;
		}
		if (in.opcode == 0xe9 || in.opcode == 0xeb)
			path->pc += (uint64_t)in.immediate;
		else if (is_branch(in.opcode))
			branch(trace, path, path->pc + (uint64_t)in.immediate);
		else if (!apply_stack_operation(path, &in) && !apply_move(path, &in))
			forget_results(path, &in);
		trace->leaves_frame |= is_same(path->values[RBP], (struct value){ RBP, true });
	}
	return false;
}

/*
 * After a call that never returns, a path runs into the next function. It then seems that the call
 * was made without a frame, which the stack's alignment forbids.
 */
static bool is_credible(const struct path *path)
{
	struct value sp = path->values[RSP];
	return sp.base != NONE && !sp.in_memory && (sp.base != RSP || sp.offset >= 0) &&
	       (sp.base != path->highest_call.base || sp.offset > path->highest_call.offset);
}

static struct unwind_value as_saved(unsigned reg, struct value value, struct value cfa)
{
	struct unwind_value saved = { dwarf_number[reg], BASE_LOST };
	if (value.base == NONE)
		return saved;
	bool is_from_cfa = value.base == cfa.base;
	saved.base = is_from_cfa ? BASE_CFA : dwarf_number[value.base];
	saved.offset = value.offset - (is_from_cfa ? cfa.offset : 0);
	saved.in_memory = value.in_memory;
	return saved;
}

static void write_rule(const struct path *path, struct traced_rule *traced)
{
	struct value cfa = path->values[RSP];
	cfa.offset += 8;
	struct unwind_rule *rule = &traced->rule;
	*rule = (struct unwind_rule){
		.cfa = { .base = dwarf_number[cfa.base], .offset = cfa.offset },
		.return_register = DWARF_PC,
		.not_at_a_call = cfa.base == RSP && cfa.offset == 8, /* see is_credible() */
		.saved = traced->saved,
	};
	traced->saved[rule->saved_count++] =
		(struct unwind_value){ DWARF_PC, BASE_CFA, .in_memory = true, .offset = -8 };
	for (unsigned reg = 0; reg < REGISTERS; reg++)
		if (is_followed(reg) && reg != RSP &&
		    !is_same(path->values[reg], (struct value){ (uint8_t)reg }))
			traced->saved[rule->saved_count++] = as_saved(reg, path->values[reg], cfa);
}

/* The fewer calls a path has, the less it relies on their returning. */
static struct path take_next(struct trace *trace)
{
	size_t best = trace->count - 1;
	for (size_t i = best; i-- > 0;)
		if (trace->waiting[i].calls < trace->waiting[best].calls)
			best = i;
	struct path path = trace->waiting[best];
	trace->waiting[best] = trace->waiting[--trace->count];
	return path;
}

/* In a function that never returns, the frame pointer is right only once this has set it up. */
static bool skip_prologue(struct code_reader reader, struct path *path)
{
	static const uint8_t prologue[] = { 0x55, 0x48, 0x89,
					    0xe5 }; /* push %rbp; mov %rsp, %rbp */
	for (unsigned done = 0; done < 2; done++) {
		struct bytes code = reader.read(reader.context, path->pc - done);
		if (code.size < sizeof prologue ||
		    memcmp(code.data, prologue, sizeof prologue) != 0)
			continue;
		if (done)
			pop(path, RBP);
		return true;
	}
	return false;
}

bool trace_x86_64(struct code_reader reader, uint64_t pc, struct trace_room *room,
		  struct traced_rule *traced)
{
	struct trace trace = { reader, room };
	struct path start = { pc, .highest_call = unknown };
	for (unsigned reg = 0; reg < REGISTERS; reg++) {
		start.values[reg] = (struct value){ (uint8_t)reg };
		start.homes[reg] = unknown;
	}
	memset(room, 0, sizeof *room);
	put_off(&trace, &start, pc);
	while (trace.count) {
		struct path path = take_next(&trace);
		if (!follow(&trace, &path) || !is_credible(&path))
			continue;
		if (path.values[RSP].base != RBP &&
		    is_same(path.values[RBP], (struct value){ RBP, true }))
			break;
		write_rule(&path, traced);
		return true;
	}
	/* Interpreters and other hand-made code have their own ways to return from a usual frame.
	 */
	if (trace.leaves_frame)
		leave(&start);
	else if (!skip_prologue(reader, &start))
		return false;
	write_rule(&start, traced);
	return true;
}

/* Compilers may put a few other instructions between those that set up a frame pointer. */
static struct call_site look_at_callee(struct code_reader reader, uint64_t callee)
{
	struct x86_instruction in;
	uint64_t pc = callee;
	for (size_t i = 0; i < LONGEST_PROLOGUE; i++, pc += in.size) {
		if (!x86_decode(reader.read(reader.context, pc), &in) || (i < 2 && is_return(&in)))
			return (struct call_site){ true };
		if (in.opcode == 0x89 && !in.is_in_memory && in.reg == RSP && in.rm == RBP)
			return (struct call_site){ true, false, callee };
		if (is_return(&in) || x86_is_call(&in))
			break;
	}
	return (struct call_site){ true, true, callee };
}

struct call_site trace_x86_64_call(struct code_reader reader, uint64_t address)
{
	struct bytes code = reader.read(reader.context, address - LONGEST_CALL);
	if (code.size < LONGEST_CALL)
		return (struct call_site){ true };
	struct call_site site = { false };
	for (size_t size = 2; size <= LONGEST_CALL; size++) {
		struct x86_instruction in;
		if (!x86_decode((struct bytes){ code.data + LONGEST_CALL - size, size }, &in) ||
		    in.size != size || !x86_is_call(&in))
			continue;
		if (in.opcode == 0xe8)
			return look_at_callee(reader, address + (uint64_t)in.immediate);
		site.is_call = true;
	}
	return site;
}
