#include "symbols/elf/elf_symbols.h"

#include "base/cursor.h"
#include "base/scoped.h"
#include "base/text.h"

#include <lzma.h>

enum {
	MINI_DEBUG_INFO_LIMIT = 256 << 20,
	HASH_TABLE_LIMIT = 16 << 20, /* its size is not stored; this fits millions of symbols */
};

static struct elf_symbols symbols_from(const struct elf_file *file, struct bytes entries,
				       struct bytes names)
{
	return (struct elf_symbols){ entries, names, elf_file_word_size(file) == 8,
				     elf_file_is_big_endian(file) };
}

static size_t entry_size(bool is_64_bit)
{
	return is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

struct elf_symbols elf_symbols_in(const struct elf_file *file, struct elf_section section)
{
	if (section.header.sh_type != SHT_SYMTAB && section.header.sh_type != SHT_DYNSYM)
		return (struct elf_symbols){ 0 };
	struct elf_section names = elf_file_section_at(file, section.header.sh_link);
	return symbols_from(file, elf_section_bytes(file, section), elf_section_bytes(file, names));
}

/* Up to `size` bytes from `address`; fewer if its segment ends before. */
static struct bytes bytes_at_address(const struct elf_file *file, uint64_t address, uint64_t size)
{
	uint64_t offset, left;
	if (!address || !elf_file_locate(file, address, &offset, &left))
		return (struct bytes){ 0 };
	return elf_file_bytes(file, offset, MIN(size, left));
}

static uint64_t dynamic_value(const struct elf_file *file, uint64_t wanted)
{
	GElf_Phdr segment;
	if (!elf_file_next_segment(file, &(size_t){ 0 }, PT_DYNAMIC, &segment))
		return 0;
	struct cursor c =
		elf_file_cursor(file, elf_file_bytes(file, segment.p_offset, segment.p_filesz));
	for (uint64_t tag; (tag = cursor_word(&c, elf_file_word_size(file))) != DT_NULL;) {
		uint64_t value = cursor_word(&c, elf_file_word_size(file));
		if (tag == wanted)
			return value;
	}
	return 0;
}

/* Up to `size` bytes of the table that the dynamic segment lists under `tag`. */
static struct bytes dynamic_table(const struct elf_file *file, uint64_t tag, uint64_t size)
{
	return bytes_at_address(file, dynamic_value(file, tag), size);
}

/* Only the hash tables tell how many dynamic symbols there are. */
static uint64_t count_dynamic_symbols(const struct elf_file *file)
{
	struct cursor c = elf_file_cursor(file, dynamic_table(file, DT_GNU_HASH, HASH_TABLE_LIMIT));
	if (!c.size) {
		c = elf_file_cursor(file, dynamic_table(file, DT_HASH, 8));
		cursor_u32(&c, "bucket count");
		return cursor_u32(&c, "chain count");
	}
	uint32_t buckets = cursor_u32(&c, "bucket count");
	uint32_t first = cursor_u32(&c, "first symbol");
	uint32_t filter_words = cursor_u32(&c, "filter size");
	cursor_u32(&c, "filter shift");
	cursor_array(&c, filter_words, elf_file_word_size(file), "filter");
	uint64_t last = first;
	for (uint32_t i = 0; i < buckets && cursor_ok(&c); i++) {
		uint32_t start = cursor_u32(&c, "bucket");
		last = MAX(last, start);
	}
	cursor_array(&c, last - first, 4, "chains");
	while (cursor_ok(&c) && !(cursor_u32(&c, "chain") & 1))
		last++;
	return cursor_ok(&c) ? last + 1 : 0;
}

static struct elf_symbols symbols_without_sections(const struct elf_file *file)
{
	uint64_t size = count_dynamic_symbols(file) * entry_size(elf_file_word_size(file) == 8);
	struct bytes entries = dynamic_table(file, DT_SYMTAB, size);
	if (entries.size < size)
		return (struct elf_symbols){ 0 };
	return symbols_from(file, entries,
			    dynamic_table(file, DT_STRTAB, dynamic_value(file, DT_STRSZ)));
}

static bool has_sections(const struct elf_file *file)
{
	return elf_file_section_at(file, 1).index;
}

struct elf_symbols elf_symbols_of(const struct elf_file *file, uint32_t type)
{
	if (type == SHT_DYNSYM && !has_sections(file))
		return symbols_without_sections(file);
	for (struct elf_section section = { 0 }; elf_file_next_section(file, &section);)
		if (section.header.sh_type == type)
			return elf_symbols_in(file, section);
	return (struct elf_symbols){ 0 };
}

/* Loads a member of the Elf32_Sym or Elf64_Sym at `entry`. */
#define FIELD(class, member, bits) \
	load_u##bits(entry + offsetof(Elf##class##_Sym, member), symbols->big_endian)

const char *elf_symbols_at(const struct elf_symbols *symbols, size_t index, GElf_Sym *symbol)
{
	uint64_t at = (uint64_t)index * entry_size(symbols->is_64_bit);
	if (at + entry_size(symbols->is_64_bit) > symbols->entries.size)
		return NULL;
	const uint8_t *entry = symbols->entries.data + at;
	if (symbols->is_64_bit)
		*symbol = (GElf_Sym){ .st_name = FIELD(64, st_name, 32),
				      .st_info = entry[offsetof(Elf64_Sym, st_info)],
				      .st_shndx = FIELD(64, st_shndx, 16),
				      .st_value = FIELD(64, st_value, 64),
				      .st_size = FIELD(64, st_size, 64) };
	else
		*symbol = (GElf_Sym){ .st_name = FIELD(32, st_name, 32),
				      .st_info = entry[offsetof(Elf32_Sym, st_info)],
				      .st_shndx = FIELD(32, st_shndx, 16),
				      .st_value = FIELD(32, st_value, 32),
				      .st_size = FIELD(32, st_size, 32) };
	return elf_string_at(symbols->names, symbol->st_name);
}

/* "$x" and ".L1" are labels for tools, not functions. mold's "f$plt" is a stub: plt.c names it. */
static bool is_marker(const GElf_Sym *symbol, const char *name)
{
	return !symbol->st_size &&
	       (name[0] == '$' || text_starts_with(name, ".L") || text_ends_with(name, "$plt") ||
		text_ends_with(name, "$pltgot"));
}

static bool is_chosen(const GElf_Sym *symbol, struct elf_symbol_choice choice)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);
	if (symbol->st_shndx == SHN_UNDEF ||
	    (symbol->st_shndx >= SHN_LORESERVE && symbol->st_shndx != SHN_XINDEX))
		return false;
	if (choice.only_indirect_functions)
		return type == STT_GNU_IFUNC;
	return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE ||
	       type == STT_OBJECT;
}

