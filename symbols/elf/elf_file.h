/*
 * elf_file: one ELF file of any class and byte order, which may be damaged or may change.
 *
 * Opening reads the headers; the rest is read on request, from any thread. A read that fails
 * yields nothing, and elf_file_check() and elf_file_has_changed() then tell why.
 */
#pragma once

#include "base/cursor.h"
#include "format/record.h"
#include "symbols/elf/stable_file.h"

#include <gelf.h>

struct elf_section {
	size_t index; /* 0 before the first, and when absent */
	GElf_Shdr header;
	const char *name;
};

/* The zip that a library was copied out of. A pack keeps only `start`. */
struct zip_origin {
	uint64_t start; /* of the library in it; 0 for any other file */
	struct stat status;
	uint32_t generation;
};

/* Zeroed is closed, and every query on it finds nothing. */
struct elf_file {
	struct stable_file *stable;
	struct stat status;
	GElf_Ehdr header;
	struct build_id build_id;
	struct elf_tables *tables;
	bool is_copy; /* pconv's own, in memory */
	struct zip_origin zip;
};

bool elf_file_has_magic(int fd);

/* Takes `fd`, which may be -1. What is not an ELF file leaves `file` closed, and is no failure. */
MUST_CHECK bool elf_file_open(struct elf_file *file, int fd, struct error *err);
MUST_CHECK bool elf_file_open_copy(struct elf_file *file, struct bytes image, struct error *err);
/* This process's, which is that of every process of its word size on this kernel. */
MUST_CHECK bool elf_file_open_own_vdso(struct elf_file *file, struct error *err);
void elf_file_close(struct elf_file *file);

/* For SCOPED(elf_file). */
static inline void drop_elf_file(struct elf_file *file)
{
	elf_file_close(file);
}

/* Closes `to`, and leaves `from` closed. */
void elf_file_move(struct elf_file *to, struct elf_file *from);

static inline bool elf_file_is_open(const struct elf_file *file)
{
	return file->stable;
}

static inline bool elf_file_is_big_endian(const struct elf_file *file)
{
	return file->header.e_ident[EI_DATA] == ELFDATA2MSB;
}

/* The size of an address: 4 or 8. */
static inline size_t elf_file_word_size(const struct elf_file *file)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
}

static inline struct cursor elf_file_cursor(const struct elf_file *file, struct bytes bytes)
{
	return cursor_over(bytes.data, bytes.size, elf_file_is_big_endian(file));
}

/* A number of 4 or 8 bytes. */
static inline uint64_t cursor_word(struct cursor *c, size_t size)
{
	return size == 8 ? cursor_u64(c, "word") : cursor_u32(c, "word");
}

/* Fails if any read so far ran out of memory or descriptors. */
MUST_CHECK bool elf_file_check(const struct elf_file *file, struct error *err);

/* Whether any read so far found that the file is no longer what was opened. */
bool elf_file_has_changed(const struct elf_file *file);

/* Looks at the file now, to tell the same. */
bool elf_file_is_unchanged(const struct elf_file *file);

/* Whether the range lies within the file. */
bool elf_file_holds(const struct elf_file *file, uint64_t offset, uint64_t size);

/* Reads a range once, and keeps it until the file is closed. Empty if it can't be read. */
struct bytes elf_file_bytes(const struct elf_file *file, uint64_t offset, uint64_t size);

/* The same for a section, as it is stored. Empty also if it is absent or has no contents. */
struct bytes elf_section_bytes(const struct elf_file *file, struct elf_section section);

/* Hands the whole file to `take`, piece by piece. False if it can't be read. */
bool elf_file_scan(const struct elf_file *file, void (*take)(void *context, struct bytes piece),
		   void *context);

/* Step through sections from a zeroed `section`, and through segments from an `index` of 0. */
bool elf_file_next_section(const struct elf_file *file, struct elf_section *section);
bool elf_file_next_segment(const struct elf_file *file, size_t *index, uint32_t type,
			   GElf_Phdr *segment);

struct elf_section elf_file_section_at(const struct elf_file *file, size_t index);
struct elf_section elf_file_section(const struct elf_file *file, const char *name);

/* Where the file stores `address`, and how many bytes of its segment are left from there. */
bool elf_file_locate(const struct elf_file *file, uint64_t address, uint64_t *offset,
		     uint64_t *left);

/* The NUL-terminated text at `offset` in a string table, or "". */
static inline const char *elf_string_at(struct bytes strings, uint64_t offset)
{
	if (offset >= strings.size || strings.data[strings.size - 1])
		return "";
	return (const char *)strings.data + offset;
}

bool elf_file_has_symtab(const struct elf_file *file);
bool elf_file_has_dwarf(const struct elf_file *file);

/* Whether the code was taken out, as it is from a separate debug file. */
bool elf_file_is_debug_only(const struct elf_file *file);

/* Whether the file ends before its section headers or one of its segments do. */
bool elf_file_is_truncated(const struct elf_file *file);
