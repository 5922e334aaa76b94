/* The layouts are those of DWARF 5, section 6.4.1, and of the LSB's "Exception Frames". */
#include "symbols/cfi/cfi_table.h"

#include "symbols/elf/debug_section.h"

#include <errno.h>
#include <stdlib.h>

/* DW_EH_PE_*. The low four bits give a pointer's format, and the next three what it counts from. */
enum {
	POINTER_WORD = 0x00,
	POINTER_ULEB128 = 0x01,
	POINTER_U16 = 0x02,
	POINTER_U32 = 0x03,
	POINTER_U64 = 0x04,
	POINTER_SLEB128 = 0x09,
	POINTER_S16 = 0x0a,
	POINTER_S32 = 0x0b,
	POINTER_S64 = 0x0c,
	POINTER_FORMAT = 0x0f,
	POINTER_FROM_ITSELF = 0x10,
	POINTER_FROM_INDEX = 0x30,
	POINTER_OMITTED = 0xff,
};

enum {
	LARGEST_READ_WHOLE = 256 << 10,
	USUAL_ENTRY_SIZE = 256,
	INDEX_PAIR_SIZE = 8,
};

static uint64_t read_leb128(struct cursor *c, bool is_signed)
{
	uint64_t value = 0, shift = 0;
	uint8_t byte;
	do {
		byte = cursor_u8(c, "number");
		if (shift < 64)
			value |= (uint64_t)(byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80);
	return is_signed && (byte & 0x40) && shift < 64 ? value | -BIT(shift) : value;
}

uint64_t cfi_read_unsigned(struct cursor *c)
{
	return read_leb128(c, false);
}

uint64_t cfi_read_signed(struct cursor *c)
{
	return read_leb128(c, true);
}

static uint64_t read_number(struct cursor *c, uint8_t encoding, size_t address_size)
{
	switch (encoding & POINTER_FORMAT) {
	case POINTER_WORD:
		return cursor_word(c, address_size);
	case POINTER_ULEB128:
		return cfi_read_unsigned(c);
	case POINTER_SLEB128:
		return cfi_read_signed(c);
	case POINTER_U16:
		return cursor_u16(c, "pointer");
	case POINTER_S16:
		return (uint64_t)(int16_t)cursor_u16(c, "pointer");
	case POINTER_U32:
		return cursor_u32(c, "pointer");
	case POINTER_S32:
		return (uint64_t)(int32_t)cursor_u32(c, "pointer");
	case POINTER_U64:
	case POINTER_S64:
		return cursor_u64(c, "pointer");
	default:
		cursor_fail(c, "pointer", "has an unknown format");
		return 0;
	}
}

uint64_t cfi_read_pointer(struct cursor *c, const struct cie *cie, uint64_t base)
{
	uint64_t own_address = base + c->position;
	uint64_t value = read_number(c, cie->pointer_encoding, cie->address_size);
	unsigned origin = cie->pointer_encoding & ~(unsigned)POINTER_FORMAT;
	if (origin == POINTER_FROM_ITSELF)
		value += own_address;
	else if (origin)
		cursor_fail(c, "pointer", "has an unknown base");
	return cie->address_size == 4 ? (uint32_t)value : value;
}

static bool out_of_memory(struct cfi_table *table)
{
	table->lacked_memory = true;
	if (elf_file_is_open(table->file))
		stable_file_set_failure(table->file->stable, ENOMEM);
	return false;
}

/* A CIE or an FDE. The cursor stands after its id; `address` is that of the cursor's first byte. */
struct entry {
	struct cursor c;
	uint64_t address;
	bool is_cie;
	uint64_t cie_address;
};

/* The size of the entry at the cursor, with its length field; 0 for the end of the table. */
static uint64_t read_entry_size(struct cursor *c)
{
	uint64_t length = cursor_u32(c, "length");
	if (length == UINT32_MAX)
		length = cursor_u64(c, "length");
	return length ? add_saturating(length, c->position) : 0;
}

static struct bytes read_entry_from_file(struct cfi_table *table, uint64_t address)
{
	const struct bytes none = { 0 };
	struct stable_file *stable = table->file->stable;
	uint64_t offset, left;
	uint8_t start[USUAL_ENTRY_SIZE];
	if (!elf_file_locate(table->file, address, &offset, &left) ||
	    !stable_file_read(stable, offset, MIN(left, sizeof start), start))
		return none;
	struct cursor c =
		elf_file_cursor(table->file, (struct bytes){ start, MIN(left, sizeof start) });
	uint64_t size = read_entry_size(&c);
	if (!size || size > left)
		return none;
	uint8_t *copy = arena_alloc(&table->arena, size_in_memory(size));
	if (!copy)
		out_of_memory(table);
	else if (size <= c.size)
		return (struct bytes){ memcpy(copy, start, size), size };
	return copy && stable_file_read(stable, offset, size, copy) ? (struct bytes){ copy, size }
								    : none;
}

/* In .debug_frame, which is not loaded, the address of an entry is its offset. */
static bool read_entry(struct cfi_table *table, uint64_t address, struct entry *entry)
{
	struct bytes bytes = table->section.bytes;
	uint64_t offset = address - table->section.address;
	if (offset < bytes.size)
		bytes = (struct bytes){ bytes.data + offset, bytes.size - offset };
	else if (table->index.bytes.size)
		bytes = read_entry_from_file(table, address);
	else
		return false;

	struct cursor c = elf_file_cursor(table->file, bytes);
	uint64_t size = read_entry_size(&c);
	if (!size || size > c.size)
		return false;
	c.size = size;
	uint64_t id_address = address + c.position;
	size_t id_size = c.position > 4 ? 8 : 4;
	uint64_t id = cursor_word(&c, id_size);
	*entry = (struct entry){ .c = c, .address = address };
	entry->is_cie = id == (!table->is_debug_frame ? 0 : id_size == 8 ? UINT64_MAX : UINT32_MAX);
	entry->cie_address = table->is_debug_frame ? id : id_address - id;
	return cursor_ok(&c);
}

static struct cfi_code rest_of(struct entry *entry)
{
	uint64_t address = entry->address + entry->c.position;
	return (struct cfi_code){ cursor_bytes(&entry->c, cursor_left(&entry->c), "instructions"),
				  address };
}

/* The letters say what `data` holds. An unknown one hides the meaning of the rest. */
static bool read_augmentation(const char *letters, struct cursor data, struct cie *cie)
{
	for (; *letters && strchr("RPLSBG", *letters); letters++) {
		if (*letters == 'R')
			cie->pointer_encoding = cursor_u8(&data, "encoding");
		else if (*letters == 'P')
			read_number(&data, cursor_u8(&data, "encoding"), cie->address_size);
		else if (*letters == 'L')
			cursor_u8(&data, "encoding");
		else if (*letters == 'S')
			cie->is_signal_frame = true;
	}
	return cursor_ok(&data) && !strchr(letters, 'R');
}

static bool read_cie(struct cfi_table *table, uint64_t address, struct cie *cie)
{
	struct entry entry;
	if (!read_entry(table, address, &entry) || !entry.is_cie)
		return false;
	struct cursor *c = &entry.c;
	*cie = (struct cie){ .address_size = (uint8_t)elf_file_word_size(table->file),
			     .big_endian = c->big_endian };
	uint8_t version = cursor_u8(c, "version");
	const char *letters = cursor_string(c, "augmentation");
	if (version == 4) {
		cie->address_size = cursor_u8(c, "address size");
		if (cursor_u8(c, "segment size") ||
		    (cie->address_size != 4 && cie->address_size != 8))
			return false;
	}
	cie->code_alignment = cfi_read_unsigned(c);
	cie->data_alignment = cfi_read_signed(c);
	cie->return_register = version == 1 ? cursor_u8(c, "register") : cfi_read_unsigned(c);
	cie->has_augmentation_data = letters[0] == 'z';
	struct bytes data = { 0 };
	if (cie->has_augmentation_data)
		data = cursor_bytes(c, cfi_read_unsigned(c), "augmentation data");
	else if (letters[strspn(letters, "SBG")])
		return false;
	cie->instructions = rest_of(&entry);
	return (version == 1 || version == 3 || version == 4) && cursor_ok(c) &&
	       read_augmentation(letters + cie->has_augmentation_data,
				 elf_file_cursor(table->file, data), cie);
}

static bool find_cie(struct cfi_table *table, uint64_t address, struct cie *cie)
{
	uint32_t number = map_get(&table->cie_by_address, address);
	if (number != NO_INDEX) {
		*cie = table->cies.items[number];
		return cie->address_size;
	}
	/* A bad one is kept too, zeroed, so that it is read only once. */
	if (!read_cie(table, address, cie))
		*cie = (struct cie){ 0 };
	if (!ARRAY_PUSH(&table->cies, *cie) ||
	    !map_put(&table->cie_by_address, address, (uint32_t)table->cies.count - 1))
		return out_of_memory(table);
	return cie->address_size;
}

static bool read_fde(struct cfi_table *table, struct entry *entry, struct fde *fde)
{
	*fde = (struct fde){ 0 };
	if (entry->is_cie || !find_cie(table, entry->cie_address, &fde->cie))
		return false;
	struct cursor *c = &entry->c;
	fde->start = cfi_read_pointer(c, &fde->cie, entry->address);
	fde->end = fde->start + read_number(c, fde->cie.pointer_encoding, fde->cie.address_size);
	if (fde->cie.has_augmentation_data)
		cursor_bytes(c, cfi_read_unsigned(c), "augmentation data");
	fde->instructions = rest_of(entry);
	return cursor_ok(c) && fde->start < fde->end;
}

static void scan_section(struct cfi_table *table)
{
	uint64_t size = MIN(table->section.bytes.size, NO_INDEX);
	for (uint64_t offset = 0; offset < size;) {
		struct entry entry;
		struct fde fde;
		if (!read_entry(table, table->section.address + offset, &entry))
			break;
		/* Linkers give discarded functions the address 0. */
		if (read_fde(table, &entry, &fde) && fde.start &&
		    !ARRAY_PUSH(&table->scanned, (struct range){ .start = fde.start,
								 .end = fde.end,
								 .value = (uint32_t)offset }))
			out_of_memory(table);
		offset += entry.c.size;
	}
	ranges_sort(table->scanned.items, table->scanned.count);
}

static struct cfi_code read_index_section(const struct elf_file *file)
{
	struct elf_section section = elf_file_section(file, ".eh_frame_hdr");
	if (section.index)
		return (struct cfi_code){ elf_section_bytes(file, section),
					  section.header.sh_addr };
	GElf_Phdr segment;
	if (!elf_file_next_segment(file, &(size_t){ 0 }, PT_GNU_EH_FRAME, &segment))
		return (struct cfi_code){ 0 };
	return (struct cfi_code){ elf_file_bytes(file, segment.p_offset, segment.p_filesz),
				  segment.p_vaddr };
}

/* Takes the index if it has the form that all linkers write. Gives .eh_frame's address, or 0. */
static uint64_t read_index(struct cfi_table *table)
{
	struct cfi_code header = read_index_section(table->file);
	struct cursor c = elf_file_cursor(table->file, header.bytes);
	if (cursor_u8(&c, "version") != 1)
		return 0;
	struct cie format = { .pointer_encoding = cursor_u8(&c, "encoding"),
			      .address_size = (uint8_t)elf_file_word_size(table->file) };
	uint8_t count_encoding = cursor_u8(&c, "encoding");
	uint8_t pair_encoding = cursor_u8(&c, "encoding");
	uint64_t eh_frame = cfi_read_pointer(&c, &format, header.address);
	if (!cursor_ok(&c))
		return 0;
	if (count_encoding != POINTER_OMITTED &&
	    pair_encoding == (POINTER_FROM_INDEX | POINTER_S32)) {
		uint64_t count = read_number(&c, count_encoding, format.address_size);
		table->index = (struct cfi_code){ cursor_array(&c, count, INDEX_PAIR_SIZE, "pairs"),
						  header.address };
	}
	return eh_frame;
}

bool cfi_table_open_eh_frame(struct cfi_table *table, const struct elf_file *file)
{
	table->file = file;
	GElf_Shdr section = elf_file_section(file, ".eh_frame").header;
	if (section.sh_type == SHT_NOBITS || elf_file_is_debug_only(file))
		return false;
	uint64_t address = read_index(table);
	bool has_index = table->index.bytes.size;
	if (!section.sh_size && address &&
	    elf_file_locate(file, address, &section.sh_offset, &section.sh_size))
		section.sh_addr = address;
	/* Without a build id, a file can't be read again once it is touched or renamed. */
	if (!has_index || !file->build_id.size || section.sh_size <= LARGEST_READ_WHOLE)
		table->section =
			(struct cfi_code){ elf_file_bytes(file, section.sh_offset, section.sh_size),
					   section.sh_addr };
	if (!has_index)
		scan_section(table);
	return has_index || table->section.bytes.size;
}

bool cfi_table_open_debug_frame(struct cfi_table *table, const struct elf_file *file)
{
	struct debug_section section;
	debug_section_open(&section, file, "frame");
	if (!section.size) {
		table->is_unreadable |= section.is_unreadable;
		return false;
	}
	table->file = file;
	table->is_debug_frame = true;
	table->decompressed = section.data = malloc(section.size);
	if (!section.data)
		return out_of_memory(table);
	if (debug_section_fetch(&section, 0, section.size) && !section.is_unreadable)
		table->section.bytes = (struct bytes){ section.data, section.size };
	table->is_unreadable |= section.is_unreadable;
	debug_section_close(&section);
	scan_section(table);
	return true;
}

void cfi_table_open_section(struct cfi_table *table, const struct elf_file *format,
			    struct cfi_code section)
{
	table->file = format;
	table->section = section;
	scan_section(table);
}

void cfi_table_free(struct cfi_table *table)
{
	free(table->decompressed);
	free(table->scanned.items);
	free(table->cies.items);
	free(table->fdes.items);
	map_free(&table->cie_by_address);
	map_free(&table->fde_by_address);
	arena_free(&table->arena);
}

/* Word 0 of a pair is a function's address, and word 1 that of its FDE. */
static uint64_t index_word(const struct cfi_table *table, size_t pair, size_t word)
{
	uint32_t distance = load_u32(table->index.bytes.data + pair * INDEX_PAIR_SIZE + 4 * word,
				     elf_file_is_big_endian(table->file));
	uint64_t address = table->index.address + (uint64_t)(int32_t)distance;
	return elf_file_word_size(table->file) == 4 ? (uint32_t)address : address;
}

/* The address of the only FDE that may cover `address`. */
static bool locate_fde(const struct cfi_table *table, uint64_t address, uint64_t *entry_address)
{
	if (!table->index.bytes.size) {
		uint32_t offset = ranges_find(table->scanned.items, table->scanned.count, address);
		*entry_address = table->section.address + offset;
		return offset != NO_INDEX;
	}
	size_t low = 0, high = table->index.bytes.size / INDEX_PAIR_SIZE;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (index_word(table, middle, 0) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	*entry_address = low ? index_word(table, low - 1, 1) : 0;
	return low;
}

/* A bad FDE is kept too, covering nothing, so that it is read only once. */
static struct fde *load_fde(struct cfi_table *table, uint64_t entry_address)
{
	uint32_t number = map_get(&table->fde_by_address, entry_address);
	if (number != NO_INDEX)
		return table->fdes.items[number];
	struct fde *fde = arena_alloc(&table->arena, sizeof *fde);
	if (!fde || !ARRAY_PUSH(&table->fdes, fde) ||
	    !map_put(&table->fde_by_address, entry_address, (uint32_t)table->fdes.count - 1)) {
		out_of_memory(table);
		return NULL;
	}
	struct entry entry;
	if (!read_entry(table, entry_address, &entry) || !read_fde(table, &entry, fde))
		*fde = (struct fde){ 0 };
	return fde;
}

struct fde *cfi_table_find(struct cfi_table *table, uint64_t address)
{
	uint64_t entry_address;
	struct fde *fde =
		locate_fde(table, address, &entry_address) ? load_fde(table, entry_address) : NULL;
	return fde && fde->start <= address && address < fde->end ? fde : NULL;
}
