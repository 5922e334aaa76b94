/*
 * cfi: the unwind rules of one image, from its call frame information (CFI).
 * Rules are read on demand and cached. One thread at a time.
 */
#pragma once

#include "symbols/elf/elf_file.h"

struct cfi;
struct go_binary;
struct unwind_rule;

/*
 * Borrows all three, and reads nothing yet. `debug` may be closed; it serves for its .debug_frame.
 * `go` may be NULL.
 */
struct cfi *cfi_new(const struct elf_file *binary, const struct elf_file *debug,
		    struct go_binary *go, struct error *err);
void cfi_free(struct cfi *cfi); /* accepts NULL */

/* The rule at an ELF address, or NULL. It lives as long as `cfi`. */
MUST_CHECK bool cfi_find(struct cfi *cfi, uint64_t address, const struct unwind_rule **rule,
			 struct error *err);

/* Where the function that holds an ELF address starts and ends; 0 if no table covers it. */
MUST_CHECK bool cfi_function_range(struct cfi *cfi, uint64_t address, uint64_t *start,
				   uint64_t *end, struct error *err);

/*
 * The same, uncached, from an .eh_frame in memory that belongs at `section_address`. Of the binary,
 * only the header is used.
 */
MUST_CHECK bool cfi_find_in_section(struct cfi *cfi, struct bytes section, uint64_t section_address,
				    uint64_t address, const struct unwind_rule **rule,
				    struct error *err);

/* Whether a .debug_frame was needed, and could not be read. */
bool cfi_has_unreadable_table(const struct cfi *cfi);
