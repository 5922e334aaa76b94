#include "unwind/trace.h"
#include "unwind/trace_x86_path.h"

enum {
	DWARF_PC = 16,
	MOST_PATHS = 128,
	MOST_CALLS_READ = 32,
	COLD_CALL_COST = 16,
	LATEST_CLEAN_UP = 16,  /* instructions after a call */
	LONGEST_PROLOGUE = 24, /* instructions */
	LONGEST_LOAD = 11,     /* bytes, with a pop */
	BRIEF_STEPS = 96,
};

static const uint8_t dwarf_number[REGISTERS] = { 0, 2, 1,  3,  7,  6,  4,  5,
						 8, 9, 10, 11, 12, 13, 14, 15 };

struct trace {
	struct code_reader reader;
	struct trace_room *room;
	size_t steps_left, calls, count;
	bool is_generated;
	bool leaves_frame; /* a path took the caller's frame pointer from where this one points */
	struct value pushed_return;  /* what a path pushed just before it returned */
	struct value jumps_away;     /* the highest stack pointer at a computed jump */
	bool may_switch, has_locals; /* see struct traced_rule */
	struct path *waiting;	     /* room for MOST_PATHS */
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
	path_call(path, !path->has_pushed_argument || cleans_up(trace->reader, *path));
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

static bool keeps_rbp(const struct path *path)
{
	return is_same(path->values[X86_RBP], (struct value){ X86_RBP });
}

/* An entry of a PLT is aligned, and padding or the push for lazy binding follows its jump. */
static bool is_stub(struct code_reader reader, uint64_t jump, const struct x86_instruction *in)
{
	struct x86_instruction next;
	if (!x86_decode(reader.read(reader.context, jump + in->size), &next) ||
	    (next.opcode != 0x68 && next.opcode != 0x90 && next.opcode != 0x11f &&
	     next.opcode != 0xcc))
		return false;
	struct bytes start = reader.read(reader.context, jump - 4);
	bool has_endbr64 = start.size >= 4 && !memcmp(start.data, "\xf3\x0f\x1e\xfa", 4);
	return (jump - (has_endbr64 ? 4 : 0)) % 8 == 0;
}

/* Whether the target is a constant or a field. A pop may follow the instruction that gets it. */
static bool jumps_by_pointer(struct code_reader reader, uint64_t jump,
			     const struct x86_instruction *in)
{
	if (in->is_in_memory)
		return !in->has_index;
	for (size_t size = 3; size <= LONGEST_LOAD; size++) {
		struct bytes code = reader.read(reader.context, jump - size);
		struct x86_instruction load;
		if (code.size < size || !x86_decode(code, &load) || !load.is_wide ||
		    load.reg != in->rm)
			continue;
		bool is_last = load.size == size ||
			       (load.size + 1U == size && code.data[load.size] >> 3 == 0x58 >> 3);
		if (is_last && (load.opcode >> 3 == 0xb8 >> 3 ||
				(load.opcode == 0x8b && load.is_in_memory && !load.has_index)))
			return true;
	}
	return false;
}

/* Otherwise it may be a switch or a computed goto, within a frame of any size. */
static bool is_tail_call(const struct trace *trace, const struct path *path,
			 const struct x86_instruction *in, const struct x86_instruction *before)
{
	struct value sp = path->values[X86_RSP];
	if (before->opcode == 0xc9 ||
	    (before->opcode >> 3 == 0x58 >> 3 && outlives_calls(before->reg) &&
	     (in->is_in_memory || in->rm != before->reg)))
		return true;
	return in->rm == X86_RELATIVE_TO_PC &&
	       (trace->is_generated || sp.base != X86_RSP || sp.offset > 0 ||
		is_stub(trace->reader, path->pc, in));
}

/* Whether a path returns by its last instruction. If not, notes what that hints at. */
static bool ends_in_return(struct trace *trace, const struct path *path,
			   const struct x86_instruction *in, const struct x86_instruction *before)
{
	struct value sp = path->values[X86_RSP], *highest = &trace->jumps_away;
	if (!x86_is_computed_jump(in)) {
		if (x86_is_return(in) && before->opcode >> 3 == 0x50 >> 3 && !path->doubt &&
		    keeps_rbp(path))
			trace->pushed_return = path->values[before->reg];
		return x86_is_return(in);
	}
	if (is_tail_call(trace, path, in, before))
		return true;
	trace->may_switch |= !trace->is_generated || !jumps_by_pointer(trace->reader, path->pc, in);
	if (is_credible(path) && keeps_rbp(path) && sp.base == X86_RSP &&
	    (highest->base == NONE || sp.offset > highest->offset))
		*highest = sp;
	return false;
}

/* True at a return. Other ways are put off, and so is going on after a call. */
static bool follow(struct trace *trace, struct path *path)
{
	bool was_blind = is_blind(path);
	struct x86_instruction in = { 0 };
	while (trace->steps_left && trace_visit(trace->room, path->pc, state_of(path))) {
		struct x86_instruction before = in;
		trace->steps_left--;
		if (!x86_decode(trace->reader.read(trace->reader.context, path->pc), &in))
			return false;
		if (x86_is_return(&in) || x86_is_dead_end(&in))
			return ends_in_return(trace, path, &in, &before);
		trace->has_locals |= in.is_in_memory && in.rm == X86_RBP && in.displacement < 0 &&
				     keeps_rbp(path);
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
	*traced = (struct traced_rule){ 0 };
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

/* V8 takes the return address off the stack while it drops arguments, and pushes it back. */
static bool write_pushed_return(struct path *start, struct value address,
				struct traced_rule *traced)
{
	bool is_on_top = is_same(address, (struct value){ X86_RSP, true });
	if (!is_on_top && (address.base == NONE || address.base == X86_RSP || address.in_memory ||
			   address.offset))
		return false;
	write_rule(start, traced);
	if (!is_on_top)
		traced->saved[0] = (struct unwind_value){ DWARF_PC, dwarf_number[address.base] };
	traced->saved[traced->rule.saved_count++] =
		(struct unwind_value){ dwarf_number[X86_RSP], BASE_LOST };
	return true;
}

/* For code in which no way led to a usual return. */
static bool write_from_hints(const struct trace *trace, struct path *start,
			     struct traced_rule *traced)
{
	/* Interpreters and other hand-made code have their own ways to leave a usual frame. */
	if (trace->leaves_frame)
		path_leave(start);
	if (trace->leaves_frame || skip_prologue(trace->reader, start)) {
		write_rule(start, traced);
		return true;
	}
	if (write_pushed_return(start, trace->pushed_return, traced))
		return true;
	if (trace->jumps_away.base == NONE)
		return false;
	start->values[X86_RSP] = trace->jumps_away;
	write_rule(start, traced);
	traced->is_unproven = true;
	traced->jumps_by_pointer = !trace->may_switch;
	traced->has_locals = trace->is_generated && trace->has_locals;
	return true;
}

static bool search(struct trace trace, uint64_t pc, struct traced_rule *traced)
{
	struct path waiting[MOST_PATHS], start = path_from(pc);
	trace.waiting = waiting;
	trace.pushed_return = trace.jumps_away = unknown;
	memset(trace.room, 0, sizeof *trace.room);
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
			traced->rule.not_at_a_call = !trace_x86_64_call_returns(trace.reader, pc);
		return true;
	}
	return write_from_hints(&trace, &start, traced);
}

bool trace_x86_64(struct code_reader reader, uint64_t pc, struct trace_room *room,
		  struct traced_rule *traced)
{
	return search((struct trace){ reader, room, TRACE_MOST_STEPS }, pc, traced);
}

/* Runs on to where the frame pointer is set up, which HotSpot does in two steps. */
static bool finish_prologue(struct code_reader reader, struct path *path)
{
	struct x86_instruction in;
	for (size_t i = 0; i < LONGEST_PROLOGUE; i++) {
		if (!x86_decode(reader.read(reader.context, path->pc), &in) || x86_is_call(&in) ||
		    x86_is_return(&in) || x86_is_dead_end(&in))
			break;
		bool adds_to_rbp = (in.opcode == 0x81 || in.opcode == 0x83) && !in.is_in_memory &&
				   in.rm == X86_RBP;
		if (!keeps_rbp(path) && !adds_to_rbp)
			break;
		path->pc += in.size + (x86_is_direct_jump(&in) ? (uint64_t)in.immediate : 0);
		path_apply(path, &in);
	}
	struct value fp = path->values[X86_RBP];
	return !keeps_rbp(path) && !fp.in_memory && (fp.base == X86_RSP || fp.base == X86_RBP);
}

/* Whether the next instructions rely on the frame pointer, which is then set up. */
static bool uses_frame_soon(struct code_reader reader, uint64_t pc)
{
	struct x86_instruction in;
	for (size_t i = 0; i < LONGEST_PROLOGUE; i++, pc += in.size) {
		if (!x86_decode(reader.read(reader.context, pc), &in) || x86_is_call(&in) ||
		    x86_is_return(&in) || x86_is_dead_end(&in) || x86_is_direct_jump(&in))
			break;
		bool drops_frame = !in.is_in_memory &&
				   ((in.opcode == 0x8b && in.reg == X86_RSP && in.rm == X86_RBP) ||
				    (in.opcode == 0x89 && in.reg == X86_RBP && in.rm == X86_RSP));
		if (drops_frame || (in.is_in_memory && in.rm == X86_RBP))
			return true;
	}
	return false;
}

bool trace_x86_64_generated(struct code_reader reader, uint64_t pc, bool is_brief,
			    struct trace_room *room, struct traced_rule *traced)
{
	struct path start = path_from(pc), ahead = start;
	if (finish_prologue(reader, &ahead)) {
		start.values[X86_RBP] = ahead.values[X86_RBP];
		start.saves[X86_RBP] = ahead.saves[X86_RBP];
		path_leave(&start);
		if (is_credible(&start)) {
			write_rule(&start, traced);
			return true;
		}
	}
	if (is_brief && uses_frame_soon(reader, pc))
		return false;
	struct trace trace = { reader, room, is_brief ? BRIEF_STEPS : TRACE_MOST_STEPS,
			       .calls = is_brief ? MOST_CALLS_READ : 0, .is_generated = true };
	return search(trace, pc, traced);
}
