/*
 * plt: names for the stubs through which a binary calls other files, as "name@plt".
 *
 * Linkers order and size stubs differently, so each is decoded to find the slot that it jumps
 * through. That slot's relocation has the name.
 */
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/symbol_table.h"

/* `indirect` names the indirect functions, for stubs whose relocation has only an address. */
MUST_CHECK bool plt_add_symbols(const struct elf_file *file, struct symbol_table *indirect,
				struct symbol_table *table, struct error *err);

bool plt_is_section(const char *name);
