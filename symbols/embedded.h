/*
 * embedded: the symbols that Android's simpleperf and OpenHarmony's hiperf save in a recording.
 * They cover the functions that were sampled, so the device's files are not needed.
 */
#pragma once

#include "symbols/backend.h"
#include "symbols/symbol_table.h"

/* Zeroed is empty; release it with symbol_table_free(). */
struct embedded_symbols {
	struct symbol_table table; /* sorted; by ELF address, or by address for the kernel */
	uint64_t code_address;	   /* of the file's first code segment */
	uint64_t code_offset;	   /* of the same, or NO_OFFSET if the writer left it out */
	bool is_bytecode;
};

bool embedded_symbols_present(const struct module_set *set);

/* Leaves the table empty if the recording has nothing whole for `path`. */
MUST_CHECK bool embedded_symbols_load(struct module_set *set, const char *path,
				      struct embedded_symbols *symbols, struct error *err);

/* The name at `offset` in the file, or NULL. `mapped_offset` is where its mapping starts. */
MUST_CHECK bool embedded_symbols_find(struct embedded_symbols *symbols, uint64_t offset,
				      uint64_t mapped_offset, const char **name, struct error *err);
