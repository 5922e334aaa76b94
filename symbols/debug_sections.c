#include "symbols/debug_sections.h"

#include "base/text.h"

#include <errno.h>
#include <zstd.h>

enum {
	COMPRESSED_WITH_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
	EXPANSION_LIMIT = 1032,	  /* the most that zlib can do, and far more than DWARF allows */
};

static unsigned content_of(const char *section_name)
{
	static const struct {
		const char *suffix;
		unsigned content;
	} sections[] = {
		{ "frame", DEBUG_FRAMES },     { "info", DEBUG_ENTRIES },
		{ "abbrev", DEBUG_ENTRIES },   { "str", DEBUG_ENTRIES },
		{ "line_str", DEBUG_ENTRIES }, { "str_offsets", DEBUG_ENTRIES },
		{ "addr", DEBUG_ENTRIES },     { "ranges", DEBUG_ENTRIES },
		{ "rnglists", DEBUG_ENTRIES }, { "aranges", DEBUG_ENTRIES },
		{ "line", DEBUG_LINES },
	};
	for (size_t i = 0; i < COUNT_OF(sections); i++)
		if (!strcmp(strchr(section_name, '_') + 1, sections[i].suffix))
			return sections[i].content;
	return 0;
}

static bool is_for_libdw(const char *name)
{
	return text_starts_with(name, ".debug_") || text_starts_with(name, ".zdebug_") ||
	       text_starts_with(name, ".gnu.debuglto_") || !strcmp(name, ".gnu_debugaltlink");
}

static bool inflate_zstd(struct elf_file *file, struct elf_section *section, uint64_t size)
{
	Elf_Data *data = elf_getdata(section->handle, NULL);
	size_t skip = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	if (!data || data->d_size < skip || size / EXPANSION_LIMIT > data->d_size)
		return false;
	void *inflated = arena_alloc(&file->inflated, size);
	if (!inflated) {
		errno = ENOMEM;
		return false;
	}
	if (ZSTD_decompress(inflated, size, (char *)data->d_buf + skip, data->d_size - skip) !=
	    size)
		return false;
	data->d_buf = inflated;
	data->d_size = size;
	data->d_type = ELF_T_BYTE;
	section->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	return true;
}

static bool inflate_section(struct elf_file *file, struct elf_section *section)
{
	GElf_Chdr compression;
	if (!(section->header.sh_flags & SHF_COMPRESSED))
		return true;
	if (!gelf_getchdr(section->handle, &compression))
		return false;
	if (compression.ch_type == COMPRESSED_WITH_ZSTD)
		return inflate_zstd(file, section, compression.ch_size);
	return elf_compress(section->handle, 0, 0) >= 0 &&
	       gelf_getshdr(section->handle, &section->header);
}

bool debug_sections_show(struct elf_file *file, unsigned content, bool *intact, struct error *err)
{
	for (struct elf_section section = { 0 }; elf_file_next_section(file, &section);) {
		if (!is_for_libdw(section.name) || section.header.sh_type == SHT_NOBITS)
			continue;
		bool shown = content_of(section.name) & content;
		errno = 0;
		if (shown && !inflate_section(file, &section)) {
			if (errno == ENOMEM)
				return FAIL_MEMORY(err);
			shown = *intact = false;
		}
		/* libdw passes over the members of section groups. */
		section.header.sh_flags &= ~(uint64_t)SHF_GROUP;
		section.header.sh_flags |= shown ? 0 : SHF_GROUP;
		gelf_update_shdr(section.handle, &section.header);
	}
	return true;
}
