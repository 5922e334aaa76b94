/*
 * cfi_stub: rules for the few pieces of code that toolchains leave without any, read from the
 * code itself: PLT stubs, the system call in clone, and signal trampolines.
 */
#pragma once

#include "symbols/cfi/cfi_row.h"

/* For an address that has no row. False if the code is none of these. `draft` starts clear. */
bool cfi_stub_rule(const struct elf_file *binary, uint64_t address, struct rule_draft *draft);