/* Where a section's code ends, or 0 if it has none. Symbols of one section tend to be adjacent. */
struct code_end {
	size_t section;
	uint64_t address;
};

static uint64_t end_of_code(const struct elf_file *file, size_t index, struct code_end *last)
{
	if (index == last->section)
		return last->address;
	*last = (struct code_end){ .section = index };
	struct elf_section section = elf_file_section_at(file, index);
	if (!(section.header.sh_flags & SHF_EXECINSTR))
		return 0;
	/* All sections of a relocatable file start at 0, so only one can have addresses. */
	if (file->header.e_type != ET_REL || !strcmp(section.name, ".text"))
		last->address = add_saturating(section.header.sh_addr, section.header.sh_size);
	return last->address;
}

/*
 * In a stripped file, only the index of unwind rules shows where unexported functions start. This
 * gives the first start after `address`, if the index is in the form that all linkers write.
 */
static uint64_t next_function(const struct elf_file *file, struct elf_section index,
			      uint64_t address)
{
	static const uint8_t usual_form[] = { 1, 0x1b, 0x03, 0x3b };
	const size_t header_size = 12, row_size = 8;
	struct bytes bytes = elf_section_bytes(file, index);
	uint64_t next = UINT64_MAX;
	if (bytes.size < header_size || memcmp(bytes.data, usual_form, sizeof usual_form) != 0)
		return next;
	bool big_endian = elf_file_is_big_endian(file);
	size_t low = 0;
	size_t high =
		MIN(load_u32(bytes.data + 8, big_endian), (bytes.size - header_size) / row_size);
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		uint32_t distance =
			load_u32(bytes.data + header_size + middle * row_size, big_endian);
		uint64_t start = index.header.sh_addr + (uint64_t)(int32_t)distance;
		if (start > address) {
			next = start;
			high = middle;
		} else {
			low = middle + 1;
		}
	}
	return next;
}

