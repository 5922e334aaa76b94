/*
 * kallsyms: a kernel's symbols, from text in the form of /proc/kallsyms or System.map.
 * Zeroed is empty. Malformed lines are skipped.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/intern.h"

struct __attribute__((packed, aligned(4))) kernel_symbol {
	uint64_t address;
	const char *name;
	uint32_t module : 31; /* 0 for the kernel proper, or 1 more than its number in `modules` */
	uint32_t is_code : 1;
};

struct kallsyms {
	ARRAY(struct kernel_symbol) symbols; /* by address; those at 0 are left out */
	struct arena names;
	struct intern modules;
	bool has_hidden; /* some address was 0 */
	bool needs_sorting;
};

void kallsyms_free(struct kallsyms *table);

/* Adds the lines of `text`, whose last need not end in a newline. Sort before looking up. */
MUST_CHECK bool kallsyms_add(struct kallsyms *table, struct bytes text, struct error *err);
MUST_CHECK bool kallsyms_sort(struct kallsyms *table, struct error *err);

/* The module that a symbol is in, or "" for the kernel proper. */
const char *kallsyms_module_of(const struct kallsyms *table, const struct kernel_symbol *symbol);

/* The function of `module` that holds `address`, or NULL. Like perf, it takes the last alias. */
const struct kernel_symbol *kallsyms_find(const struct kallsyms *table, const char *module,
					  uint64_t address);

/* The address of a symbol of the kernel proper, or 0. Searches linearly. */
uint64_t kallsyms_address_of(const struct kallsyms *table, const char *name);

/* The lowest address of a module's code, or 0. Searches linearly. */
uint64_t kallsyms_module_start(const struct kallsyms *table, const char *module);

/* Appends lines that give the same names for `module`, at addresses that are `slide` higher. */
void kallsyms_write(const struct kallsyms *table, const char *module, uint64_t slide,
		    struct buffer *out);
