/* Rules for Go on x86, where a call pushes the return address. */
#include "symbols/go/go_site.h"
#include "symbols/go/go_switch_calls.h"

enum {
	AX = 0,
	BP = 6,
	SP = 7,
	R12 = 12,
	PC = 16,
	SP_32 = 4,
	PC_32 = 8,
	CLONE_CODE_LIMIT = 256,
};

/* Where a function has saved the frame pointer, and where it has pointed it there. */
struct prologue {
	uint32_t saved_from, set_from; /* UINT32_MAX if it never does */
	bool pushes;
};

/* The size of `opcode` with the operands %rbp and distance(%rsp), or 0 if that is not at `code`. */
static uint32_t match_stack_operand(const uint8_t *code, uint8_t opcode, int32_t distance)
{
	if (code[0] != 0x48 || code[1] != opcode || code[3] != 0x24)
		return 0;
	if (code[2] == 0x2c && !distance)
		return 4;
	if (code[2] == 0x6c && (int8_t)code[4] == distance)
		return 5;
	return code[2] == 0xac && (int32_t)load_u32(code + 4, false) == distance ? 8 : 0;
}

/* Go 1.21 pushes the frame pointer. Before, and in some assembly, the frame is made first. */
static bool read_prologue(const struct go_site *site, struct prologue *prologue)
{
	*prologue = (struct prologue){ UINT32_MAX, UINT32_MAX };
	struct go_value depth;
	uint8_t code[17] = { 0 };
	if (!go_first_depth(site->table, &site->function, &depth) || depth.value < 8 ||
	    depth.start >= site->function.size)
		return true;
	if (!go_site_read(site, depth.start - 1,
			  MIN(sizeof code, site->function.size - depth.start + 1), code))
		return false;
	uint32_t size = match_stack_operand(code + 1, 0x89, depth.value - 8);
	if (depth.value == 8 && !memcmp(code, "\x55\x48\x89\xe5", 4))
		*prologue = (struct prologue){ depth.start, depth.start + 3, true };
	else if (size && match_stack_operand(code + 1 + size, 0x8d, depth.value - 8))
		*prologue = (struct prologue){ depth.start + size, depth.start + 2 * size };
	return true;
}

/* Without a push, the frame pointer is restored one instruction before the frame is dropped. */
static bool drops_frame_next(const struct go_site *site)
{
	uint32_t left = site->depth.end - site->offset;
	uint8_t code[3];
	return (left == 4 || left == 7) &&
	       (!go_site_read(site, site->offset, sizeof code, code) ||
		(code[0] == 0x48 && code[1] == (left == 4 ? 0x83 : 0x81) &&
		 (code[2] == 0xc4 || code[2] == 0xec)));
}

static bool returns_from(struct rule_draft *draft, uint8_t base, int32_t frame_size)
{
	draft->rule.cfa = (struct unwind_value){ .base = base, .offset = frame_size + 8 };
	draft->rule.return_register = PC;
	go_save(draft, PC, BASE_CFA, true, -8);
	return true;
}

/* Both threads come back from the system call. The new one is given 0, and has no caller. */
static bool clone_rule(const struct go_site *site, struct rule_draft *draft)
{
	static const struct unwind_op return_address[] = {
		{ OP_REGISTER, AX },  { OP_CONSTANT },	   { OP_PICK, 1 }, { OP_EQUAL },
		{ OP_JUMP_IF, 0, 7 }, { OP_REGISTER, SP }, { OP_LOAD },
	};
	uint8_t code[CLONE_CODE_LIMIT];
	size_t size = MIN(sizeof code, site->function.size);
	const uint8_t *call =
		go_site_read(site, 0, size, code) ? memmem(code, size, "\x0f\x05", 2) : NULL;
	if (!call || site->depth.value || site->offset > (size_t)(call - code) + 2)
		return false;
	returns_from(draft, SP, 0);
	if (site->offset > (size_t)(call - code)) {
		memcpy(draft->ops, return_address, sizeof return_address);
		draft->op_count = COUNT_OF(return_address);
		draft->saved[0] = (struct unwind_value){ .target = PC,
							 .base = BASE_EXPRESSION,
							 .op_count = COUNT_OF(return_address) };
	}
	return true;
}

/* The child shares the stack, so the return address waits in a register. */
static bool vfork_rule(const struct go_site *site, struct rule_draft *draft)
{
	uint8_t code[2];
	draft->rule.cfa.base = SP;
	draft->rule.return_register = PC;
	go_save(draft, PC, R12, false, 0);
	return site->depth.value == -8 && go_site_read(site, site->depth.start - 2, 2, code) &&
	       !memcmp(code, "\x41\x5c", 2); /* pop %r12 */
}

bool go_x86_64_rule(const struct go_site *site, struct rule_draft *draft)
{
	struct go_frame *frame = &draft->rule.go;
	struct prologue prologue;
	int32_t depth = site->depth.value;
	if (depth < 0)
		return vfork_rule(site, draft);
	if (!read_prologue(site, &prologue))
		return false;
	if (depth && site->offset >= prologue.saved_from)
		go_save(draft, BP, BASE_CFA, true, -16);
	frame->has_record = depth && site->offset >= prologue.set_from &&
			    (prologue.pushes || !drops_frame_next(site));

	bool has_frame = prologue.set_from != UINT32_MAX;
	if (!(site->function.flags & GO_WRITES_SP) || (has_frame && !frame->has_record))
		return returns_from(draft, SP, depth);
	if (go_site_is_in(site, "runtime.clone"))
		return clone_rule(site, draft);
	if (!has_frame && go_site_is_in(site, GO_SWITCH_TO_CLOSURE))
		frame->stack_switch = SWITCH_TO_CLOSURE;
	else if (go_site_is_in(site, GO_SWITCH_TO_C) || go_site_is_in(site, GO_SWITCH_TO_CLOSURE))
		frame->stack_switch = SWITCH_TO_VERIFY;
	else if (has_frame && go_site_keeps_frame_across_switch(site))
		frame->stack_switch = SWITCH_WITH_RECORD;
	if (!has_frame)
		go_save(draft, BP, BASE_CFA, true, -16);
	return frame->stack_switch && returns_from(draft, BP, 8);
}

/* Go keeps no frame pointer here. */
bool go_x86_32_rule(const struct go_site *site, struct rule_draft *draft)
{
	draft->rule.cfa = (struct unwind_value){ .base = SP_32, .offset = site->depth.value + 4 };
	draft->rule.return_register = PC_32;
	go_save(draft, PC_32, BASE_CFA, true, -4);
	return site->depth.value >= 0 && !(site->function.flags & GO_WRITES_SP);
}