static unsigned flags_of(const GElf_Sym *symbol)
{
	unsigned binding = GELF_ST_BIND(symbol->st_info);
	return (binding == STB_GLOBAL ? SYMBOL_GLOBAL : 0) |
	       (binding == STB_WEAK ? SYMBOL_WEAK : 0) | (symbol->st_size ? 0 : SYMBOL_UNSIZED);
}

static bool add_table(const struct elf_file *file, uint32_t type, struct elf_symbol_choice choice,
		      struct symbol_table *table, struct error *err)
{
	struct elf_symbols symbols = elf_symbols_of(file, type);
	bool sectioned = has_sections(file);
	struct elf_section unwind_index = { 0 };
	if (!elf_file_has_symtab(file))
		unwind_index = elf_file_section(file, ".eh_frame_hdr");
	struct code_end last = { 0 };
	GElf_Sym symbol;
	const char *name;
	for (size_t i = 0; (name = elf_symbols_at(&symbols, i, &symbol)); i++) {
		if (!is_chosen(&symbol, choice) || is_marker(&symbol, name))
			continue;
		uint64_t end = 0;
		if (sectioned && symbol.st_shndx != SHN_XINDEX &&
		    !(end = end_of_code(file, symbol.st_shndx, &last)))
			continue;
		uint64_t start = symbol.st_value;
		if (file->header.e_machine == EM_ARM && GELF_ST_TYPE(symbol.st_info) != STT_OBJECT)
			start &= ~BIT(0); /* which marks Thumb code */
		if (symbol.st_size)
			end = add_saturating(start, symbol.st_size);
		else
			end = MIN(end, next_function(file, unwind_index, start));
		if (choice.only_at && !address_set_meets(choice.only_at, start, end))
			continue;
		if (!symbol_table_add(table, start, end, name, flags_of(&symbol), err))
			return false;
	}
	return true;
}

bool elf_symbols_add(const struct elf_file *file, struct elf_symbol_choice choice,
		     struct symbol_table *table, struct error *err)
{
	return add_table(file, SHT_SYMTAB, choice, table, err) &&
	       add_table(file, SHT_DYNSYM, choice, table, err) && elf_file_check(file, err);
}

/* LZMA_STREAM_END if all of it was read. */
static lzma_ret read_xz(struct bytes compressed, struct buffer *image)
{
	const size_t step = 64 << 10;
	lzma_stream xz = { .next_in = compressed.data, .avail_in = compressed.size };
	lzma_ret result = lzma_stream_decoder(&xz, MINI_DEBUG_INFO_LIMIT, LZMA_CONCATENATED);
	while (result == LZMA_OK && image->size <= MINI_DEBUG_INFO_LIMIT) {
		xz.next_out = buffer_reserve(image, step);
		xz.avail_out = step;
		result = xz.next_out ? lzma_code(&xz, LZMA_FINISH) : LZMA_MEM_ERROR;
		image->size += step - xz.avail_out;
	}
	lzma_end(&xz);
	return result;
}

bool elf_symbols_open_mini(const struct elf_file *file, struct elf_file *mini, struct error *err)
{
	struct bytes compressed = elf_section_bytes(file, elf_file_section(file, ".gnu_debugdata"));
	if (!compressed.size)
		return true;
	SCOPED(buffer) struct buffer image = { 0 };
	lzma_ret result = read_xz(compressed, &image);
	if (result == LZMA_MEM_ERROR)
		return FAIL_MEMORY(err);
	return result != LZMA_STREAM_END ||
	       elf_file_open_copy(mini, (struct bytes){ image.data, image.size }, err);
}
