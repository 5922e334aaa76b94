#include "base/macros.h"

#if HAVE_LIBDW

#include "symbols/elf/dwarf_image.h"

#include <errno.h>

static const struct dwarf_image blank_image = {
	.header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, 0, EV_CURRENT },
		.e_type = ET_DYN,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct dwarf_image, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = 1,
		.e_shstrndx = 1,
	},
	.names = {
		[DEBUG_LINE_STR] = ".debug_line_str",
		[DEBUG_ARANGES] = ".debug_aranges",
		[DEBUG_ADDR] = ".debug_addr",
		[DEBUG_STR_OFFSETS] = ".debug_str_offsets",
		[DEBUG_ABBREV] = ".debug_abbrev",
		[DEBUG_RANGES] = ".debug_ranges",
		[DEBUG_RNGLISTS] = ".debug_rnglists",
		[DEBUG_LINE] = ".debug_line",
		[DEBUG_STR] = ".debug_str",
		[DEBUG_INFO] = ".debug_info",
		[DEBUG_SECTIONS] = ".shstrtab",
	},
};

const char *dwarf_section_name(enum dwarf_section section)
{
	return blank_image.names[section] + strlen(".debug_");
}

static void add_section(struct dwarf_image *image, size_t name, uint32_t type, const void *data,
			size_t size)
{
	size_t offset = (size_t)((const char *)data - (const char *)image);
	image->sections[image->header.e_shnum++] = (Elf64_Shdr){
		.sh_name = (uint32_t)(name * sizeof image->names[0]),
		.sh_type = type,
		.sh_offset = offset,
		.sh_size = size,
		.sh_addralign = 1,
	};
	image->size = MAX(image->size, offset + size);
}

static void to_file_order(void *items, size_t size, Elf_Type type, unsigned encoding)
{
	Elf_Data data = { .d_buf = items, .d_type = type, .d_version = EV_CURRENT, .d_size = size };
	elf64_xlatetof(&data, &data, encoding);
}

void dwarf_image_init(struct dwarf_image *image, const struct elf_file *file,
		      const struct bytes sections[DEBUG_SECTIONS])
{
	uint8_t encoding = elf_file_is_big_endian(file) ? ELFDATA2MSB : ELFDATA2LSB;
	*image = blank_image;
	image->header.e_ident[EI_DATA] = encoding;
	image->header.e_machine = file->header.e_machine;
	add_section(image, DEBUG_SECTIONS, SHT_STRTAB, image->names, sizeof image->names);
	for (size_t i = 0; i < DEBUG_SECTIONS; i++)
		if (sections[i].size)
			add_section(image, i, SHT_PROGBITS, sections[i].data, sections[i].size);
	to_file_order(&image->header, sizeof image->header, ELF_T_EHDR, encoding);
	to_file_order(image->sections, sizeof image->sections, ELF_T_SHDR, encoding);
}

void dwarf_image_init_as_dwo(struct dwarf_image *image, const struct elf_file *file,
			     const struct bytes sections[DEBUG_SECTIONS])
{
	dwarf_image_init(image, file, sections);
	for (size_t i = 0; i < DEBUG_SECTIONS; i++)
		memcpy(strchr(image->names[i], '\0'), ".dwo", sizeof ".dwo");
}

bool dwarf_view_open(struct dwarf_view *view, struct dwarf_image *image)
{
	errno = 0;
	view->elf = elf_memory((char *)image, image->size);
	view->handle = view->elf ? dwarf_begin_elf(view->elf, DWARF_C_READ, NULL) : NULL;
	return view->handle || errno != ENOMEM;
}

void dwarf_view_close(struct dwarf_view *view)
{
	dwarf_end(view->handle);
	elf_end(view->elf);
	*view = (struct dwarf_view){ 0 };
}

bool dwarf_view_root(const struct dwarf_view *view, uint64_t offset, Dwarf_Die *root)
{
	Dwarf_Off header = offset - view->start, next;
	size_t header_size;
	return view->handle &&
	       !dwarf_next_unit(view->handle, header, &next, &header_size, NULL, NULL, NULL, NULL,
				NULL, NULL) &&
	       dwarf_offdie(view->handle, header + header_size, root);
}

#endif
