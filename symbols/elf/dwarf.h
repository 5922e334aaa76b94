/*
 * dwarf: the inlined frames and source lines of one image.
 *
 * Only the units that are asked about are read, and each function once. One thread at a time.
 */
#pragma once

#include "symbols/find/finder.h"

struct dwarf;

/* Borrows all three. `dwarf` is NULL if there is none to use. `path` is for warnings. */
MUST_CHECK bool dwarf_open(struct elf_files *files, const char *path,
			   const struct symbol_options *options, struct dwarf **dwarf,
			   struct error *err);
void dwarf_free(struct dwarf *dwarf); /* accepts NULL */

/*
 * Appends the frames at an address, innermost first. Inlined ones without a name are left out, but
 * the last frame's function may be NULL.
 */
MUST_CHECK bool dwarf_frames(struct dwarf *dwarf, uint64_t address, struct source_frames *frames,
			     struct error *err);

/* Whether some of the DWARF is in .dwo files. */
bool dwarf_is_split(struct elf_files *files);
