#include "unwind/expression.h"

#include <criterion/criterion.h>

#define NUMBER(value)                             \
	{                                         \
		OP_CONSTANT, 0, (uint64_t)(value) \
	}
#define OPS(...) \
	(const struct unwind_op[]){ __VA_ARGS__ }, COUNT_OF(((struct unwind_op[]){ __VA_ARGS__ }))

static const uint8_t memory[] = { 1, 2, 3, 4, 5, 6, 7, 8, 9 };

static enum outcome run(const struct unwind_op *ops, size_t count, uint8_t word_size,
			bool big_endian, uint64_t *result)
{
	struct stack_copy stack = { 0x1000, { memory, sizeof memory }, word_size, big_endian };
	struct registers registers = { 0 };
	registers_set(&registers, 7, 0x1000);
	return expression_run(ops, count, &registers, &stack, result);
}

Test(expression, computes_as_dwarf_says)
{
	static const struct {
		uint8_t code;
		int64_t a, b, result;
	} rows[] = {
		{ OP_ADD, 7, -2, 5 },
		{ OP_SUBTRACT, 7, 2, 5 },
		{ OP_MULTIPLY, 7, -2, -14 },
		{ OP_DIVIDE, -7, 2, -3 },
		{ OP_DIVIDE, INT64_MIN, -1, INT64_MIN },
		{ OP_MODULO, 7, 4, 3 },
		{ OP_AND, 6, 3, 2 },
		{ OP_OR, 6, 3, 7 },
		{ OP_XOR, 6, 3, 5 },
		{ OP_SHIFT_LEFT, 1, 3, 8 },
		{ OP_SHIFT_LEFT, 1, 64, 0 },
		{ OP_SHIFT_RIGHT, -1, 63, 1 },
		{ OP_SHIFT_SIGNED, -8, 200, -1 },
		{ OP_EQUAL, 1, 1, 1 },
		{ OP_NOT_EQUAL, 1, 1, 0 },
		{ OP_LESS, -1, 0, 1 },
		{ OP_LESS_EQUAL, 0, 0, 1 },
		{ OP_GREATER, -1, 0, 0 },
		{ OP_GREATER_EQUAL, 0, -1, 1 },
		{ OP_SWAP, 1, 2, 1 },
		{ OP_DROP, 1, 2, 1 },
		{ OP_PICK, 1, 2, 2 },
		{ OP_ABSOLUTE, 0, -2, 2 },
		{ OP_NEGATE, 0, 2, -2 },
		{ OP_NOT, 0, 0, -1 },
	};
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		uint64_t result = 0;
		const struct unwind_op ops[] = { NUMBER(rows[i].a),
						 NUMBER(rows[i].b),
						 { rows[i].code } };
		cr_expect_eq(run(ops, COUNT_OF(ops), 8, false, &result), OUTCOME_KNOWN, "row %zu",
			     i);
		cr_expect_eq((int64_t)result, rows[i].result, "row %zu", i);
	}
}

Test(expression, rotation_moves_the_top_to_third_place)
{
	uint64_t result = 0;
	run(OPS(NUMBER(1), NUMBER(2), NUMBER(3), { OP_ROTATE }, { OP_PICK, 2 }), 8, false, &result);
	cr_expect_eq(result, 3);
	run(OPS(NUMBER(1), NUMBER(2), NUMBER(3), { OP_ROTATE }), 8, false, &result);
	cr_expect_eq(result, 2);
}

Test(expression, memory_has_the_recorded_byte_order_and_word_size)
{
	uint64_t result = 0;
	run(OPS({ OP_REGISTER, 7, 1 }, { OP_LOAD }), 8, false, &result);
	cr_expect_eq(result, 0x0908070605040302);
	run(OPS({ OP_REGISTER, 7, 1 }, { OP_LOAD }), 4, true, &result);
	cr_expect_eq(result, 0x02030405);
	run(OPS({ OP_REGISTER, 7, 7 }, { OP_LOAD, 2 }), 8, false, &result);
	cr_expect_eq(result, 0x0908);
	run(OPS(NUMBER(0), NUMBER(1), { OP_SUBTRACT }), 4, false, &result);
	cr_expect_eq(result, UINT32_MAX);
}

Test(expression, reads_only_the_copy)
{
	uint64_t result;
	cr_expect_eq(run(OPS({ OP_REGISTER, 7, 2 }, { OP_LOAD }), 8, false, &result),
		     OUTCOME_OUTSIDE_COPY);
	cr_expect_eq(run(OPS(NUMBER(0xfff), { OP_LOAD, 1 }), 8, false, &result),
		     OUTCOME_OUTSIDE_COPY);
}

Test(expression, nonsense_has_no_value)
{
	const struct {
		const struct unwind_op *ops;
		size_t count;
	} rows[] = {
		{ OPS({ OP_ADD }) },
		{ OPS({ OP_CFA }) },
		{ OPS({ OP_REGISTER, 3 }) },
		{ OPS(NUMBER(1), { OP_PICK, 1 }) },
		{ OPS(NUMBER(1), { OP_DROP }) },
		{ OPS(NUMBER(1), NUMBER(0), { OP_DIVIDE }) },
		{ OPS(NUMBER(1), NUMBER(0), { OP_MODULO }) },
		{ OPS(NUMBER(0x1000), { OP_LOAD, 9 }) },
		{ OPS({ OP_JUMP, 0, 0 }) },
		{ OPS(NUMBER(1), { OP_JUMP, 0, 0 }) },
	};
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		uint64_t result;
		cr_expect_eq(run(rows[i].ops, rows[i].count, 8, false, &result), OUTCOME_UNKNOWN,
			     "row %zu", i);
	}
}
