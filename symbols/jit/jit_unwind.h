/*
 * jit_unwind: the unwinding entries of one jitdump. Zeroed is empty. One thread at a time.
 *
 * Each holds an .eh_frame for the next function that is loaded. Its pointers are relative, and are
 * meant for a place right after the code.
 */
#pragma once

#include "base/intern.h"
#include "symbols/cfi/cfi.h"

struct jit_unwind {
	struct intern tables;	   /* runtimes repeat a few tables for many functions */
	uint32_t waiting_plus_one; /* the table for the next function */
	struct map table_by_function;

	struct jit_unwind_reader *reader; /* made for the first lookup */
};

/* What the tables describe. */
struct jit_machine {
	uint16_t number; /* EM_* */
	bool big_endian;
};

void jit_unwind_free(struct jit_unwind *unwind);

/* Takes an entry's body. A bad one fails the cursor. False when memory runs out. */
MUST_CHECK bool jit_unwind_parse(struct jit_unwind *unwind, struct cursor *c);

/* Gives a waiting table to a function that was just loaded. False when memory runs out. */
MUST_CHECK bool jit_unwind_assign(struct jit_unwind *unwind, uint32_t function);

/* The rule at `offset` in a function of `size` bytes, or NULL. It lives as long as `unwind`. */
MUST_CHECK bool jit_unwind_find(struct jit_unwind *unwind, struct jit_machine machine,
				uint32_t function, uint64_t size, uint64_t offset,
				const struct unwind_rule **rule, struct error *err);
