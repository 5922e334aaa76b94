/* Finds the size of a frame from the other side: by the code from a function's entry. */
#include "unwind/trace.h"
#include "unwind/trace_x86_path.h"

enum {
	MOST_PATHS = 64,
	FUNCTION_ALIGNMENT = 16,
	FARTHEST_ENTRY = 4096,
	DIRECT_CALL = 5,
	CALL_BY_R10 = 13,
};

/* The function that the call before `address` names, or 0. */
static uint64_t find_callee(struct code_reader reader, uint64_t address)
{
	struct bytes code = reader.read(reader.context, address - CALL_BY_R10);
	if (code.size < CALL_BY_R10)
		return 0;
	/* JIT compilers call what is far away by `movabs $callee, %r10; call *%r10`. */
	if (!memcmp(code.data, "\x49\xba", 2) && !memcmp(code.data + 10, "\x41\xff\xd2", 3))
		return load_u64(code.data + 2, false);
	const uint8_t *call = code.data + CALL_BY_R10 - DIRECT_CALL;
	return *call == 0xe8 ? address + (uint64_t)(int32_t)load_u32(call + 1, false) : 0;
}

/* V8 and some linkers put traps between functions. Within one, compilers pad with no-ops. */
static uint64_t find_entry_by_padding(struct code_reader reader, uint64_t pc)
{
	static const uint8_t traps[] = { 0xcc, 0xcc, 0xcc, 0xcc };
	for (uint64_t back = pc % FUNCTION_ALIGNMENT; back < FARTHEST_ENTRY;
	     back += FUNCTION_ALIGNMENT) {
		struct bytes code = reader.read(reader.context, pc - back - sizeof traps);
		if (code.size < sizeof traps)
			break;
		if (!memcmp(code.data, traps, sizeof traps))
			return pc - back;
	}
	return 0;
}

/* False where the way ends. */
static bool advance(struct path *path, const struct x86_instruction *in)
{
	if (x86_is_return(in) || x86_is_dead_end(in))
		return false;
	path->pc += in->size + (x86_is_direct_jump(in) ? (uint64_t)in->immediate : 0);
	path_apply(path, in);
	if (!x86_is_call(in))
		return true;
	/* If it never returns, the next function must not seem to be reached without a frame. */
	bool has_frame = !is_same(path->values[X86_RSP], (struct value){ X86_RSP });
	path_call(path, !path->has_pushed_argument);
	return has_frame;
}

/* The stack pointer at `target`, in terms of that at `entry`. No computed jump is followed. */
static struct value stack_pointer_at(struct code_reader reader, uint64_t entry, uint64_t target,
				     struct trace_room *room)
{
	struct path waiting[MOST_PATHS];
	size_t count = 0, steps = 0;
	waiting[count++] = path_from(entry);
	memset(room, 0, sizeof *room);
	while (count) {
		struct path path = waiting[--count];
		struct x86_instruction in;
		do {
			if (path.pc == target && !is_blind(&path))
				return path.values[X86_RSP];
			/* Each place is visited once, so leave it to a path that knows more. */
			if (is_blind(&path) && path.values[X86_RBP].base != X86_RSP)
				break;
			if (steps++ >= TRACE_MOST_STEPS || !trace_visit(room, path.pc, 0) ||
			    !x86_decode(reader.read(reader.context, path.pc), &in))
				break;
			if (x86_is_branch(&in) && count < MOST_PATHS) {
				waiting[count] = path;
				waiting[count++].pc += in.size + (uint64_t)in.immediate;
			}
		} while (advance(&path, &in));
	}
	return unknown;
}

static bool bears_out(struct code_reader reader, uint64_t entry, struct frame_claim claim,
		      struct trace_room *room)
{
	return entry && is_same(stack_pointer_at(reader, entry, claim.pc, room),
				(struct value){ X86_RSP, .offset = -claim.depth });
}

bool trace_x86_64_confirm(struct code_reader reader, struct frame_claim claim,
			  struct trace_room *room)
{
	return (claim.is_in_stub && trace_x86_64_call(reader, claim.return_address).is_call) ||
	       bears_out(reader, find_callee(reader, claim.return_address), claim, room) ||
	       bears_out(reader, find_entry_by_padding(reader, claim.pc), claim, room);
}
