#include "symbols/elf/bare_elf.h"

static const char names[] = "\0.text\0.shstrtab";

enum {
	NAME_OF_CODE = 1,
	NAME_OF_NAMES = 7,
	SECTION_OF_NAMES = 1,
};

void drop_bare_elf(struct bare_elf *elf)
{
	buffer_free(&elf->file);
	buffer_free(&elf->sections);
}

static void add_section(struct bare_elf *elf, GElf_Shdr section)
{
	struct buffer *out = &elf->sections;
	buffer_append_uint(out, section.sh_name, 4);
	buffer_append_uint(out, section.sh_type, 4);
	buffer_append_uint(out, section.sh_flags, elf->word_size);
	buffer_append_uint(out, section.sh_addr, elf->word_size);
	buffer_append_uint(out, section.sh_offset, elf->word_size);
	buffer_append_uint(out, section.sh_size, elf->word_size);
	buffer_append_zeros(out, 8 + 2 * elf->word_size);
	elf->section_count++;
}

void bare_elf_start(struct bare_elf *elf, const GElf_Ehdr *model)
{
	struct buffer *out = &elf->file;
	bool is_wide = model->e_ident[EI_CLASS] != ELFCLASS32;
	elf->word_size = is_wide ? 8 : 4;
	out->big_endian = elf->sections.big_endian = model->e_ident[EI_DATA] == ELFDATA2MSB;
	buffer_append(out, model->e_ident, EI_OSABI);
	buffer_append_zeros(out, EI_NIDENT - EI_OSABI);
	buffer_append_uint(out, ET_EXEC, 2);
	buffer_append_uint(out, model->e_machine, 2);
	buffer_append_uint(out, EV_CURRENT, 4);
	buffer_append_zeros(out, 3 * elf->word_size); /* the last of these is e_shoff */
	buffer_append_uint(out, model->e_flags, 4);
	buffer_append_uint(out, is_wide ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr), 2);
	buffer_append_zeros(out, 4);
	buffer_append_uint(out, is_wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr), 2);
	buffer_append_zeros(out, 2); /* e_shnum */
	buffer_append_uint(out, SECTION_OF_NAMES, 2);

	add_section(elf, (GElf_Shdr){ 0 });
	add_section(elf, (GElf_Shdr){ NAME_OF_NAMES, SHT_STRTAB, .sh_offset = out->size,
				      .sh_size = sizeof names });
	buffer_append(out, names, sizeof names);
}

void bare_elf_add_code(struct bare_elf *elf, uint64_t address, size_t offset)
{
	add_section(elf, (GElf_Shdr){ NAME_OF_CODE, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR,
				      address, offset, elf->file.size - offset });
}

bool bare_elf_finish(struct bare_elf *elf)
{
	struct buffer *out = &elf->file;
	buffer_append_zeros(out, (size_t)align_up(out->size, 8) - out->size);
	size_t table = out->size;
	buffer_append(out, elf->sections.data, elf->sections.size);
	if (out->failed || elf->sections.failed)
		return false;
	bool is_wide = elf->word_size == 8;
	store_uint(out->data + (is_wide ? offsetof(Elf64_Ehdr, e_shoff)
					: offsetof(Elf32_Ehdr, e_shoff)),
		   table, elf->word_size, out->big_endian);
	store_uint(out->data + (is_wide ? offsetof(Elf64_Ehdr, e_shnum)
					: offsetof(Elf32_Ehdr, e_shnum)),
		   elf->section_count, 2, out->big_endian);
	return true;
}
