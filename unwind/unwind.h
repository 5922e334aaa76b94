/*
 * unwind: walks a user stack, given its registers, a copy of its top, and rules for the code.
 *
 * It does no I/O and allocates nothing. Every frame that it gives lies in mapped code, but for the
 * first. Where code has no rules it reads the instructions, or else follows the frame pointer.
 */
#pragma once

#include "unwind/arch.h"
#include "unwind/frame.h"
#include "unwind/trace.h"

enum code_kind {
	CODE_UNMAPPED,
	CODE_FILE,
	CODE_GENERATED, /* by a JIT compiler, which can be trusted to keep a frame pointer */
};

/* What is at an address. */
struct code_site {
	enum code_kind kind;
	bool is_unreadable;	  /* there is no rule because the file is missing */
	bool lacks_frame_pointer; /* there is no rule, and what that leads to is not its caller */
	const struct unwind_rule *rule; /* or NULL */
};

struct code_finder {
	bool (*find)(void *context, uint64_t address, struct code_site *site, struct error *err);
	void *context;

	/* See trace.h. All are NULL if the code can't be read. The rule lasts until the next. */
	bool (*trace)(void *context, uint64_t pc, bool is_brief, const struct traced_rule **traced,
		      struct error *err);
	bool (*confirm)(void *context, struct frame_claim claim, bool *verdict, struct error *err);
	bool (*find_call_site)(void *context, uint64_t address, struct call_site *call,
			       struct error *err);
	bool (*may_reach)(void *context, uint64_t entry, uint64_t pc, bool *verdict,
			  struct error *err);
	bool (*measure_frame)(void *context, uint64_t pc, struct frame_shape *shape,
			      struct error *err);
};

struct unwind_input {
	const struct unwind_arch *arch;
	const struct sample_regs *regs;
	struct bytes stack; /* from the stack pointer up */
	bool big_endian;
	struct code_finder finder;
};

enum unwind_end {
	UNWIND_WHOLE, /* it reached the thread's start */
	UNWIND_END_OF_COPY,
	UNWIND_NO_RULE, /* code with neither a rule nor a frame pointer */
	UNWIND_LOST,	/* the rules led nowhere */
	UNWIND_TOO_DEEP,
	UNWIND_AT_SWITCH, /* Go's runtime changed stacks, and nothing leads back */
};

/* How far out of the copy's reach the next frame is. Sizes are 0 where unknown. */
struct unwind_shortfall {
	bool left_signal_stack; /* the copy is of a signal handler's own stack */
	bool is_on_other_stack;
	uint64_t frame_size, needed_copy;
};

/* The innermost place where C called Go. The callers in C are on another stack, and left out. */
struct unwind_callback {
	uint64_t return_slot; /* on that stack; 0 if there is no such place */
	size_t gap;	      /* where they belong among the entries */
};

/* Frames are appended as in a call chain: CHAIN_USER precedes each that is no return address. */
struct unwind_output {
	uint64_t *entries;
	size_t count, capacity;
	enum unwind_end end;
	uint64_t return_slot; /* with UNWIND_END_OF_COPY: where the next return address is, or 0 */
	struct unwind_shortfall shortfall; /* likewise */
	uint64_t second_record; /* where frame pointers lead from just below the copy, or 0 */
	uint64_t sp_without_fp; /* of the last frame, if it lacked a frame pointer to go on; or 0 */
	struct unwind_callback callback;
	struct code_site last_site; /* of the last frame, unless the walk is whole */
};

/* Appends nothing if the registers lack the pc. Fails only when the finder does. */
MUST_CHECK bool unwind_stack(const struct unwind_input *input, struct unwind_output *output,
			     struct error *err);

/*
 * After a walk from `start` that lacked the frame pointer, seeks it on the stack. It is accepted
 * only if each return address then follows a matching call, and the walk reaches the thread's
 * start. Otherwise `output` stays as it was. Only for x86-64.
 */
MUST_CHECK bool unwind_recover(const struct unwind_input *input, size_t start,
			       struct unwind_output *output, struct error *err);

/*
 * After UNWIND_END_OF_COPY, goes on with `walked`: the pc and the return addresses that the kernel
 * found by frame pointers in the same sample. They are taken only if the kernel's walk passed
 * through `return_slot`, and only up to a function without a frame pointer, which gives
 * UNWIND_NO_RULE. If they run out first, the end is UNWIND_TOO_DEEP. They also cross the switches
 * of Go's runtime to other stacks.
 */
MUST_CHECK bool unwind_join(const struct unwind_input *input, struct words walked,
			    struct unwind_output *output, struct error *err);

/*
 * Appends to `callers` the C code that called Go at the callback of `output`, from `walked`. The
 * end is as for unwind_join(), or UNWIND_AT_SWITCH on coming to the place where Go called that
 * code.
 */
MUST_CHECK bool unwind_callers_in_c(const struct unwind_input *input, struct words walked,
				    const struct unwind_output *output,
				    struct unwind_output *callers, struct error *err);

/*
 * The return address of a leaf function that has not stored it, and so hides its caller from a
 * walk by frame pointers. 0 unless the rules prove that it is in the link register.
 */
MUST_CHECK bool unwind_leaf_caller(const struct unwind_input *input, uint64_t pc, uint64_t *caller,
				   struct error *err);
