/* The instructions are those of DWARF 5, section 6.4.2. */
#include "symbols/cfi/cfi_program.h"

#include <stdlib.h>

/* DW_CFA_*. The last three hold an operand in their low six bits. */
enum instruction {
	CFA_NOP,
	CFA_SET_LOC,
	CFA_ADVANCE_LOC1,
	CFA_ADVANCE_LOC2,
	CFA_ADVANCE_LOC4,
	CFA_OFFSET_EXTENDED,
	CFA_RESTORE_EXTENDED,
	CFA_UNDEFINED,
	CFA_SAME_VALUE,
	CFA_REGISTER,
	CFA_REMEMBER_STATE,
	CFA_RESTORE_STATE,
	CFA_DEF_CFA,
	CFA_DEF_CFA_REGISTER,
	CFA_DEF_CFA_OFFSET,
	CFA_DEF_CFA_EXPRESSION,
	CFA_EXPRESSION,
	CFA_OFFSET_EXTENDED_SF,
	CFA_DEF_CFA_SF,
	CFA_DEF_CFA_OFFSET_SF,
	CFA_VAL_OFFSET,
	CFA_VAL_OFFSET_SF,
	CFA_VAL_EXPRESSION,
	CFA_AARCH64_NEGATE_RA_STATE_WITH_PC = 0x2c,
	CFA_AARCH64_NEGATE_RA_STATE,
	CFA_GNU_ARGS_SIZE,
	CFA_GNU_NEGATIVE_OFFSET_EXTENDED,
	CFA_ADVANCE_LOC = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
};

enum {
	OPERAND_BITS = 0x3f,
	REMEMBERED_LIMIT = 1024,
	CHECKPOINT_SPACING = 256, /* bytes of instructions for each row that a checkpoint holds */
};

/* The state between two instructions. It serves for any address from `location` on. */
struct checkpoint {
	uint64_t location;
	size_t position, remembered_count;
	const struct cfi_row *rows; /* the current one, and then those remembered */
};

struct cfi_checkpoints {
	ARRAY(struct checkpoint);
};

struct run {
	struct cfi_runner *runner;
	const struct cie *cie;
	struct cursor c;       /* over the instructions; a bad one makes it fail */
	uint64_t code_address; /* of the cursor's first byte */
	uint64_t location;
	struct cfi_row *row;
	const struct cfi_row *initial; /* what the CIE's instructions gave */
	bool is_out_of_memory;
};

void cfi_runner_free(struct cfi_runner *runner)
{
	for (size_t i = 0; i < runner->checkpoints.count; i++)
		free(runner->checkpoints.items[i].items);
	free(runner->checkpoints.items);
	free(runner->remembered.items);
	arena_free(&runner->arena);
}

static void reject(struct run *run)
{
	cursor_fail(&run->c, "instruction", "is not valid");
}

static void fail_for_memory(struct run *run)
{
	run->is_out_of_memory = true;
	reject(run);
}

static void advance(struct run *run, uint64_t steps)
{
	uint64_t distance;
	if (__builtin_mul_overflow(steps, run->cie->code_alignment, &distance))
		distance = UINT64_MAX;
	run->location = add_saturating(run->location, distance);
}

static void set_location(struct run *run)
{
	uint64_t location = cfi_read_pointer(&run->c, run->cie, run->code_address);
	if (location < run->location)
		reject(run);
	run->location = location;
}

static void set_register(struct run *run, uint64_t number, struct cfi_cell cell)
{
	if (number < UNWIND_REGISTERS)
		run->row->registers[number] = cell;
}

static void restore_register(struct run *run, uint64_t number)
{
	if (number < UNWIND_REGISTERS)
		run->row->registers[number] = run->initial->registers[number];
}

static struct cfi_cell offset_cell(const struct run *run, uint64_t steps, bool in_memory)
{
	return (struct cfi_cell){ .kind = CELL_OFFSET,
				  .in_memory = in_memory,
				  .value = steps * run->cie->data_alignment };
}

static struct cfi_cell expression_cell(struct run *run, bool in_memory)
{
	struct bytes bytes = cursor_bytes(&run->c, cfi_read_unsigned(&run->c), "expression");
	return (struct cfi_cell){ .kind = CELL_EXPRESSION,
				  .in_memory = in_memory,
				  .size = (uint32_t)MIN(bytes.size, UINT32_MAX),
				  .expression = bytes.data };
}

