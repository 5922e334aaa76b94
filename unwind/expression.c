#include "unwind/expression.h"

enum {
	DEPTH_LIMIT = 32,
	STEP_LIMIT = 512, /* expressions can loop */
};

struct evaluation {
	const struct registers *registers;
	const struct stack_copy *stack;
	uint64_t entries[DEPTH_LIMIT];
	size_t depth;
	size_t next; /* operation */
	enum outcome outcome;
};

static void push(struct evaluation *e, uint64_t value)
{
	if (e->depth == DEPTH_LIMIT)
		e->outcome = OUTCOME_UNKNOWN;
	else
		e->entries[e->depth++] = stack_wrap(e->stack, value);
}

static uint64_t pop(struct evaluation *e)
{
	if (e->depth)
		return e->entries[--e->depth];
	e->outcome = OUTCOME_UNKNOWN;
	return 0;
}

static int64_t as_signed(const struct evaluation *e, uint64_t value)
{
	return e->stack->word_size == 8 ? (int64_t)value : (int32_t)value;
}

static uint64_t read_register(struct evaluation *e, unsigned index)
{
	if (registers_have(e->registers, index))
		return e->registers->values[index];
	e->outcome = OUTCOME_UNKNOWN;
	return 0;
}

static uint64_t read_memory(struct evaluation *e, uint64_t address, size_t size)
{
	const struct stack_copy *stack = e->stack;
	if (e->outcome != OUTCOME_KNOWN || size > stack->word_size) {
		e->outcome = OUTCOME_UNKNOWN;
		return 0;
	}
	if (!stack_holds(stack, address, size)) {
		e->outcome = OUTCOME_OUTSIDE_COPY;
		return 0;
	}
	const uint8_t *at = stack->bytes.data + (address - stack->start);
	uint64_t value = 0;
	for (size_t i = 0; i < size; i++)
		value = value << 8 | at[stack->big_endian ? i : size - 1 - i];
	return value;
}

static uint64_t combine(struct evaluation *e, enum unwind_opcode code, uint64_t a, uint64_t b)
{
	int64_t signed_a = as_signed(e, a), signed_b = as_signed(e, b);
	switch (code) {
	case OP_ADD:
		return a + b;
	case OP_SUBTRACT:
		return a - b;
	case OP_MULTIPLY:
		return a * b;
	case OP_DIVIDE:
		if (!signed_b)
			break;
		return signed_b == -1 ? -a : (uint64_t)(signed_a / signed_b);
	case OP_MODULO:
		if (!b)
			break;
		return a % b;
	case OP_AND:
		return a & b;
	case OP_OR:
		return a | b;
	case OP_XOR:
		return a ^ b;
	case OP_SHIFT_LEFT:
		return b < 64 ? a << b : 0;
	case OP_SHIFT_RIGHT:
		return b < 64 ? a >> b : 0;
	case OP_SHIFT_SIGNED:
		return (uint64_t)(signed_a >> MIN(b, 63));
	case OP_EQUAL:
		return a == b;
	case OP_NOT_EQUAL:
		return a != b;
	case OP_LESS:
		return signed_a < signed_b;
	case OP_LESS_EQUAL:
		return signed_a <= signed_b;
	case OP_GREATER:
		return signed_a > signed_b;
	case OP_GREATER_EQUAL:
		return signed_a >= signed_b;
	default:
		break;
	}
	e->outcome = OUTCOME_UNKNOWN;
	return 0;
}

/* The operations that take the top of the stack. */
static void consume(struct evaluation *e, const struct unwind_op *op, uint64_t top)
{
	switch (op->code) {
	case OP_JUMP_IF:
		if (top)
			e->next = op->value;
		break;
	case OP_DROP:
		break;
	case OP_LOAD:
		push(e, read_memory(e, top, op->index ? op->index : e->stack->word_size));
		break;
	case OP_ADD_CONSTANT:
		push(e, top + op->value);
		break;
	case OP_ABSOLUTE:
		push(e, as_signed(e, top) < 0 ? -top : top);
		break;
	case OP_NEGATE:
		push(e, -top);
		break;
	case OP_NOT:
		push(e, ~top);
		break;
	case OP_SWAP: {
		uint64_t second = pop(e);
		push(e, top);
		push(e, second);
		break;
	}
	case OP_ROTATE: {
		uint64_t second = pop(e);
		uint64_t third = pop(e);
		push(e, top);
		push(e, third);
		push(e, second);
		break;
	}
	default:
		push(e, combine(e, op->code, pop(e), top));
	}
}

static void execute(struct evaluation *e, const struct unwind_op *op)
{
	switch (op->code) {
	case OP_CONSTANT:
		push(e, op->value);
		break;
	case OP_REGISTER:
		push(e, read_register(e, op->index) + op->value);
		break;
	case OP_CFA:
		push(e, read_register(e, BASE_CFA));
		break;
	case OP_PICK:
		if (op->index < e->depth)
			push(e, e->entries[e->depth - 1 - op->index]);
		else
			e->outcome = OUTCOME_UNKNOWN;
		break;
	case OP_JUMP:
		e->next = op->value;
		break;
	default:
		consume(e, op, pop(e));
	}
}

enum outcome expression_run(const struct unwind_op *ops, size_t count,
			    const struct registers *registers, const struct stack_copy *stack,
			    uint64_t *result)
{
	struct evaluation e = { .registers = registers, .stack = stack };
	for (size_t steps = 0; e.next < count && e.outcome == OUTCOME_KNOWN; steps++) {
		if (steps == STEP_LIMIT)
			return OUTCOME_UNKNOWN;
		execute(&e, &ops[e.next++]);
	}
	if (e.outcome == OUTCOME_KNOWN)
		*result = pop(&e);
	return e.outcome;
}
