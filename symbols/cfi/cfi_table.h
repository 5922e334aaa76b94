/*
 * cfi_table: finds the FDE for an address in .eh_frame or .debug_frame. One thread at a time.
 *
 * An FDE holds the CFI instructions for one function, and a CIE what many FDEs have in common.
 * With .eh_frame_hdr as its index, a large table is read only where it is needed.
 */
#pragma once

#include "base/arena.h"
#include "symbols/elf/elf_file.h"
#include "symbols/elf/ranges.h"

/* Part of an entry, with the ELF address of its first byte: pointers may be relative to it. */
struct cfi_code {
	struct bytes bytes;
	uint64_t address;
};

struct cie {
	struct cfi_code instructions;
	uint64_t code_alignment, data_alignment, return_register;
	uint8_t pointer_encoding, address_size;
	bool big_endian, has_augmentation_data, is_signal_frame;
};

struct fde {
	uint64_t start, end;
	struct cie cie;
	struct cfi_code instructions;
	uint32_t checkpoints; /* for cfi_program.c; 0 until it sets it */
};

/* Zeroed has no FDEs. Failures to allocate show in elf_file_check(). */
struct cfi_table {
	const struct elf_file *file;
	bool is_debug_frame, lacked_memory;
	bool is_unreadable;	 /* a .debug_frame could not be decompressed */
	struct cfi_code section; /* empty if entries are read from the file one by one */
	uint8_t *decompressed;

	struct cfi_code index; /* .eh_frame_hdr's sorted pairs, and that section's address */
	struct ranges scanned; /* for a table without an index; the values are offsets */

	ARRAY(struct cie) cies;
	ARRAY(struct fde *) fdes;
	struct map cie_by_address, fde_by_address;
	struct arena arena;
};

/* Both borrow `file`, and tell whether it has such a table. */
bool cfi_table_open_eh_frame(struct cfi_table *table, const struct elf_file *file);
bool cfi_table_open_debug_frame(struct cfi_table *table, const struct elf_file *file);

/* An .eh_frame in memory. `format` is closed, but for the header; so check `lacked_memory`. */
void cfi_table_open_section(struct cfi_table *table, const struct elf_file *format,
			    struct cfi_code section);
void cfi_table_free(struct cfi_table *table);

/* NULL if no readable FDE covers the address. It lives as long as the table. */
struct fde *cfi_table_find(struct cfi_table *table, uint64_t address);

/* The LEB128 numbers of DWARF. Bits past the 64th are dropped. */
uint64_t cfi_read_unsigned(struct cursor *c);
uint64_t cfi_read_signed(struct cursor *c);

/* A pointer in the CIE's encoding. `base` is the ELF address of the cursor's first byte. */
uint64_t cfi_read_pointer(struct cursor *c, const struct cie *cie, uint64_t base);
