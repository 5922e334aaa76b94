/* dwarf_reader: turns addresses into frames, with files and lines. Each thread has its own. */
#pragma once

#include "base/intern.h"
#include "symbols/elf/dwarf_index.h"
#include "symbols/elf/dwarf_split.h"
#include "symbols/module.h"

/* Zeroed, with the first four members set, is ready. */
struct dwarf_reader {
	bool lines;
	bool may_be_folded; /* see folding.h */
	struct dwarf_index index;
	struct split_units split_units;

	struct dwarf_unit *last_unit; /* the one that gave the last frames */
	struct source_frames frames;  /* their text lives as long as the reader */
	struct intern file_names;
};

void dwarf_reader_free(struct dwarf_reader *reader);

/* Appends to `frames`, innermost first. `unit` is an offset. False when memory runs out. */
MUST_CHECK bool dwarf_reader_add_frames(struct dwarf_reader *reader, uint64_t unit,
					uint64_t address);
