#include "unwind/trace.h"
#include "unwind/trace_x86_path.h"

enum {
	DWARF_PC = 16,
	MOST_PATHS = 128,
	MOST_CALLS_READ = 32,
	COLD_CALL_COST = 16,
	LATEST_CLEAN_UP = 16, /* instructions after a call */
};

static const uint8_t dwarf_number[REGISTERS] = { 0, 2, 1,  3,  7,  6,  4,  5,
						 8, 9, 10, 11, 12, 13, 14, 15 };

struct trace {
	struct code_reader reader;
	struct trace_room *room;
	size_t steps, calls, count;
	bool leaves_frame; /* a path took the caller's frame pointer from where this one points */
	bool jumps_away;   /* a path came to a computed jump, with the stack as it was */
	struct path *waiting; /* room for MOST_PATHS */
};

static uint32_t state_of(const struct path *path)
{
	return (uint32_t)path->values[X86_RSP].offset << 8 | (path->doubt & 0xff);
}

static void put_off(struct trace *trace, const struct path *path, uint64_t pc)
{
	if (trace->count == MOST_PATHS || trace_visit_at(trace->room, pc)->address_plus_one)
		return;
	trace->waiting[trace->count] = *path;
	trace->waiting[trace->count++].pc = pc;
}

static void branch(struct trace *trace, struct path *path, const struct x86_instruction *in)
{
	uint64_t target = path->pc + (uint64_t)in->immediate;
	/* A loop that moves the stack pointer, as a stack probe does, runs who knows how often. */
	const struct trace_visit *visit = trace_visit_at(trace->room, target);
	uint32_t difference = visit->state ^ state_of(path);
	if (visit->address_plus_one && difference && !(difference & 0xff))
		path->values[X86_RSP] = unknown;
	path->has_pushed_argument = false;
	/* The parts of functions that handle errors are gathered before all other code. */
	struct path taken = *path;
	taken.may_be_cold |= in->immediate < INT8_MIN;
	put_off(trace, &taken, target);
}

/* Whether the code from here takes something off the stack before it calls or branches. */
static bool cleans_up(struct code_reader reader, struct path path)
{
	struct value sp = path.values[X86_RSP];
	struct x86_instruction in;
	for (size_t i = 0; i < LATEST_CLEAN_UP; i++) {
		if (!x86_decode(reader.read(reader.context, path.pc), &in) || x86_is_call(&in) ||
		    x86_is_branch(&in))
			break;
		path.pc += in.size + (x86_is_direct_jump(&in) ? (uint64_t)in.immediate : 0);
		path_apply(&path, &in);
		if (!is_same(path.values[X86_RSP], sp))
			return path.values[X86_RSP].base != sp.base ||
			       path.values[X86_RSP].offset > sp.offset;
	}
	return false;
}

/* False if the path was put off, because the call may not return. */
static bool call(struct trace *trace, struct path *path)
{
	/* If its arguments stay, the call never returns, or the callee takes them off. */
	if (path->has_pushed_argument && !cleans_up(trace->reader, *path))
		path->values[X86_RSP] = unknown;
	path->has_pushed_argument = false;
	for (unsigned reg = 0; reg < REGISTERS; reg++)
		if (!outlives_calls(reg))
			path->values[reg] = unknown;
	if (trace->calls++ < MOST_CALLS_READ && trace_x86_64_call_returns(trace->reader, path->pc))
		return true;
	struct value sp = path->values[X86_RSP];
	if (!is_blind(path) &&
	    (sp.base != path->highest_call.base || sp.offset > path->highest_call.offset))
		path->highest_call = sp;
	path->doubt += path->may_be_cold ? COLD_CALL_COST : 1;
	put_off(trace, path, path->pc);
	return false;
}

static bool has_stack_as_at_start(const struct path *path)
{
	return !path->doubt && is_same(path->values[X86_RSP], (struct value){ X86_RSP }) &&
	       is_same(path->values[X86_RBP], (struct value){ X86_RBP });
}

