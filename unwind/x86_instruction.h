/* x86_instruction: splits an x86-64 instruction into its fields, without knowing what it does. */
#pragma once

#include "base/bytes.h"

enum {
	X86_LONGEST_INSTRUCTION = 15,
	X86_NO_BASE = 16,
	X86_RELATIVE_TO_PC,
};

/* Registers are numbered as in the encoding. */
enum {
	X86_RBX = 3,
	X86_RSP,
	X86_RBP,
	X86_R12 = 12,
};

struct x86_instruction {
	uint8_t size;
	uint16_t opcode; /* plus 0x100 after 0f, 0x200 after 0f 38 and 0x300 after 0f 3a */
	bool is_wide;	 /* REX.W */
	bool has_operands, is_in_memory, has_index;
	uint8_t reg; /* also the rest of some opcodes, and the register that others hold */
	uint8_t rm;  /* a register, or the base of an address */
	int32_t displacement;
	int64_t immediate;
};

/* False if `code` does not start with a whole instruction. */
bool x86_decode(struct bytes code, struct x86_instruction *instruction);

static inline bool x86_is_call(const struct x86_instruction *instruction)
{
	return instruction->opcode == 0xe8 ||
	       (instruction->opcode == 0xff && instruction->reg % 8 == 2);
}

static inline bool x86_sets_frame_pointer(const struct x86_instruction *instruction)
{
	return instruction->opcode == 0x89 && !instruction->is_in_memory &&
	       instruction->reg == X86_RSP && instruction->rm == X86_RBP;
}

/* Only a conditional one. */
static inline bool x86_is_branch(const struct x86_instruction *instruction)
{
	unsigned opcode = instruction->opcode;
	return opcode >> 4 == 0x7 || opcode >> 4 == 0x18 || (opcode >= 0xe0 && opcode <= 0xe3);
}

static inline bool x86_is_direct_jump(const struct x86_instruction *instruction)
{
	return instruction->opcode == 0xe9 || instruction->opcode == 0xeb;
}

static inline bool x86_is_computed_jump(const struct x86_instruction *instruction)
{
	return instruction->opcode == 0xff && instruction->reg % 8 == 4;
}

/* A jump through the GOT is a call in tail position. */
static inline bool x86_is_return(const struct x86_instruction *instruction)
{
	return instruction->opcode == 0xc3 || instruction->opcode == 0xc2 ||
	       (x86_is_computed_jump(instruction) && instruction->rm == X86_RELATIVE_TO_PC);
}

/* Other returns, computed jumps, traps and halts. */
static inline bool x86_is_dead_end(const struct x86_instruction *instruction)
{
	unsigned opcode = instruction->opcode, kind = instruction->reg % 8;
	return (opcode >= 0xca && opcode <= 0xcf) || opcode == 0xf4 || opcode == 0x10b ||
	       opcode == 0x1b9 || (opcode == 0xff && kind >= 3 && kind <= 5);
}
