/*
 * dwarf_store: one file's DWARF in memory, and libdw handles on parts of it.
 *
 * Given the file itself, libdw would map it, decompress every section, and open other files
 * unchecked. So it gets ELF images made in memory, which hold only what is needed, decompressed.
 * Most DWARF is in .debug_info, and a profile needs few of its units. That section is therefore
 * split into slices of whole units. A slice is read on first use, and gets an image of its own, in
 * which it is all of .debug_info. The images share the other sections.
 *
 * Offsets here count from the start of the file's .debug_info. Any thread may use a store.
 * Calls without an `err` report a lack of memory through elf_file_check().
 */
#pragma once

#include "symbols/elf/dwarf_image.h"

struct dwarf_store;

struct dwarf_store_options {
	bool lines;
	bool one_slice; /* for a dwz file, in which libdw itself follows references */
	unsigned jobs;
};

/* Borrows `file`, and reads the shared sections. */
struct dwarf_store *dwarf_store_new(const struct elf_file *file, struct dwarf_store_options options,
				    struct error *err);
void dwarf_store_free(struct dwarf_store *store); /* after its views; accepts NULL */

const struct elf_file *dwarf_store_file(const struct dwarf_store *store);

/* Whether any of the DWARF has proved unreadable. Its readers add their findings. */
bool dwarf_store_is_damaged(struct dwarf_store *store);
void dwarf_store_note_damage(struct dwarf_store *store);

/* A cursor over any section but .debug_info. */
struct cursor dwarf_store_section(const struct dwarf_store *store, enum dwarf_section which);

/* The offset of the unit with this number. False past the last. */
bool dwarf_store_unit(struct dwarf_store *store, size_t number, uint64_t *offset);

/* The number of the slice that holds `offset`, or NO_INDEX. */
uint32_t dwarf_store_slice_at(struct dwarf_store *store, uint64_t offset);

/* The caller closes a view. Its handle is NULL if the slice can't be read. */
struct dwarf_view dwarf_store_view(struct dwarf_store *store, uint32_t slice);

/* The same, but a large unit ends soon after its root entry. Only one may be open at a time. */
struct dwarf_view dwarf_store_view_of_roots(struct dwarf_store *store, uint32_t slice);

/* A view of a small unit that the caller made, with the file's addresses and ranges. */
struct dwarf_view dwarf_store_view_of_stand_in(struct dwarf_store *store, struct bytes info,
					       struct bytes abbreviations);
