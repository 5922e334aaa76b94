/* x86_instruction: splits an x86-64 instruction into its fields, without knowing what it does. */
#pragma once

#include "base/bytes.h"

enum {
	X86_LONGEST_INSTRUCTION = 15,
	X86_NO_BASE = 16,
	X86_RELATIVE_TO_PC,
};

/* Registers are numbered as in the encoding, where 4 is rsp and 5 is rbp. */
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
