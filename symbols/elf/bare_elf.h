/* bare_elf: writes an ELF file that holds pieces of code at their addresses, and nothing else. */
#pragma once

#include "base/buffer.h"

#include <gelf.h>

/* Zeroed to start with. */
struct bare_elf {
	struct buffer file;
	struct buffer sections;
	size_t word_size, section_count;
};

/* Also for SCOPED(bare_elf). */
void drop_bare_elf(struct bare_elf *elf);

/* Takes the architecture from `model`. */
void bare_elf_start(struct bare_elf *elf, const GElf_Ehdr *model);

/* The code is what the caller has appended to `file` from `offset` on. */
void bare_elf_add_code(struct bare_elf *elf, uint64_t address, size_t offset);

/* False if memory ran out at any time. */
MUST_CHECK bool bare_elf_finish(struct bare_elf *elf);
