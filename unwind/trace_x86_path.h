/* trace_x86_path: what one way through x86-64 code does to registers. Private to the tracers. */
#pragma once

#include "unwind/x86_instruction.h"

enum {
	REGISTERS = 16,
	NONE = REGISTERS,
};

/* In terms of the registers where the trace began. */
struct value {
	uint8_t base; /* or NONE, if it is not known */
	bool in_memory;
	int32_t offset;
};

static const struct value unknown = { NONE };

struct path {
	uint64_t pc;
	unsigned doubt; /* grows with each call that may not return */
	bool may_be_cold;
	bool has_pushed_argument; /* since the last call or branch */
	struct value values[REGISTERS];
	struct save {
		struct value home, value;
	} saves[REGISTERS];	   /* of the caller's values, by the path itself */
	uint64_t popped;	   /* a bit for each register that was last set by a pop */
	struct value highest_call; /* the stack pointer there */
};

static inline bool outlives_calls(unsigned reg)
{
	return (reg >= X86_RBX && reg <= X86_RBP) || (reg >= X86_R12 && reg < REGISTERS);
}

static inline bool is_same(struct value a, struct value b)
{
	return a.base != NONE && a.base == b.base && a.in_memory == b.in_memory &&
	       a.offset == b.offset;
}

static inline bool is_blind(const struct path *path)
{
	return path->values[X86_RSP].base == NONE;
}

struct path path_from(uint64_t pc);

/* Leaves the pc alone, and takes no notice of calls. */
void path_apply(struct path *path, const struct x86_instruction *in);
void path_call(struct path *path, bool keeps_stack_pointer);
void path_pop(struct path *path, unsigned reg);
void path_leave(struct path *path);