/* For the instructions whose first operand is a register: reads the rest. */
static struct cfi_cell read_cell(struct run *run, uint8_t instruction)
{
	struct cursor *c = &run->c;
	switch (instruction) {
	case CFA_OFFSET_EXTENDED:
	case CFA_VAL_OFFSET:
		return offset_cell(run, cfi_read_unsigned(c), instruction != CFA_VAL_OFFSET);
	case CFA_OFFSET_EXTENDED_SF:
	case CFA_VAL_OFFSET_SF:
		return offset_cell(run, cfi_read_signed(c), instruction != CFA_VAL_OFFSET_SF);
	case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
		return offset_cell(run, -cfi_read_unsigned(c), true);
	case CFA_EXPRESSION:
	case CFA_VAL_EXPRESSION:
		return expression_cell(run, instruction == CFA_EXPRESSION);
	case CFA_REGISTER:
		return (struct cfi_cell){ .kind = CELL_REGISTER, .value = cfi_read_unsigned(c) };
	case CFA_UNDEFINED:
		return (struct cfi_cell){ .kind = CELL_UNDEFINED };
	case CFA_SAME_VALUE:
		return (struct cfi_cell){ .kind = CELL_SAME };
	default:
		reject(run);
		return (struct cfi_cell){ 0 };
	}
}

/* For the instructions that set the CFA's register, its offset, or both. */
static void define_cfa(struct run *run, uint8_t instruction)
{
	struct cfi_cell *cfa = &run->row->cfa;
	bool sets_both = instruction == CFA_DEF_CFA || instruction == CFA_DEF_CFA_SF;
	if (!sets_both && cfa->kind != CELL_OFFSET)
		reject(run);
	cfa->kind = CELL_OFFSET;
	if (sets_both || instruction == CFA_DEF_CFA_REGISTER) {
		uint64_t number = cfi_read_unsigned(&run->c);
		cfa->base = (uint8_t)MIN(number, UNWIND_REGISTERS);
	}
	if (instruction == CFA_DEF_CFA || instruction == CFA_DEF_CFA_OFFSET)
		cfa->value = cfi_read_unsigned(&run->c);
	else if (instruction != CFA_DEF_CFA_REGISTER)
		cfa->value = cfi_read_signed(&run->c) * run->cie->data_alignment;
}

static void remember_state(struct run *run)
{
	if (run->runner->remembered.count == REMEMBERED_LIMIT)
		reject(run);
	else if (!ARRAY_PUSH(&run->runner->remembered, *run->row))
		fail_for_memory(run);
}

static void restore_state(struct run *run)
{
	struct cfi_runner *runner = run->runner;
	if (runner->remembered.count)
		*run->row = runner->remembered.items[--runner->remembered.count];
	else
		reject(run);
}

static void execute(struct run *run)
{
	struct cursor *c = &run->c;
	uint8_t byte = cursor_u8(c, "instruction"), operand = byte & OPERAND_BITS;
	switch (byte > OPERAND_BITS ? byte - operand : byte) {
	case CFA_ADVANCE_LOC:
		advance(run, operand);
		break;
	case CFA_ADVANCE_LOC1:
		advance(run, cursor_u8(c, "delta"));
		break;
	case CFA_ADVANCE_LOC2:
		advance(run, cursor_u16(c, "delta"));
		break;
	case CFA_ADVANCE_LOC4:
		advance(run, cursor_u32(c, "delta"));
		break;
	case CFA_SET_LOC:
		set_location(run);
		break;
	case CFA_OFFSET:
		set_register(run, operand, offset_cell(run, cfi_read_unsigned(c), true));
		break;
	case CFA_RESTORE:
	case CFA_RESTORE_EXTENDED:
		restore_register(run,
				 byte == CFA_RESTORE_EXTENDED ? cfi_read_unsigned(c) : operand);
		break;
	case CFA_REMEMBER_STATE:
		remember_state(run);
		break;
	case CFA_RESTORE_STATE:
		restore_state(run);
		break;
	case CFA_DEF_CFA:
	case CFA_DEF_CFA_SF:
	case CFA_DEF_CFA_REGISTER:
	case CFA_DEF_CFA_OFFSET:
	case CFA_DEF_CFA_OFFSET_SF:
		define_cfa(run, byte);
		break;
	case CFA_DEF_CFA_EXPRESSION:
		run->row->cfa = expression_cell(run, false);
		break;
	case CFA_GNU_ARGS_SIZE:
		cfi_read_unsigned(c);
		break;
	case CFA_NOP:
	case CFA_AARCH64_NEGATE_RA_STATE: /* the unwinder strips signatures in any case */
	case CFA_AARCH64_NEGATE_RA_STATE_WITH_PC:
		break;
	default: {
		uint64_t number = cfi_read_unsigned(c);
		set_register(run, number, read_cell(run, byte));
	}
	}
}

