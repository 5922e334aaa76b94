/*
 * cfi_stub: rules for the few pieces of code that toolchains leave without any, read from the
 * code itself: PLT stubs, the system call in clone, signal trampolines, and where fibers and
 * threads end.
 */
#pragma once

#include "symbols/cfi/cfi_row.h"

/* For an address that has no row. False if the code is none of these. `draft` starts clear. */
bool cfi_stub_rule(const struct elf_file *binary, uint64_t address, struct rule_draft *draft);

/* The same, if the code after `address` is what the first function of a stack returns to. */
bool cfi_stub_bottom_rule(const struct elf_file *binary, uint64_t address,
			  struct rule_draft *draft);

/* The size of the code at the entry point if that is musl's, which other code follows. Else 0. */
uint64_t cfi_stub_entry_size(const struct elf_file *binary);
