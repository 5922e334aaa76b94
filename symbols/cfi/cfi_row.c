#include "symbols/cfi/cfi_row.h"

/* DW_OP_*, from DWARF 5, section 7.7.1: those that can compute a value in CFI. */
enum dwarf_operation {
	DWARF_DEREF = 0x06,
	DWARF_CONST1U = 0x08,
	DWARF_CONST1S,
	DWARF_CONST2U,
	DWARF_CONST2S,
	DWARF_CONST4U,
	DWARF_CONST4S,
	DWARF_CONST8U,
	DWARF_CONST8S,
	DWARF_CONSTU,
	DWARF_CONSTS,
	DWARF_DUP,
	DWARF_DROP,
	DWARF_OVER,
	DWARF_PICK,
	DWARF_SWAP,
	DWARF_ROT,
	DWARF_ABS = 0x19,
	DWARF_AND,
	DWARF_DIV,
	DWARF_MINUS,
	DWARF_MOD,
	DWARF_MUL,
	DWARF_NEG,
	DWARF_NOT,
	DWARF_OR,
	DWARF_PLUS,
	DWARF_PLUS_UCONST,
	DWARF_SHL,
	DWARF_SHR,
	DWARF_SHRA,
	DWARF_XOR,
	DWARF_BRA,
	DWARF_EQ,
	DWARF_GE,
	DWARF_GT,
	DWARF_LE,
	DWARF_LT,
	DWARF_NE,
	DWARF_SKIP,
	DWARF_LIT0,
	DWARF_LIT31 = 0x4f,
	DWARF_BREG0 = 0x70,
	DWARF_BREG31 = 0x8f,
	DWARF_BREGX = 0x92,
	DWARF_DEREF_SIZE = 0x94,
	DWARF_NOP = 0x96,
	DWARF_CALL_FRAME_CFA = 0x9c,
};

/* The operations that have no operand to translate. */
static const struct {
	uint8_t dwarf, code, index;
} plain_ops[] = {
	{ DWARF_CALL_FRAME_CFA, OP_CFA },
	{ DWARF_DUP, OP_PICK, 0 },
	{ DWARF_OVER, OP_PICK, 1 },
	{ DWARF_DROP, OP_DROP },
	{ DWARF_DEREF, OP_LOAD, 0 },
	{ DWARF_ABS, OP_ABSOLUTE },
	{ DWARF_NEG, OP_NEGATE },
	{ DWARF_NOT, OP_NOT },
	{ DWARF_SWAP, OP_SWAP },
	{ DWARF_ROT, OP_ROTATE },
	{ DWARF_PLUS, OP_ADD },
	{ DWARF_MINUS, OP_SUBTRACT },
	{ DWARF_MUL, OP_MULTIPLY },
	{ DWARF_DIV, OP_DIVIDE },
	{ DWARF_MOD, OP_MODULO },
	{ DWARF_AND, OP_AND },
	{ DWARF_OR, OP_OR },
	{ DWARF_XOR, OP_XOR },
	{ DWARF_SHL, OP_SHIFT_LEFT },
	{ DWARF_SHR, OP_SHIFT_RIGHT },
	{ DWARF_SHRA, OP_SHIFT_SIGNED },
	{ DWARF_EQ, OP_EQUAL },
	{ DWARF_NE, OP_NOT_EQUAL },
	{ DWARF_LT, OP_LESS },
	{ DWARF_LE, OP_LESS_EQUAL },
	{ DWARF_GT, OP_GREATER },
	{ DWARF_GE, OP_GREATER_EQUAL },
};

static bool name_register(uint64_t number, uint64_t offset, struct unwind_op *op)
{
	*op = (struct unwind_op){ OP_REGISTER, (uint8_t)number, offset };
	return number < UNWIND_REGISTERS;
}

static uint64_t read_constant(struct cursor *c, uint8_t operation)
{
	switch (operation) {
	case DWARF_CONST1U:
		return cursor_u8(c, "constant");
	case DWARF_CONST1S:
		return (uint64_t)(int8_t)cursor_u8(c, "constant");
	case DWARF_CONST2U:
		return cursor_u16(c, "constant");
	case DWARF_CONST2S:
		return (uint64_t)(int16_t)cursor_u16(c, "constant");
	case DWARF_CONST4U:
		return cursor_u32(c, "constant");
	case DWARF_CONST4S:
		return (uint64_t)(int32_t)cursor_u32(c, "constant");
	case DWARF_CONSTU:
		return cfi_read_unsigned(c);
	case DWARF_CONSTS:
		return cfi_read_signed(c);
	default:
		return cursor_u64(c, "constant");
	}
}

/* Reads one operation. The target of a jump is left as a position in the bytes. */
static bool translate(struct cursor *c, struct unwind_op *op)
{
	uint8_t operation = cursor_u8(c, "operation");
	*op = (struct unwind_op){ OP_CONSTANT };
	if (operation >= DWARF_LIT0 && operation <= DWARF_LIT31) {
		op->value = operation - DWARF_LIT0;
		return true;
	}
	if (operation >= DWARF_CONST1U && operation <= DWARF_CONSTS) {
		op->value = read_constant(c, operation);
		return true;
	}
	if (operation >= DWARF_BREG0 && operation <= DWARF_BREG31)
		return name_register(operation - DWARF_BREG0, cfi_read_signed(c), op);
	switch (operation) {
	case DWARF_BREGX: {
		uint64_t number = cfi_read_unsigned(c);
		return name_register(number, cfi_read_signed(c), op);
	}
	case DWARF_PLUS_UCONST:
		*op = (struct unwind_op){ OP_ADD_CONSTANT, 0, cfi_read_unsigned(c) };
		return true;
	case DWARF_PICK:
		*op = (struct unwind_op){ OP_PICK, cursor_u8(c, "index") };
		return true;
	case DWARF_DEREF_SIZE:
		*op = (struct unwind_op){ OP_LOAD, cursor_u8(c, "size") };
		return op->index != 0;
	case DWARF_NOP:
		*op = (struct unwind_op){ OP_JUMP, 0, c->position };
		return true;
	case DWARF_BRA:
	case DWARF_SKIP:
		op->code = operation == DWARF_BRA ? OP_JUMP_IF : OP_JUMP;
		op->value = read_constant(c, DWARF_CONST2S);
		op->value += c->position;
		return true;
	default:
		break;
	}
	for (size_t i = 0; i < COUNT_OF(plain_ops); i++)
		if (plain_ops[i].dwarf == operation) {
			*op = (struct unwind_op){ plain_ops[i].code, plain_ops[i].index };
			return true;
		}
	return false;
}

