/*
 * debug_sections: chooses what libdw sees of a file.
 *
 * libdw inflates every debug section when it opens a file, and most are of no use here. It also
 * can't inflate zstd before 0.189, and would open a dwz file on its own, unchecked.
 */
#pragma once

#include "symbols/elf_file.h"

enum debug_content {
	DEBUG_FRAMES = 1,
	DEBUG_ENTRIES = 2,
	DEBUG_LINES = 4,
};

/*
 * Inflates the sections that hold `content`, and hides the others from the next dwarf_begin_elf().
 * Clears `intact` if one is damaged; it is then hidden too.
 */
MUST_CHECK bool debug_sections_show(struct elf_file *file, unsigned content, bool *intact,
				    struct error *err);
