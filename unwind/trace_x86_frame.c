/* What the code of a function with a frame pointer shows about the size of its frame. */
#include "unwind/trace.h"
#include "unwind/x86_instruction.h"

enum {
	LONGEST_FUNCTION = 64 << 10, /* bytes that are read */
	PROBED_PAGE = 4096,
	MOST_ARGUMENTS = 16, /* bytes that may be gone again after the first call */
};

static bool has_register_operand(const struct x86_instruction *in, unsigned number)
{
	return in->has_operands && !in->is_in_memory && in->rm == number;
}

/* How much an addition or a subtraction of a constant lowers the stack pointer. */
static uint64_t room_made_by(const struct x86_instruction *in)
{
	if ((in->opcode != 0x81 && in->opcode != 0x83) || !has_register_operand(in, X86_RSP))
		return 0;
	int64_t room = in->reg % 8 == 5 ? in->immediate : in->reg % 8 == 0 ? -in->immediate : 0;
	return (uint64_t)MAX(room, 0);
}

/* As alloca() and alignment do: by `and` or `lea`, or with a register other than rbp. */
static bool moves_stack_freely(const struct x86_instruction *in)
{
	if (in->opcode == 0x81 || in->opcode == 0x83)
		return has_register_operand(in, X86_RSP) && in->reg % 8 == 4;
	if (in->opcode == 0x8d)
		return in->reg == X86_RSP && in->rm == X86_RSP && in->displacement < 0;
	if (in->opcode == 0x29 || in->opcode == 0x89)
		return has_register_operand(in, X86_RSP) && in->reg != X86_RBP;
	return (in->opcode == 0x2b || in->opcode == 0x8b) && in->reg == X86_RSP;
}

static bool changes_course(const struct x86_instruction *in)
{
	return x86_is_call(in) || x86_is_branch(in) || x86_is_direct_jump(in) ||
	       x86_is_return(in) || x86_is_dead_end(in);
}

struct frame_shape trace_x86_64_frame(struct code_reader reader, uint64_t entry, uint64_t pc)
{
	struct frame_shape shape = { entry };
	struct x86_instruction in;
	uint64_t at = entry, size = 0, unsaved = BIT(X86_RBX) | UINT64_C(15) << X86_R12;
	bool has_frame = false, is_in_prologue = false, is_free = false, is_probing = false;
	for (; at - entry < LONGEST_FUNCTION && x86_decode(reader.read(reader.context, at), &in);
	     at += in.size) {
		if (x86_sets_frame_pointer(&in)) {
			/* Then this is the next function. */
			if (has_frame || at > pc)
				break;
			has_frame = is_in_prologue = true;
		}
		uint64_t room = room_made_by(&in);
		is_free |= moves_stack_freely(&in) || (room > MOST_ARGUMENTS && !is_in_prologue);
		if (!is_in_prologue)
			continue;
		if (in.opcode >> 3 == 0x50 >> 3 && unsaved & BIT(in.reg)) {
			unsaved &= ~BIT(in.reg);
			size += 8;
		}
		/* A large frame is made a page at a time, and a very large one in a loop. */
		size += room;
		is_free |= is_probing && x86_is_branch(&in);
		is_probing |= room == PROBED_PAGE;
		is_in_prologue = at < pc && !changes_course(&in) && (!room || room == PROBED_PAGE);
	}
	shape.least_size = size - MIN(size, MOST_ARGUMENTS);
	shape.is_fixed = has_frame && !is_free && at > pc;
	return shape;
}
