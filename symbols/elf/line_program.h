/* line_program: runs a unit's program in .debug_line, versions 2 to 5, row by row. */
#pragma once

#include "base/cursor.h"

struct line_row {
	uint64_t address;
	uint32_t file, line;
	bool ends_sequence;
};

/* Borrows the section. A copy goes on from the same place. */
struct line_program {
	struct cursor code;
	struct bytes operand_counts;
	uint8_t instruction_size, line_range, first_special;
	int8_t line_base;
	struct line_row state;
};

/* The program at `offset` in the section. It has no rows if its header can't be read. */
struct line_program line_program_at(struct cursor section, uint64_t offset);

/* Goes to where `code.position` was at the start of a sequence. */
void line_program_seek(struct line_program *program, size_t position);

/* False at the end, or at damage. */
bool line_program_next(struct line_program *program, struct line_row *row);
