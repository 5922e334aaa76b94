/*
 * go_module: finds the runtime's description of a Go binary, its "moduledata".
 *
 * That leads to the function table in every kind of binary. The section .gopclntab does not: an
 * external linker merges it into another, and since Go 1.26 it does not say where the code starts.
 */
#pragma once

#include "symbols/elf/elf_file.h"

enum {
	GO_MODULE_WORDS = 48,
};

/* Positions among those words. A slice is a pointer, a length and a capacity. */
enum {
	GO_MODULE_HEADER = 0,
	GO_MODULE_NAMES = 1,
	GO_MODULE_UNITS = 4,
	GO_MODULE_FILES = 7,
	GO_MODULE_VALUES = 10,
	GO_MODULE_FUNCTIONS = 13,
	GO_MODULE_LAST_PC = 21,
	GO_MODULE_TEXT = 22,
	GO_MODULE_FIRST_FUNCDATA = 38, /* it has moved up as fields were added */
};

/* Tells from the headers alone. */
bool go_module_is_likely(const struct elf_file *binary);

/* Its first words, with pointers as ELF addresses. False if there is none. */
bool go_module_find(const struct elf_file *binary, uint64_t words[static GO_MODULE_WORDS]);

/* Copies what the file has at an ELF address. */
bool go_read(const struct elf_file *binary, uint64_t address, size_t size, void *to);
