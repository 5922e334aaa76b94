#include "base/macros.h"

#if HAVE_LIBDW

#include "symbols/cfi/cfi_table.h"
#include "symbols/elf/line_program.h"

#include <dwarf.h>

static const struct line_row first_state = { .file = 1, .line = 1 };

struct line_program line_program_at(struct cursor section, uint64_t offset)
{
	cursor_bytes(&section, offset, "earlier programs");
	uint64_t length = cursor_u32(&section, "length");
	bool is_64_bit = length == UINT32_MAX;
	struct bytes whole = cursor_bytes(
		&section, is_64_bit ? cursor_u64(&section, "length") : length, "program");
	struct line_program program = {
		.code = cursor_over(whole.data, whole.size, section.big_endian),
		.state = first_state,
	};
	uint16_t version = cursor_u16(&program.code, "version");
	cursor_bytes(&program.code, version >= 5 ? 2 : 0, "sizes of addresses");
	struct bytes header = cursor_bytes(&program.code,
					   cursor_word(&program.code, is_64_bit ? 8 : 4), "header");

	struct cursor c = cursor_over(header.data, header.size, section.big_endian);
	program.instruction_size = cursor_u8(&c, "instruction size");
	cursor_bytes(&c, version >= 4 ? 2 : 1, "bundle size and statement flag");
	program.line_base = (int8_t)cursor_u8(&c, "line base");
	program.line_range = cursor_u8(&c, "line range");
	program.first_special = cursor_u8(&c, "first special opcode");
	program.operand_counts = cursor_bytes(&c, program.first_special - 1U, "operand counts");
	if (!cursor_ok(&c) || version < 2 || version > 5 || !program.line_range)
		cursor_fail(&program.code, "header", "is not valid");
	return program;
}

void line_program_seek(struct line_program *program, size_t position)
{
	program->code.position = MIN(position, program->code.size);
	program->state = first_state;
}

static void advance(struct line_program *program, uint64_t instructions)
{
	program->state.address += instructions * program->instruction_size;
}

static bool run_extended(struct line_program *program)
{
	struct cursor *code = &program->code;
	struct bytes whole = cursor_bytes(code, cfi_read_unsigned(code), "extended instruction");
	struct cursor c = cursor_over(whole.data, whole.size, code->big_endian);
	uint8_t opcode = cursor_u8(&c, "opcode");
	if (opcode == DW_LNE_set_address)
		program->state.address = cursor_word(&c, cursor_left(&c) == 4 ? 4 : 8);
	program->state.ends_sequence = opcode == DW_LNE_end_sequence;
	return program->state.ends_sequence;
}

/* Whether the instruction gives a row. */
static bool run_instruction(struct line_program *program)
{
	struct cursor *c = &program->code;
	struct line_row *state = &program->state;
	uint8_t opcode = cursor_u8(c, "opcode");
	if (opcode >= program->first_special) {
		int steps = opcode - program->first_special;
		advance(program, (uint64_t)(steps / program->line_range));
		state->line += (uint32_t)(program->line_base + steps % program->line_range);
		return true;
	}
	switch (opcode) {
	case 0:
		return run_extended(program);
	case DW_LNS_copy:
		return true;
	case DW_LNS_advance_pc:
		advance(program, cfi_read_unsigned(c));
		break;
	case DW_LNS_advance_line:
		state->line += (uint32_t)cfi_read_signed(c);
		break;
	case DW_LNS_set_file:
		state->file = (uint32_t)cfi_read_unsigned(c);
		break;
	case DW_LNS_const_add_pc:
		advance(program, (uint64_t)((255 - program->first_special) / program->line_range));
		break;
	case DW_LNS_fixed_advance_pc:
		state->address += cursor_u16(c, "advance");
		break;
	default:
		for (int i = 0; i < program->operand_counts.data[opcode - 1]; i++)
			cfi_read_unsigned(c);
	}
	return false;
}

bool line_program_next(struct line_program *program, struct line_row *row)
{
	while (cursor_ok(&program->code) && cursor_left(&program->code)) {
		if (!run_instruction(program))
			continue;
		*row = program->state;
		if (row->ends_sequence)
			program->state = first_state;
		return true;
	}
	return false;
}

#endif
