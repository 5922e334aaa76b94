/*
 * dwarf_image: shows DWARF sections that are in memory to libdw, as an ELF image.
 *
 * Only the header belongs to one image. The sections lie after it in the same allocation, where
 * other images may share them. None of those bytes may change while a view is open.
 */
#pragma once

#include "symbols/elf/elf_file.h"

#include <elfutils/libdw.h>

/* By rising usual size. */
enum dwarf_section {
	DEBUG_LINE_STR,
	DEBUG_ARANGES,
	DEBUG_ADDR,
	DEBUG_STR_OFFSETS,
	DEBUG_ABBREV,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_LINE,
	DEBUG_STR,
	DEBUG_INFO,
	DEBUG_SECTIONS,
};

/* Without ".debug_". */
const char *dwarf_section_name(enum dwarf_section section);

struct dwarf_image {
	Elf64_Ehdr header;
	Elf64_Shdr sections[2 + DEBUG_SECTIONS];
	char names[DEBUG_SECTIONS + 1][24];
	size_t size;
};

/* Takes the byte order and machine of `file`. Empty sections are left out. */
void dwarf_image_init(struct dwarf_image *image, const struct elf_file *file,
		      const struct bytes sections[DEBUG_SECTIONS]);

/* The same, with the names that the sections of a .dwo file have. */
void dwarf_image_init_as_dwo(struct dwarf_image *image, const struct elf_file *file,
			     const struct bytes sections[DEBUG_SECTIONS]);

/* A libdw handle on an image, for one thread at a time. Zeroed is closed. */
struct dwarf_view {
	Dwarf *handle;
	Elf *elf;
	uint64_t start, end; /* the part of the file's .debug_info that the image has as its own */
};

/* Leaves `handle` NULL if libdw refuses the image. False when memory runs out. */
MUST_CHECK bool dwarf_view_open(struct dwarf_view *view, struct dwarf_image *image);
void dwarf_view_close(struct dwarf_view *view);

/* The root entry of the unit at `offset` in the file's .debug_info. */
bool dwarf_view_root(const struct dwarf_view *view, uint64_t offset, Dwarf_Die *root);