/* Turns the target of a jump into the number of an operation. `positions` has `count + 1` items. */
static bool resolve_jump(struct unwind_op *op, const size_t *positions, size_t first, size_t count)
{
	for (size_t i = first; i <= count; i++)
		if (positions[i] == op->value) {
			op->value = i;
			return true;
		}
	return false;
}

/* Gives the number of operations written; 0 if they can't be translated or don't fit. */
static size_t translate_all(struct cursor c, bool pushes_cfa, struct unwind_op *ops, size_t room)
{
	size_t positions[RULE_OP_LIMIT + 1], count = 0;
	if (pushes_cfa && room)
		ops[count++] = (struct unwind_op){ OP_CFA };
	size_t first = count;
	for (; cursor_left(&c); count++) {
		positions[count] = c.position;
		if (count == room || !translate(&c, &ops[count]) || !cursor_ok(&c))
			return 0;
	}
	positions[count] = c.position;
	for (size_t i = first; i < count; i++)
		if ((ops[i].code == OP_JUMP || ops[i].code == OP_JUMP_IF) &&
		    !resolve_jump(&ops[i], positions, first, count))
			return 0;
	return count;
}

/* Recognises "base plus offset", perhaps after the CFA that DWARF pushes first. */
static bool simplify(const struct unwind_op *ops, size_t count, struct unwind_value *value)
{
	const struct unwind_op *last = &ops[count - 1];
	if (count > 2 || (count == 2 && ops[0].code != OP_CFA) ||
	    (int64_t)last->value != (int32_t)last->value)
		return false;
	if (last->code == OP_REGISTER)
		value->base = last->index;
	else if (last->code == OP_CFA || (last->code == OP_ADD_CONSTANT && count == 2))
		value->base = BASE_CFA;
	else
		return false;
	value->offset = (int32_t)last->value;
	return true;
}

/* DWARF starts a register's expression with the CFA on the stack, and the CFA's with nothing. */
static void convert_expression(const struct cfi_cell *cell, const struct cie *cie, bool is_cfa,
			       struct rule_draft *draft, struct unwind_value *value)
{
	struct unwind_op *ops = draft->ops + draft->op_count;
	size_t count = translate_all(cursor_over(cell->expression, cell->size, cie->big_endian),
				     !is_cfa, ops, RULE_OP_LIMIT - draft->op_count);
	if (!count || simplify(ops, count, value))
		return;
	value->base = BASE_EXPRESSION;
	value->offset = (int32_t)draft->op_count;
	value->op_count = (uint8_t)count;
	draft->op_count += count;
}

/* What can't be translated is lost, which matters only if the walk needs it. */
static struct unwind_value convert_cell(const struct cfi_cell *cell, const struct cie *cie,
					bool is_cfa, struct rule_draft *draft)
{
	struct unwind_value value = { .base = BASE_LOST, .in_memory = cell->in_memory };
	if (cell->kind == CELL_EXPRESSION) {
		convert_expression(cell, cie, is_cfa, draft, &value);
	} else if (cell->kind == CELL_REGISTER && cell->value < UNWIND_REGISTERS) {
		value.base = (uint8_t)cell->value;
	} else if (cell->kind == CELL_OFFSET && (int64_t)cell->value == (int32_t)cell->value &&
		   cell->base < UNWIND_REGISTERS) {
		value.base = is_cfa ? cell->base : BASE_CFA;
		value.offset = (int32_t)cell->value;
	}
	return value;
}

static uint8_t registers_of(unsigned machine)
{
	switch (machine) {
	case EM_386:
		return 9;
	case EM_X86_64:
		return 17;
	case EM_S390:
		return 16;
	default:
		return UNWIND_REGISTERS;
	}
}

bool cfi_row_convert(const struct cfi_row *row, const struct cie *cie, unsigned machine,
		     struct rule_draft *draft)
{
	struct unwind_rule *rule = &draft->rule;
	if (cie->return_register >= registers_of(machine))
		return false;
	rule->return_register = (uint8_t)cie->return_register;
	rule->signal_frame = cie->is_signal_frame;
	rule->outermost = row->registers[rule->return_register].kind == CELL_UNDEFINED;
	for (uint8_t number = 0; number < registers_of(machine); number++) {
		const struct cfi_cell *cell = &row->registers[number];
		if (cell->kind == CELL_SAME || cell->kind == CELL_UNDEFINED)
			continue;
		struct unwind_value *value = &draft->saved[rule->saved_count++];
		*value = convert_cell(cell, cie, false, draft);
		value->target = number;
	}
	rule->cfa = convert_cell(&row->cfa, cie, true, draft);
	return rule->outermost || rule->cfa.base != BASE_LOST;
}
