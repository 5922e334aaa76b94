/*
 * go_table: the function table of a Go binary, .gopclntab, as Go 1.18 and later write it.
 *
 * Stripping leaves it, because the runtime needs it. Nothing in it is trusted: a query on damaged
 * data finds nothing. An open table never changes, so any thread may use it.
 */
#pragma once

#include "symbols/elf/elf_file.h"

/* Zeroed is closed. Its bytes live as long as the binary is open. */
struct go_table {
	const struct elf_file *binary;
	struct bytes names, units, files, values, functions;
	uint64_t text; /* the address from which functions are counted */
	uint32_t function_count;
	uint8_t instruction_unit;
	bool has_start_lines; /* the layout of Go 1.20 */
	uint64_t funcdata;    /* the address from which trees of inlined calls are counted, or 0 */
};

/* False if the binary has no table, or one of an unknown kind. Borrows `binary`. */
bool go_table_open(struct go_table *table, const struct elf_file *binary);

enum {
	GO_TOP_FRAME = 1,
	GO_WRITES_SP = 2, /* in ways that `sp_depths` does not follow */
	GO_ASSEMBLY = 4,
};

struct go_function {
	uint64_t entry;
	uint32_t size; /* with the padding after it */
	const char *name;
	uint8_t flags;
	uint32_t unit;
	uint32_t sp_depths, files, lines, inlined_calls; /* series for go_value_at(), or 0 */
	uint32_t inline_tree;				 /* from `funcdata`; UINT32_MAX if none */
};

bool go_function_numbered(const struct go_table *table, uint32_t number,
			  struct go_function *function);
bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *function);

/* A value that holds from `start` to before `end`, which are offsets in the function. */
struct go_value {
	int32_t value;
	uint32_t start, end;
};

bool go_value_at(const struct go_table *table, uint32_t series, uint32_t offset,
		 struct go_value *found);

/* The depth after the function first moves the stack pointer. False if it never does. */
bool go_first_depth(const struct go_table *table, const struct go_function *function,
		    struct go_value *depth);

/* NULL if it is unknown. */
const char *go_file_name(const struct go_table *table, const struct go_function *function,
			 int32_t number);

struct go_inlined_call {
	const char *name;
	uint32_t call_offset; /* of an instruction whose source position is the call */
};

bool go_inlined_call(const struct go_table *table, const struct go_function *function,
		     int32_t number, struct go_inlined_call *call);
