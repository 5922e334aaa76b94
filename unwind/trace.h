/*
 * trace: works out a rule for code that has none, by following it from a place to its return.
 *
 * What the instructions on the way do to the stack pointer shows where the return address is. No
 * symbol is needed. A trace gives up on all that it can't follow, such as a computed jump.
 */
#pragma once

#include "base/bytes.h"
#include "symbols/cfi/unwind_rule.h"

struct code_reader {
	/* The code from `address` on: 15 bytes or more, unless it ends. Valid until the next call.
	 */
	struct bytes (*read)(void *context, uint64_t address);
	void *context;
};

enum {
	TRACE_MOST_SAVED = 7,
	TRACE_SLOTS = 1 << 13,
};

/* It must stay in place, as the rule points into it. */
struct traced_rule {
	struct unwind_rule rule;
	struct unwind_value saved[TRACE_MOST_SAVED];
	/* It takes a computed jump for a call in tail position. See trace_x86_64_confirm(). */
	bool is_unproven;
	/* More about JIT code with such a rule. */
	bool jumps_by_pointer; /* as a stub does, and not by a table as a switch does */
	bool has_locals;       /* it uses the words below the frame pointer */
};

/* Room for one trace at a time. It needs no setting up. */
struct trace_room {
	struct trace_visit {
		uint32_t address_plus_one; /* its low bits */
		uint32_t state;		   /* tells apart the ways of getting there */
	} visits[TRACE_SLOTS];
};

/* `pc` is at an instruction. False if no way to a return was found. */
bool trace_x86_64(struct code_reader reader, uint64_t pc, struct trace_room *room,
		  struct traced_rule *traced);

/*
 * For JIT code, where a prologue tells as much as a return. `is_brief` looks only a short way
 * ahead, and gives up on code that uses its frame pointer.
 */
bool trace_x86_64_generated(struct code_reader reader, uint64_t pc, bool is_brief,
			    struct trace_room *room, struct traced_rule *traced);

/* That at `pc`, `return_address` lies `depth` bytes above the stack pointer. */
struct frame_claim {
	uint64_t pc, return_address;
	int32_t depth;
	bool is_in_stub; /* so that any call will do */
};

/* True if the code from a function's entry, such as the one that the call names, bears it out. */
bool trace_x86_64_confirm(struct code_reader reader, struct frame_claim claim,
			  struct trace_room *room);

/* Only for code that returns without touching the stack, or making a call. */
bool trace_arm64(struct code_reader reader, uint64_t pc, struct trace_room *room,
		 struct traced_rule *traced);

/* What the code before an address says of it as a return address. */
struct call_site {
	bool is_call;	     /* or that code can't be read */
	bool callee_is_bare; /* it does not start by setting up a frame pointer */
	uint64_t callee;     /* 0 unless an x86-64 call names a function, not a stub */
};

struct call_site trace_x86_64_call(struct code_reader reader, uint64_t address);
struct call_site trace_arm64_call(struct code_reader reader, uint64_t address);

/*
 * False if the function at `entry`, and those that it jumps to, are known not to hold the
 * instruction at `target`. A computed jump may lead anywhere.
 */
bool trace_x86_64_may_reach(struct code_reader reader, uint64_t entry, uint64_t target,
			    struct trace_room *room);

/* Of a function with a frame pointer, at `pc`. */
struct frame_shape {
	uint64_t entry;
	uint64_t least_size; /* from the stack pointer to the frame pointer */
	bool is_fixed;	     /* so that the true size is at most a few words more */
};

struct frame_shape trace_x86_64_frame(struct code_reader reader, uint64_t entry, uint64_t pc);

/* For the tracers. */

/* Whether a direct call precedes `address`, to code that plainly returns. */
bool trace_x86_64_call_returns(struct code_reader reader, uint64_t address);

enum {
	TRACE_MOST_STEPS = TRACE_SLOTS * 3 / 4,
};

/* The visit to `address`, which is zeroed if there was none. */
static inline struct trace_visit *trace_visit_at(struct trace_room *room, uint64_t address)
{
	uint32_t key = (uint32_t)address + 1;
	for (size_t slot = (key * UINT32_C(0x9e3779b1)) >> 16;; slot++) {
		struct trace_visit *visit = &room->visits[slot % TRACE_SLOTS];
		if (!visit->address_plus_one || visit->address_plus_one == key)
			return visit;
	}
}

/* False if it was visited before. */
static inline bool trace_visit(struct trace_room *room, uint64_t address, uint32_t state)
{
	struct trace_visit *visit = trace_visit_at(room, address);
	if (visit->address_plus_one)
		return false;
	*visit = (struct trace_visit){ (uint32_t)address + 1, state };
	return true;
}
