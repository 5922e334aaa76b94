/*
 * debug_sections: chooses what libdw sees of a file.
 *
 * libdw inflates every debug section when it opens a file, and most are of no use here. It also
 * can't inflate zstd before 0.189, and would open a dwz file on its own, unchecked.
 */
#pragma once

#include "symbols/elf/elf_file.h"

enum debug_content {
	DEBUG_FRAMES = 1,
	DEBUG_ENTRIES = 2,
	DEBUG_LINES = 4,
	DEBUG_ON_DEMAND = 8, /* leaves .debug_info to debug_sections_reach() */
};

/*
 * Inflates the sections that hold `content`, and hides the others from the next dwarf_begin_elf().
 * Clears `intact` if one is damaged; it is then hidden too.
 */
MUST_CHECK bool debug_sections_show(struct elf_file *file, unsigned content, bool *intact,
				    struct error *err);

/*
 * Makes the first `size` bytes of .debug_info readable. Most profiles touch libc only near its
 * start, and inflating all of it takes longer than converting them. False if it is damaged.
 */
bool debug_sections_reach(struct elf_file *file, uint64_t size);

/* The inflated contents of a section that is shown. */
struct bytes debug_sections_bytes(const struct elf_file *file, const char *name);
