/*
 * go_binary: the frames of the Go code in a binary, from its function table.
 *
 * The table is read when it is first needed. Any thread may call. A failure of the system is left
 * with the binary, for elf_file_check().
 */
#pragma once

#include "symbols/go/go_table.h"
#include "symbols/module_set.h"

struct go_binary;

/* Borrows `binary`. `go` is NULL if it holds no Go code. False when memory runs out. */
MUST_CHECK bool go_binary_new(const struct elf_file *binary, struct go_binary **go);
void go_binary_free(struct go_binary *go); /* accepts NULL */

/* NULL if there is no usable table. Accepts NULL. */
const struct go_table *go_binary_table(struct go_binary *go);

/*
 * Appends the frames at an ELF address, innermost first, or nothing if it is not in Go code.
 * False when memory runs out.
 */
MUST_CHECK bool go_frames(const struct go_table *table, uint64_t address,
			  const struct symbol_options *options, struct source_frames *frames);
