/*
 * debug_section: the contents of one DWARF section, read and decompressed as far as they are
 * needed. One thread at a time.
 */
#pragma once

#include "symbols/elf/elf_file.h"

enum section_compression {
	SECTION_PLAIN,
	SECTION_ZLIB,
	SECTION_ZSTD,
};

struct debug_section {
	size_t size;	    /* decompressed; 0 if the section is absent or unreadable */
	uint8_t *data;	    /* the caller points this at `size` bytes before fetching */
	bool is_unreadable; /* some of it is damaged, or compressed in an unknown way */

	const struct elf_file *file;
	enum section_compression compression;
	uint64_t stored_offset, stored_size; /* in the file, after any compression header */
	bool *has_block;		     /* which parts of a plain section have been read */
	size_t decompressed;		     /* how much of a compressed one is ready */
	struct z_stream_s *zlib;
};

/* Finds ".debug_NAME" or ".zdebug_NAME", and reads only its size. Borrows `file`. */
void debug_section_open(struct debug_section *section, const struct elf_file *file,
			const char *name);
void debug_section_close(struct debug_section *section); /* leaves `data` to the caller */

/* Fills `data` from `start` to `end`. Bytes that were filled before are not written again. */
bool debug_section_fetch(struct debug_section *section, size_t start, size_t end);
