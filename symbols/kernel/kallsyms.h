/*
 * kallsyms: a kernel's symbols, from text in the form of /proc/kallsyms or System.map.
 * Zeroed is empty. Lines that make no sense are skipped.
 */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"

struct kernel_symbol {
	uint64_t address;
	const char *name;
	const char *module; /* "" for the kernel proper */
	uint32_t line;
	bool is_code;
};

struct kallsyms {
	ARRAY(struct kernel_symbol) symbols; /* by address; those at 0 are left out */
	ARRAY(uint8_t *) texts;
	uint32_t lines;
	bool has_hidden; /* some address was 0 */
};

void kallsyms_free(struct kallsyms *table);

/* Adds whole lines. Takes the buffer's memory, also on failure, and leaves it empty. */
MUST_CHECK bool kallsyms_add(struct kallsyms *table, struct buffer *text, struct error *err);

/* The function of `module` that holds `address`, or NULL. Of aliases it takes the last, like perf.
 */
const struct kernel_symbol *kallsyms_find(const struct kallsyms *table, const char *module,
					  uint64_t address);

/* The address of a symbol of the kernel proper, or 0. Searches linearly, as does the next. */
uint64_t kallsyms_address_of(const struct kallsyms *table, const char *name);

/* The lowest address of a module's code, or 0. */
uint64_t kallsyms_module_start(const struct kallsyms *table, const char *module);

/* Appends lines that give the same names for `module`, at addresses that are `slide` higher. */
void kallsyms_write(const struct kallsyms *table, const char *module, uint64_t slide,
		    struct buffer *out);
