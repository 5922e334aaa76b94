/*
 * moved_text: finds a file's code in anonymous memory, at the address where it was loaded.
 *
 * Servers copy their text to huge pages in that way. The file is one that is mapped around the
 * place, and only pages that are equal to the file's count. A process that has ended, or whose
 * memory may not be read, has none.
 */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "format/record.h"

enum {
	MOVED_TEXT_PROCESSES = 64,
};

/* Zeroed is empty. JIT compilers map code very often, so the files of processes are cached. */
struct moved_text {
	uint64_t pass; /* the caller counts it up */
	struct loaded_files {
		int32_t pid;
		uint64_t read_in_pass;
		ARRAY(struct loaded_file);
		struct arena paths;
	} processes[MOVED_TEXT_PROCESSES];
};

void moved_text_free(struct moved_text *moved);

/* The process has mapped a file. */
void moved_text_forget(struct moved_text *moved, int32_t pid);

struct text_finds {
	ARRAY(struct rec_mmap); /* their paths last until the next call */
	bool has_other_pages;	/* where a file's code belongs */
};

/* Appends a mapping of the file for each run of equal pages in `anonymous`. */
MUST_CHECK bool moved_text_find(struct moved_text *moved, const struct rec_mmap *anonymous,
				struct text_finds *finds, struct error *err);
