/* cfi_row: turns a row of call frame information into an unwind rule. */
#pragma once

#include "symbols/cfi/cfi_program.h"

enum {
	RULE_OP_LIMIT = 255,
};

/* A rule under construction. Its pointers are set when it is copied to where it stays. */
struct rule_draft {
	struct unwind_rule rule;
	struct unwind_value saved[UNWIND_REGISTERS];
	size_t op_count;
	struct unwind_op ops[RULE_OP_LIMIT];
};

static inline void rule_draft_clear(struct rule_draft *draft)
{
	draft->rule = (struct unwind_rule){ 0 };
	draft->op_count = 0;
}

/* False if the row does not say how to find the caller. `draft` starts clear. */
bool cfi_row_convert(const struct cfi_row *row, const struct cie *cie, unsigned machine,
		     struct rule_draft *draft);
