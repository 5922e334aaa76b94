/*
 * disassembler: turns ranges of a file's code into text, through llvm-objdump or else objdump.
 *
 * The tool never sees the file or its path. It gets a small ELF file of pconv's making, with only
 * those bytes. So it can't open another build, and has nothing of a stranger's to parse.
 */
#pragma once

#include "base/arena.h"
#include "symbols/code_file.h"

struct machine_instruction {
	uint64_t address;
	uint64_t target;  /* of a direct jump or call; else 0 */
	const char *text; /* it may hold any bytes */
};

/* Zeroed is empty. Release it with free(instructions.items). */
struct machine_instructions {
	ARRAY(struct machine_instruction); /* by address */
};

/*
 * The ranges are in order and apart, and under 65,000. Text goes into `texts`.
 * Fails with STATUS_UNSUPPORTED if there is no tool that can do it.
 */
MUST_CHECK bool disassemble(const struct code_file *file, const struct code_range *ranges,
			    size_t count, struct machine_instructions *instructions,
			    struct arena *texts, struct error *err);
