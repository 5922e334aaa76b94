/*
 * cfi_program: runs an FDE's instructions up to an address, which gives that address's row.
 *
 * libdw does this too, but from the function's start for each address. Here a long function gets
 * checkpoints, so that the time for one address does not grow with the function.
 */
#pragma once

#include "symbols/cfi/cfi_table.h"
#include "symbols/cfi/unwind_rule.h"

enum cfi_cell_kind {
	CELL_SAME, /* the caller has the same value; for the CFA, none is defined */
	CELL_UNDEFINED,
	CELL_OFFSET,	 /* `value` from the CFA; for the CFA itself, from register `base` */
	CELL_REGISTER,	 /* in register `value` */
	CELL_EXPRESSION, /* `size` bytes at `expression` */
};

/* How to find one value of the caller. */
struct cfi_cell {
	uint8_t kind;
	bool in_memory; /* the offset or expression gives the value's address */
	uint8_t base;	/* UNWIND_REGISTERS stands for any higher one */
	uint32_t size;
	union {
		uint64_t value;
		const uint8_t *expression;
	};
};

struct cfi_row {
	struct cfi_cell cfa;
	struct cfi_cell registers[UNWIND_REGISTERS];
};

/* Zeroed is ready. One serves all the FDEs of an image, on one thread at a time. */
struct cfi_runner {
	ARRAY(struct cfi_row) remembered; /* the stack of DW_CFA_remember_state */
	ARRAY(struct cfi_checkpoints) checkpoints;
	struct arena arena;
};

void cfi_runner_free(struct cfi_runner *runner);

/* `is_valid` is cleared if the instructions are bad. False when memory runs out. */
MUST_CHECK bool cfi_run(struct cfi_runner *runner, struct fde *fde, uint64_t address,
			struct cfi_row *row, bool *is_valid);
