#include "symbols/go/go_module.h"

#include <errno.h>
#include <stdlib.h>

enum {
	LARGEST_HEADER = 128, /* with its padding */
	LARGEST_NOTES = 512,
	RELOCATIONS_AT_ONCE = 512,
};

struct area {
	uint64_t address, offset, size;
};

static bool has_go_note(const struct elf_file *binary)
{
	GElf_Phdr segment;
	for (size_t i = 0; elf_file_next_segment(binary, &i, PT_NOTE, &segment);) {
		struct bytes notes = elf_file_bytes(binary, segment.p_offset,
						    MIN(segment.p_filesz, LARGEST_NOTES));
		if (notes.size && memmem(notes.data, notes.size, "Go\0", 4))
			return true;
	}
	return false;
}

/*
 * The data that holds the module. Where sections are gone, or llvm-strip has garbled their names,
 * that is the last writable segment.
 */
static struct area find_area(const struct elf_file *binary)
{
	struct area area = { 0 };
	GElf_Shdr header = elf_file_section(binary, ".go.module").header;
	if (!header.sh_size)
		header = elf_file_section(binary, ".noptrdata").header;
	if (header.sh_type == SHT_PROGBITS)
		return (struct area){ header.sh_addr, header.sh_offset, header.sh_size };
	if (!has_go_note(binary))
		return area;
	GElf_Phdr segment;
	for (size_t i = 0; elf_file_next_segment(binary, &i, PT_LOAD, &segment);)
		if (segment.p_flags & PF_W)
			area = (struct area){ segment.p_vaddr, segment.p_offset, segment.p_filesz };
	return area;
}

bool go_module_is_likely(const struct elf_file *binary)
{
	return binary->header.e_type != ET_REL && find_area(binary).size;
}

bool go_read(const struct elf_file *binary, uint64_t address, size_t size, void *to)
{
	uint64_t offset, left;
	return elf_file_locate(binary, address, &offset, &left) && size <= left &&
	       stable_file_read(binary->stable, offset, size, to);
}

/* The pointers in a module have no symbol, so each is its addend. */
static void apply_relocations(const struct elf_file *binary, struct bytes entries, struct area area,
			      uint8_t *data)
{
	struct cursor c = elf_file_cursor(binary, entries);
	while (cursor_left(&c)) {
		uint64_t at = cursor_u64(&c, "offset") - area.address;
		uint64_t info = cursor_u64(&c, "info");
		uint64_t addend = cursor_u64(&c, "addend");
		if (cursor_ok(&c) && !ELF64_R_SYM(info) && at < area.size && area.size - at >= 8)
			store_uint(data + at, addend, 8, c.big_endian);
	}
}

/* Some linkers leave a pointer zero in the file, and give its value only in a relocation. */
static bool relocate(const struct elf_file *binary, struct area area, uint8_t *data)
{
	GElf_Shdr header = elf_file_section(binary, ".rela.dyn").header;
	if (!header.sh_size)
		header = elf_file_section(binary, ".rela").header;
	if (elf_file_word_size(binary) != 8 ||
	    !elf_file_holds(binary, header.sh_offset, header.sh_size))
		return false;
	uint8_t entries[RELOCATIONS_AT_ONCE * sizeof(Elf64_Rela)];
	for (uint64_t done = 0; done < header.sh_size; done += sizeof entries) {
		size_t size = MIN(header.sh_size - done, sizeof entries);
		if (!stable_file_read(binary->stable, header.sh_offset + done, size, entries))
			return false;
		apply_relocations(binary, (struct bytes){ entries, size }, area, data);
	}
	return true;
}

/* It starts with the table's header and then its parts, which follow each other in the file. */
static bool looks_like_module(const uint64_t *words)
{
	uint64_t header_size = words[GO_MODULE_NAMES] - words[GO_MODULE_HEADER];
	if (!header_size || header_size > LARGEST_HEADER)
		return false;
	for (size_t i = GO_MODULE_NAMES; i <= GO_MODULE_FUNCTIONS; i += 3)
		if (!words[i + 1] || words[i + 1] != words[i + 2] || words[i + 3] < words[i])
			return false;
	return true;
}

static bool search(const struct elf_file *binary, struct bytes data, uint64_t *words)
{
	size_t word = elf_file_word_size(binary);
	for (struct cursor c = elf_file_cursor(binary, data); cursor_left(&c) >= word;) {
		struct cursor module = c;
		uint64_t header = cursor_word(&c, word);
		struct cursor next = c;
		if (!header || cursor_word(&next, word) - header - 1 >= LARGEST_HEADER)
			continue;
		for (size_t i = 0; i < GO_MODULE_WORDS; i++)
			words[i] = cursor_word(&module, word);
		if (looks_like_module(words))
			return true;
	}
	return false;
}

bool go_module_find(const struct elf_file *binary, uint64_t words[static GO_MODULE_WORDS])
{
	struct area area = find_area(binary);
	if (!area.size || !elf_file_holds(binary, area.offset, area.size))
		return false;
	size_t size = size_in_memory(area.size);
	uint8_t *data = malloc(size);
	if (!data) {
		stable_file_set_failure(binary->stable, ENOMEM);
		return false;
	}
	struct bytes bytes = { data, size };
	bool found = stable_file_read(binary->stable, area.offset, size, data) &&
		     (search(binary, bytes, words) ||
		      (relocate(binary, area, data) && search(binary, bytes, words)));
	free(data);
	return found;
}