/* True at a return. Other ways are put off, and so is going on after a call. */
static bool follow(struct trace *trace, struct path *path)
{
	bool has_popped = false, was_blind = is_blind(path);
	while (trace->steps < TRACE_MOST_STEPS &&
	       trace_visit(trace->room, path->pc, state_of(path))) {
		struct x86_instruction in;
		trace->steps++;
		if (!x86_decode(trace->reader.read(trace->reader.context, path->pc), &in))
			return false;
		bool is_computed = x86_is_computed_jump(&in);
		trace->jumps_away |= is_computed && has_stack_as_at_start(path);
		/* A computed jump right after an epilogue is a call in tail position. */
		if (x86_is_return(&in) || x86_is_dead_end(&in))
			return x86_is_return(&in) || (has_popped && is_computed);
		has_popped = in.opcode >> 3 == 0x58 >> 3 || in.opcode == 0xc9;
		path->pc += in.size;
		if (x86_is_call(&in) && !call(trace, path))
			return false;
		if (x86_is_direct_jump(&in))
			path->pc += (uint64_t)in.immediate;
		else if (x86_is_branch(&in))
			branch(trace, path, &in);
		else
			path_apply(path, &in);
		trace->leaves_frame |=
			is_same(path->values[X86_RBP], (struct value){ X86_RBP, true });
		if (is_blind(path) && !was_blind) {
			put_off(trace, path, path->pc);
			return false;
		}
	}
	return false;
}

/*
 * After a call that never returns, a path runs into the next function. It then seems that the call
 * was made without a frame, which the stack's alignment forbids.
 */
static bool is_credible(const struct path *path)
{
	struct value sp = path->values[X86_RSP];
	return sp.base != NONE && !sp.in_memory && (sp.base != X86_RSP || sp.offset >= 0) &&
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
	struct value cfa = path->values[X86_RSP];
	cfa.offset += 8;
	struct unwind_rule *rule = &traced->rule;
	*rule = (struct unwind_rule){
		.cfa = { .base = dwarf_number[cfa.base], .offset = cfa.offset },
		.return_register = DWARF_PC,
		.not_at_a_call = !outlives_calls(cfa.base) ||
				 (cfa.base == X86_RSP && cfa.offset == 8), /* see is_credible() */
		.saved = traced->saved,
	};
	traced->saved[rule->saved_count++] =
		(struct unwind_value){ DWARF_PC, BASE_CFA, .in_memory = true, .offset = -8 };
	for (unsigned reg = 0; reg < REGISTERS; reg++)
		if (outlives_calls(reg) && reg != X86_RSP &&
		    !is_same(path->values[reg], (struct value){ (uint8_t)reg }))
			traced->saved[rule->saved_count++] = as_saved(reg, path->values[reg], cfa);
}

/* Each place is visited once, so paths that know the stack pointer get there first. */
static bool goes_before(const struct path *a, const struct path *b)
{
	return is_blind(a) != is_blind(b) ? is_blind(b) : a->doubt < b->doubt;
}

static struct path take_next(struct trace *trace)
{
	size_t best = trace->count - 1;
	for (size_t i = best; i-- > 0;)
		if (goes_before(&trace->waiting[i], &trace->waiting[best]))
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
			path_pop(path, X86_RBP);
		return true;
	}
	return false;
}

bool trace_x86_64(struct code_reader reader, uint64_t pc, struct trace_room *room,
		  struct traced_rule *traced)
{
	struct path waiting[MOST_PATHS];
	struct trace trace = { reader, room, .waiting = waiting };
	struct path start = path_from(pc);
	memset(room, 0, sizeof *room);
	put_off(&trace, &start, pc);
	while (trace.count) {
		struct path path = take_next(&trace);
		if (!follow(&trace, &path) || !is_credible(&path))
			continue;
		if (path.values[X86_RSP].base != X86_RBP &&
		    is_same(path.values[X86_RBP], (struct value){ X86_RBP, true }))
			break;
		write_rule(&path, traced);
		if (traced->rule.not_at_a_call && path.values[X86_RSP].base == X86_RSP)
			traced->rule.not_at_a_call = !trace_x86_64_call_returns(reader, pc);
		return true;
	}
	/* Interpreters and other hand-made code have their own ways to return from a usual frame.
	 */
	if (trace.leaves_frame)
		path_leave(&start);
	else if (!skip_prologue(reader, &start) && !trace.jumps_away)
		return false;
	write_rule(&start, traced);
	return true;
}
