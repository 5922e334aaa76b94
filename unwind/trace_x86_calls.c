/* What the code of a called function shows about the call. */
#include "unwind/trace.h"
#include "unwind/x86_instruction.h"

enum {
	LONGEST_CALL = 8, /* bytes */
	DIRECT_CALL = 5,
	LONGEST_PROLOGUE = 12, /* instructions */
	LONGEST_HELPER = 1024,
	DEEPEST_HELPER = 4,
	MOST_BRANCHES = 256,
};

static bool decode_at(struct code_reader reader, uint64_t pc, struct x86_instruction *in)
{
	return x86_decode(reader.read(reader.context, pc), in);
}

/* Compilers may put a few other instructions between those that set up a frame pointer. */
static struct call_site look_at_callee(struct code_reader reader, uint64_t callee)
{
	struct x86_instruction in;
	uint64_t pc = callee;
	for (size_t i = 0; i < LONGEST_PROLOGUE; i++, pc += in.size) {
		if (!decode_at(reader, pc, &in) || (i < 2 && x86_is_return(&in)))
			return (struct call_site){ true };
		if (x86_sets_frame_pointer(&in))
			return (struct call_site){ true, false, callee };
		if (x86_is_return(&in) || x86_is_call(&in))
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

/* Takes no conditional branch, and so never a way that only errors take. */
static bool runs_to_return(struct code_reader reader, uint64_t pc)
{
	uint64_t callers[DEEPEST_HELPER];
	size_t depth = 0;
	struct x86_instruction in;
	for (size_t i = 0; i < LONGEST_HELPER && decode_at(reader, pc, &in); i++) {
		pc += in.size;
		if (in.opcode == 0xc3 && !depth)
			return true;
		if (in.opcode == 0xc3) {
			pc = callers[--depth];
		} else if (in.opcode == 0xe8 && depth < DEEPEST_HELPER) {
			callers[depth++] = pc;
			pc += (uint64_t)in.immediate;
		} else if (x86_is_direct_jump(&in)) {
			pc += (uint64_t)in.immediate;
		} else if (x86_is_call(&in) || x86_is_dead_end(&in) || in.opcode == 0x105) {
			break; /* a system call may be exit() */
		}
	}
	return false;
}

bool trace_x86_64_call_returns(struct code_reader reader, uint64_t address)
{
	struct x86_instruction in;
	return decode_at(reader, address - DIRECT_CALL, &in) && in.opcode == 0xe8 &&
	       runs_to_return(reader, address + (uint64_t)in.immediate);
}

bool trace_x86_64_may_reach(struct code_reader reader, uint64_t entry, uint64_t target,
			    struct trace_room *room)
{
	uint64_t waiting[MOST_BRANCHES] = { entry };
	size_t count = 1, steps = 0;
	memset(room, 0, sizeof *room);
	while (count) {
		for (uint64_t pc = waiting[--count]; trace_visit(room, pc, 0);) {
			struct x86_instruction in;
			if (pc == target || ++steps == TRACE_MOST_STEPS || count == MOST_BRANCHES ||
			    !decode_at(reader, pc, &in) || x86_is_computed_jump(&in))
				return true;
			if (x86_is_return(&in) || x86_is_dead_end(&in))
				break;
			pc += in.size;
			if (x86_is_branch(&in))
				waiting[count++] = pc + (uint64_t)in.immediate;
			else if (x86_is_direct_jump(&in))
				pc += (uint64_t)in.immediate;
		}
	}
	return false;
}
