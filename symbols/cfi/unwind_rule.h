/*
 * unwind_rule: how to find the caller's registers from one place in the code.
 *
 * It is one row of DWARF's call frame information, made cheap to apply: registers that keep their
 * value are left out, and only what is not "base plus offset" is an expression. Registers have
 * their DWARF numbers. The CFA is the frame's base address, from which saved registers are found.
 */
#pragma once

#include "base/macros.h"

enum {
	UNWIND_REGISTERS = 32, /* those above play no part in finding a caller */
};

/* A stack machine, as in DWARF. Comparisons, division and SHIFT_SIGNED are signed. */
enum unwind_opcode {
	OP_CONSTANT, /* pushes `value` */
	OP_REGISTER, /* pushes register `index` plus `value` */
	OP_CFA,
	OP_PICK, /* pushes the entry that is `index` below the top */
	OP_JUMP, /* to operation `value` */

	OP_JUMP_IF,
	OP_DROP,
	OP_LOAD, /* `index` bytes, or a word if that is 0 */
	OP_ADD_CONSTANT,
	OP_ABSOLUTE,
	OP_NEGATE,
	OP_NOT,

	OP_SWAP,
	OP_ROTATE,
	OP_ADD,
	OP_SUBTRACT,
	OP_MULTIPLY,
	OP_DIVIDE,
	OP_MODULO,
	OP_AND,
	OP_OR,
	OP_XOR,
	OP_SHIFT_LEFT,
	OP_SHIFT_RIGHT,
	OP_SHIFT_SIGNED,
	OP_EQUAL,
	OP_NOT_EQUAL,
	OP_LESS,
	OP_LESS_EQUAL,
	OP_GREATER,
	OP_GREATER_EQUAL,
};

struct unwind_op {
	uint8_t code; /* enum unwind_opcode */
	uint8_t index;
	uint64_t value;
};

/* Bases that are not registers. */
enum {
	BASE_CFA = UNWIND_REGISTERS,
	BASE_EXPRESSION,
	BASE_LOST, /* the value can't be recovered */
};

struct unwind_value {
	uint8_t target; /* the caller's register that this gives */
	uint8_t base;
	bool in_memory; /* the result is the address of the value */
	uint8_t op_count;
	int32_t offset; /* from the base, or the index of an expression's first operation */
};

/* Go's runtime has functions that continue on another stack. Only the frame pointer leads back. */
enum stack_switch {
	SWITCH_NONE,
	SWITCH_WITH_RECORD, /* it points at this function's frame record */
	SWITCH_TO_CLOSURE,  /* it points at the caller's, and `closure_call` gives the caller */
	SWITCH_TO_VERIFY,   /* it points at either, or is stale; `switch_call` tells which */
	SWITCH_WITHOUT_TRACE,
};

enum go_entered {
	ENTERED_BY_CALL,
	ENTERED_BY_SIGNAL, /* always on a stack of its own */
	ENTERED_FROM_C,	   /* the rule leads up the goroutine's stack, and the frame pointer to C */
};

/* What Go code adds to a rule; zero for all other code. It has no padding. */
struct go_frame {
	uint8_t stack_switch;
	bool has_record; /* the frame pointer points at its saved value and the return address */
	bool interrupts; /* the "caller" is not at a return address */
	uint8_t entered;

	/* Distances from the rule's address to the return address of a switch, or 0. */
	int32_t closure_call; /* the one that has this function run on the system stack */
	int32_t switch_call;  /* the one that is called here, or by the function called here */
};

struct unwind_rule {
	struct unwind_value cfa;
	uint8_t return_register;
	uint8_t saved_count;
	bool outermost;	    /* the stack starts here; only `signal_frame` still counts */
	bool signal_frame;  /* this code made no call, and its "caller" was interrupted */
	bool not_at_a_call; /* it holds only where execution stood, not before a return address */
	struct go_frame go;

	/*
	 * Nearly every rule is plain: it saves registers, the return address among them,
	 * in the `plain_size` bytes below the CFA. That is 0 for any other rule.
	 */
	uint32_t plain_size;
	uint32_t plain_targets; /* a bit for each */

	const struct unwind_op *ops;
	const struct unwind_value *saved;
};
