/*
 * jit_code: the functions that a runtime says it generated, read from a perf map or a jitdump.
 *
 * Both formats are taken in pieces, because the files can be huge and may still be growing. A
 * parser is given what it has not consumed so far, and consumes whole entries only.
 */
#pragma once

#include "base/intern.h"
#include "symbols/jit/jit_ranges.h"
#include "symbols/jit/jit_unwind.h"
#include "symbols/module.h"

struct jit_function {
	const char *name;
	uint32_t first_line;
	uint32_t line_count : 31; /* an entry of a dump has room for far fewer */
	uint32_t is_demangled : 1;
};

struct jit_line {
	uint32_t offset, line;
	const char *file;
};

/* Zeroed is empty. The caller may set the first two members. */
struct jit_code {
	bool keeps_lines;
	const struct time_conversion *cycles_to_time;

	struct jit_ranges ranges; /* a value indexes `functions`, or is NO_INDEX for no name */
	ARRAY(struct jit_function) functions;
	ARRAY(struct jit_line) lines;
	struct arena names;
	struct intern files;
	bool is_damaged; /* something was skipped */

	/* Of a perf map: the entry in a last line without a newline. Its name may be incomplete. */
	struct jit_unfinished {
		uint64_t start, end;
		const char *name;
	} unfinished;

	/* Of a jitdump. */
	struct jit_unwind unwind;
	bool has_known_code; /* see jit_known.h */
	struct jitdump_state {
		bool has_header, big_endian, counts_cycles;
		bool has_ended; /* the rest is too damaged to parse */
		uint16_t machine;
		uint32_t line_bias;
		ARRAY(uint64_t) ids;	   /* of each function */
		struct map function_by_id; /* filled only when code is moved */
		uint32_t ids_in_map;
		uint64_t lines_address; /* the code that the lines from `first_line` on are for */
		uint32_t first_line;
	} dump;
};

void jit_code_free(struct jit_code *code);

/* Adds a function at the addresses and from the time of `range`. */
MUST_CHECK bool jit_code_add(struct jit_code *code, struct jit_range range, const char *name,
			     size_t name_size, struct error *err);

/* The `value` for a range of this function: its number, or NO_INDEX if it has no name. */
uint32_t jit_code_value(const struct jit_code *code, uint32_t function);

/* The frame at `address`, in a range that has a function. */
struct source_frame jit_code_describe(const struct jit_code *code, const struct jit_range *range,
				      uint64_t address);

/* Replaces the name of a range's function with its demangled form. */
MUST_CHECK bool jit_code_demangle(struct jit_code *code, const struct jit_range *range,
				  struct error *err);

/* `is_all` says that the file has nothing after `bytes` for now. They fail only without memory. */
typedef bool jit_parser(struct jit_code *code, struct bytes bytes, bool is_all, size_t *consumed,
			struct error *err);
MUST_CHECK jit_parser perf_map_parse, jitdump_parse;

/* Makes jitdump_parse() expect a header again. */
void jitdump_restart(struct jit_code *code);