static void begin(struct run *run, struct cfi_code code)
{
	run->c = cursor_over(code.bytes.data, code.bytes.size, run->cie->big_endian);
	run->code_address = code.address;
}

static void save_checkpoint(struct run *run, struct cfi_checkpoints *checkpoints)
{
	struct cfi_runner *runner = run->runner;
	size_t count = runner->remembered.count;
	struct cfi_row *rows = arena_alloc(&runner->arena, (1 + count) * sizeof *rows);
	if (!rows || !ARRAY_PUSH(checkpoints, (struct checkpoint){ run->location, run->c.position,
								   count, rows })) {
		fail_for_memory(run);
		return;
	}
	rows[0] = *run->row;
	for (size_t i = 0; i < count; i++)
		rows[1 + i] = runner->remembered.items[i];
}

/* Goes on from the last checkpoint that is not past `address`, if there is one. */
static void resume(struct run *run, const struct cfi_checkpoints *checkpoints, uint64_t address)
{
	size_t low = 0, high = checkpoints->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (checkpoints->items[middle].location <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return;
	const struct checkpoint *from = &checkpoints->items[low - 1];
	run->location = from->location;
	run->c.position = from->position;
	*run->row = from->rows[0];
	/* The stack was this deep before, so it has the room. */
	run->runner->remembered.count = from->remembered_count;
	for (size_t i = 0; i < from->remembered_count; i++)
		run->runner->remembered.items[i] = from->rows[1 + i];
}

static bool needs_checkpoint(const struct run *run, const struct cfi_checkpoints *checkpoints)
{
	size_t last = checkpoints->count ? checkpoints->items[checkpoints->count - 1].position : 0;
	return cursor_ok(&run->c) &&
	       run->c.position >= last + (1 + run->runner->remembered.count) * CHECKPOINT_SPACING;
}

/* NULL for a short FDE, and when memory runs out. */
static struct cfi_checkpoints *checkpoints_of(struct run *run, struct fde *fde)
{
	struct cfi_runner *runner = run->runner;
	if (fde->instructions.bytes.size < 2 * CHECKPOINT_SPACING)
		return NULL;
	if (!fde->checkpoints) {
		if (!ARRAY_PUSH(&runner->checkpoints, (struct cfi_checkpoints){ 0 })) {
			fail_for_memory(run);
			return NULL;
		}
		fde->checkpoints = (uint32_t)runner->checkpoints.count;
	}
	return &runner->checkpoints.items[fde->checkpoints - 1];
}

static void run_fde(struct run *run, struct fde *fde, uint64_t address)
{
	begin(run, fde->instructions);
	run->location = fde->start;
	run->runner->remembered.count = 0;
	struct cfi_checkpoints *checkpoints = checkpoints_of(run, fde);
	if (checkpoints)
		resume(run, checkpoints, address);
	while (cursor_left(&run->c) && run->location <= address) {
		execute(run);
		if (checkpoints && needs_checkpoint(run, checkpoints))
			save_checkpoint(run, checkpoints);
	}
}

bool cfi_run(struct cfi_runner *runner, struct fde *fde, uint64_t address, struct cfi_row *row,
	     bool *is_valid)
{
	struct cfi_row initial = { 0 };
	struct run run = { .runner = runner, .cie = &fde->cie, .row = row, .initial = &initial };
	*row = initial;
	runner->remembered.count = 0;
	begin(&run, fde->cie.instructions);
	while (cursor_left(&run.c))
		execute(&run);
	initial = *row;
	if (cursor_ok(&run.c))
		run_fde(&run, fde, address);
	*is_valid = cursor_ok(&run.c);
	return !run.is_out_of_memory;
}
