/* elf_symbols: the symbol tables of ELF files, in sections or behind the dynamic segment. */
#pragma once

#include "symbols/elf/address_set.h"
#include "symbols/elf/elf_file.h"
#include "symbols/symbol_table.h"

struct elf_symbols {
	struct bytes entries, names;
	bool is_64_bit, big_endian;
};

struct elf_symbols elf_symbols_in(const struct elf_file *file, struct elf_section section);

/* `type` is SHT_SYMTAB or SHT_DYNSYM. */
struct elf_symbols elf_symbols_of(const struct elf_file *file, uint32_t type);

/* The name of the symbol, or NULL past the last one. */
const char *elf_symbols_at(const struct elf_symbols *symbols, size_t index, GElf_Sym *symbol);

/* Zeroed chooses all the symbols of code. */
struct elf_symbol_choice {
	bool only_indirect_functions;
	const struct address_set *only_at; /* only those that may cover one of these */
};

/* Adds from both kinds of table. The names are borrowed from `file`. */
MUST_CHECK bool elf_symbols_add(const struct elf_file *file, struct elf_symbol_choice choice,
				struct symbol_table *table, struct error *err);

/* Opens the symbols that MiniDebugInfo keeps compressed in `file`, if it has them. */
MUST_CHECK bool elf_symbols_open_mini(const struct elf_file *file, struct elf_file *mini,
				      struct error *err);
