/* elf_file: one mapped ELF file of any class and byte order, which may be damaged. */
#pragma once

#include "base/arena.h"
#include "format/record.h"

#include <gelf.h>
#include <sys/stat.h>

/* Zeroed is closed, and every query on it finds nothing. */
struct elf_file {
	Elf *elf;
	int fd; /* -1 once released */
	struct stat status;
	GElf_Ehdr header;
	struct build_id build_id;
	struct arena inflated;
	struct inflation *inflation; /* in that arena; see debug_sections.h */
};

struct elf_section {
	Elf_Scn *handle; /* NULL before the first, and when absent */
	GElf_Shdr header;
	const char *name;
};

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

/* Closes the descriptor and keeps the mapping, so that any number of files can stay open. */
void elf_file_release_fd(struct elf_file *file);

struct bytes elf_file_contents(const struct elf_file *file);

static inline bool elf_file_is_big_endian(const struct elf_file *file)
{
	return file->header.e_ident[EI_DATA] == ELFDATA2MSB;
}

/* Step through sections from a zeroed `section`, and through segments from an `index` of 0. */
bool elf_file_next_section(const struct elf_file *file, struct elf_section *section);
bool elf_file_next_segment(const struct elf_file *file, size_t *index, uint32_t type,
			   GElf_Phdr *segment);

struct elf_section elf_file_section_at(const struct elf_file *file, size_t index);
struct elf_section elf_file_section(const struct elf_file *file, const char *name);

/* As they are in the file. Empty if the section is absent, has no contents or is cut off. */
struct bytes elf_section_bytes(struct elf_section section);

/* The NUL-terminated text at `offset` in a string table, or "". */
const char *elf_string_at(struct bytes strings, uint64_t offset);

bool elf_file_has_symtab(const struct elf_file *file);
bool elf_file_has_dwarf(const struct elf_file *file);

/* Whether the code was taken out, as it is from a separate debug file. */
bool elf_file_is_debug_only(const struct elf_file *file);

/* Whether the file ends before its section headers or one of its segments do. */
bool elf_file_is_cut(const struct elf_file *file);
