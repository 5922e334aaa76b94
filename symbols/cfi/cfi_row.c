#include "symbols/cfi/cfi_row.h"

#if HAVE_LIBDW
#include <dwarf.h>

/* The operations that have no operand to translate. */
static const struct {
	uint8_t dwarf, code, index;
} plain_ops[] = {
	{ DW_OP_call_frame_cfa, OP_CFA },
	{ DW_OP_dup, OP_PICK, 0 },
	{ DW_OP_over, OP_PICK, 1 },
	{ DW_OP_drop, OP_DROP },
	{ DW_OP_deref, OP_LOAD, 0 },
	{ DW_OP_abs, OP_ABSOLUTE },
	{ DW_OP_neg, OP_NEGATE },
	{ DW_OP_not, OP_NOT },
	{ DW_OP_swap, OP_SWAP },
	{ DW_OP_rot, OP_ROTATE },
	{ DW_OP_plus, OP_ADD },
	{ DW_OP_minus, OP_SUBTRACT },
	{ DW_OP_mul, OP_MULTIPLY },
	{ DW_OP_div, OP_DIVIDE },
	{ DW_OP_mod, OP_MODULO },
	{ DW_OP_and, OP_AND },
	{ DW_OP_or, OP_OR },
	{ DW_OP_xor, OP_XOR },
	{ DW_OP_shl, OP_SHIFT_LEFT },
	{ DW_OP_shr, OP_SHIFT_RIGHT },
	{ DW_OP_shra, OP_SHIFT_SIGNED },
	{ DW_OP_eq, OP_EQUAL },
	{ DW_OP_ne, OP_NOT_EQUAL },
	{ DW_OP_lt, OP_LESS },
	{ DW_OP_le, OP_LESS_EQUAL },
	{ DW_OP_gt, OP_GREATER },
	{ DW_OP_ge, OP_GREATER_EQUAL },
};

static bool name_register(uint64_t number, uint64_t offset, struct unwind_op *op)
{
	*op = (struct unwind_op){ OP_REGISTER, (uint8_t)number, offset };
	return number < UNWIND_REGISTERS;
}

/* DWARF jumps by bytes, from the end of the three-byte operation. */
static bool translate_jump(const Dwarf_Op *ops, size_t count, size_t at, struct unwind_op *op)
{
	uint64_t target = ops[at].offset + 3 + (uint64_t)(int16_t)ops[at].number;
	*op = (struct unwind_op){ ops[at].atom == DW_OP_bra ? OP_JUMP_IF : OP_JUMP, 0, count };
	for (size_t i = 0; i < count; i++)
		if (ops[i].offset == target && ops[i].atom != DW_OP_call_frame_cfa) {
			op->value = i;
			return true;
		}
	return (int64_t)target > (int64_t)ops[count - 1].offset;
}

static bool translate(const Dwarf_Op *ops, size_t count, size_t at, struct unwind_op *op)
{
	uint8_t atom = ops[at].atom;
	uint64_t number = ops[at].number;
	*op = (struct unwind_op){ OP_CONSTANT, 0, number };
	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
		op->value = atom - DW_OP_lit0;
		return true;
	}
	if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		return true;
	if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
		return name_register(atom - DW_OP_breg0, number, op);
	switch (atom) {
	case DW_OP_bregx:
		return name_register(number, ops[at].number2, op);
	case DW_OP_plus_uconst:
		op->code = OP_ADD_CONSTANT;
		return true;
	case DW_OP_pick:
		*op = (struct unwind_op){ OP_PICK, (uint8_t)number };
		return true;
	case DW_OP_deref_size:
		*op = (struct unwind_op){ OP_LOAD, (uint8_t)number };
		return op->index != 0;
	case DW_OP_nop:
		*op = (struct unwind_op){ OP_JUMP, 0, at + 1 };
		return true;
	case DW_OP_bra:
	case DW_OP_skip:
		return translate_jump(ops, count, at, op);
	default:
		break;
	}
	for (size_t i = 0; i < COUNT_OF(plain_ops); i++)
		if (plain_ops[i].dwarf == atom) {
			*op = (struct unwind_op){ plain_ops[i].code, plain_ops[i].index };
			return true;
		}
	return false;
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

/* What can't be translated is lost, which matters only if the walk needs it. */
static void convert_value(const Dwarf_Op *ops, size_t count, struct rule_draft *draft,
			  struct unwind_value *value)
{
	value->base = BASE_LOST;
	if (count == 1 && ops[0].atom == DW_OP_regx) {
		if (ops[0].number < UNWIND_REGISTERS)
			value->base = (uint8_t)ops[0].number;
		value->in_memory = false;
		return;
	}
	if (count && ops[count - 1].atom == DW_OP_stack_value) {
		value->in_memory = false;
		count--;
	}
	if (!count || count > RULE_OP_LIMIT - draft->op_count)
		return;
	struct unwind_op *translated = draft->ops + draft->op_count;
	for (size_t i = 0; i < count; i++)
		if (!translate(ops, count, i, &translated[i]))
			return;
	if (simplify(translated, count, value))
		return;
	value->base = BASE_EXPRESSION;
	value->offset = (int32_t)draft->op_count;
	value->op_count = (uint8_t)count;
	draft->op_count += count;
}

/*
 * libdw calls every register undefined that neither the row nor its idea of the ABI mentions, rbx
 * on x86-64 among them. So that word counts only for the return address.
 */
static void convert_register(Dwarf_Frame *row, uint8_t number, struct rule_draft *draft)
{
	Dwarf_Op room[3], *ops = NULL;
	size_t count = 0;
	bool is_readable = dwarf_frame_register(row, number, room, &ops, &count) == 0;
	if (is_readable && !count) {
		draft->rule.outermost |= ops && number == draft->rule.return_register;
		return;
	}
	struct unwind_value *value = &draft->saved[draft->rule.saved_count++];
	*value = (struct unwind_value){ .target = number, .in_memory = true };
	convert_value(ops, is_readable ? count : 0, draft, value);
}

/* libdw spells out that the caller's stack pointer is the CFA, which goes without saying. */
static void drop_default(struct rule_draft *draft, uint8_t sp)
{
	uint8_t kept = 0;
	for (size_t i = 0; i < draft->rule.saved_count; i++) {
		struct unwind_value value = draft->saved[i];
		if (value.target != sp || value.base != BASE_CFA || value.in_memory || value.offset)
			draft->saved[kept++] = value;
	}
	draft->rule.saved_count = kept;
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

bool cfi_row_convert(Dwarf_Frame *row, unsigned machine, struct rule_draft *draft)
{
	struct unwind_rule *rule = &draft->rule;
	int return_register = dwarf_frame_info(row, NULL, NULL, &rule->signal_frame);
	if (return_register < 0 || return_register >= registers_of(machine))
		return false;
	rule->return_register = (uint8_t)return_register;
	for (uint8_t number = 0; number < registers_of(machine); number++)
		convert_register(row, number, draft);
	if (machine == EM_X86_64 || machine == EM_AARCH64)
		drop_default(draft, machine == EM_X86_64 ? 7 : 31);

	Dwarf_Op *ops = NULL;
	size_t count = 0;
	if (dwarf_frame_cfa(row, &ops, &count) != 0)
		count = 0;
	convert_value(ops, count, draft, &rule->cfa);
	return rule->outermost || rule->cfa.base != BASE_LOST;
}
#endif
