/* cfi: the unwind rules of one ELF image, read on demand and cached. One thread at a time. */
#pragma once

#include "base/error.h"

#include <libelf.h>

struct cfi;
struct unwind_rule;

/* Called only when .eh_frame has no rule for an address. */
struct debug_frame_source {
	/*
	 * Gives a file with a .debug_frame, be it the binary or its debug file, or NULL. The handle
	 * is borrowed, and shows libdw only the few sections that it needs, already inflated.
	 */
	bool (*open)(void *context, Elf **elf, struct error *err);
	void *context;
};

/* Borrows `binary`. Reads nothing yet. */
struct cfi *cfi_new(Elf *binary, struct debug_frame_source debug_frame, struct error *err);
void cfi_free(struct cfi *cfi); /* accepts NULL */

/* The rule at an ELF address, or NULL. It lives as long as `cfi`. */
MUST_CHECK bool cfi_find(struct cfi *cfi, uint64_t address, const struct unwind_rule **rule,
			 struct error *err);
