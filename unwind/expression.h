/* expression: runs the expressions of unwind rules, in bounded time and space, on any input. */
#pragma once

#include "unwind/frame.h"

enum outcome {
	OUTCOME_KNOWN,
	OUTCOME_OUTSIDE_COPY, /* it needs memory that was not recorded */
	OUTCOME_UNKNOWN,      /* it needs a register that is lost, or makes no sense */
};

enum outcome expression_run(const struct unwind_op *ops, size_t count,
			    const struct registers *registers, const struct stack_copy *stack,
			    uint64_t *result);
