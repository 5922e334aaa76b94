#include "symbols/elf/elf_symbols.h"

#include "base/cursor.h"
#include "base/scoped.h"
#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <lzma.h>

enum {
	MINI_DEBUG_INFO_LIMIT = 256 << 20,
};

struct elf_symbols elf_symbols_in(const struct elf_file *file, struct elf_section section)
{
	return (struct elf_symbols){
		.entries = elf_getdata(section.handle, NULL),
		.names = elf_section_bytes(elf_file_section_at(file, section.header.sh_link)),
	};
}

/* What the file holds from `address` to the end of its segment. */
static struct cursor cursor_at_address(const struct elf_file *file, uint64_t address)
{
	struct bytes contents = elf_file_contents(file);
	struct cursor c = cursor_over(contents.data, contents.size, elf_file_is_big_endian(file));
	GElf_Phdr segment;
	for (size_t i = 0; address && elf_file_next_segment(file, &i, PT_LOAD, &segment);) {
		if (address - segment.p_vaddr < segment.p_filesz) {
			c.size = MIN(c.size, add_saturating(segment.p_offset, segment.p_filesz));
			cursor_bytes(&c, address - segment.p_vaddr + segment.p_offset, "address");
			return c;
		}
	}
	cursor_fail(&c, "address", "is in no segment");
	return c;
}

static uint64_t dynamic_value(const struct elf_file *file, int64_t tag)
{
	GElf_Phdr segment;
	if (!elf_file_next_segment(file, &(size_t){ 0 }, PT_DYNAMIC, &segment))
		return 0;
	Elf_Data *entries = elf_getdata_rawchunk(file->elf, (int64_t)segment.p_offset,
						 segment.p_filesz, ELF_T_DYN);
	GElf_Dyn entry;
	for (int i = 0; gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++)
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	return 0;
}

/* Only the hash tables tell how many dynamic symbols there are. */
static uint64_t count_dynamic_symbols(const struct elf_file *file)
{
	struct cursor c = cursor_at_address(file, dynamic_value(file, DT_GNU_HASH));
	if (!cursor_ok(&c)) {
		c = cursor_at_address(file, dynamic_value(file, DT_HASH));
		cursor_u32(&c, "bucket count");
		return cursor_u32(&c, "chain count");
	}
	uint32_t buckets = cursor_u32(&c, "bucket count");
	uint32_t first = cursor_u32(&c, "first symbol");
	uint32_t filter_words = cursor_u32(&c, "filter size");
	cursor_u32(&c, "filter shift");
	cursor_array(&c, filter_words, gelf_fsize(file->elf, ELF_T_ADDR, 1, EV_CURRENT), "filter");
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
	struct cursor entries = cursor_at_address(file, dynamic_value(file, DT_SYMTAB));
	struct cursor names = cursor_at_address(file, dynamic_value(file, DT_STRTAB));
	size_t size = gelf_fsize(file->elf, ELF_T_SYM, count_dynamic_symbols(file), EV_CURRENT);
	if (!size || size > cursor_left(&entries))
		return (struct elf_symbols){ 0 };
	return (struct elf_symbols){
		.entries =
			elf_getdata_rawchunk(file->elf, (int64_t)entries.position, size, ELF_T_SYM),
		.names = cursor_bytes(&names, dynamic_value(file, DT_STRSZ), "names"),
	};
}

static bool has_sections(const struct elf_file *file)
{
	return elf_nextscn(file->elf, NULL);
}

struct elf_symbols elf_symbols_of(const struct elf_file *file, uint32_t type)
{
	if (file->elf && type == SHT_DYNSYM && !has_sections(file))
		return symbols_without_sections(file);
	for (struct elf_section section = { 0 }; elf_file_next_section(file, &section);)
		if (section.header.sh_type == type)
			return elf_symbols_in(file, section);
	return (struct elf_symbols){ 0 };
}

const char *elf_symbols_at(struct elf_symbols symbols, size_t index, GElf_Sym *symbol)
{
	if (index > INT_MAX || !gelf_getsym(symbols.entries, (int)index, symbol))
		return NULL;
	return elf_string_at(symbols.names, symbol->st_name);
}

/* Labels such as "$x" and ".L1" mark places for tools, and mold's "f$plt" is named elsewhere. */
static bool is_marker(const GElf_Sym *symbol, const char *name)
{
	return !symbol->st_size &&
	       (name[0] == '$' || text_starts_with(name, ".L") || text_ends_with(name, "$plt") ||
		text_ends_with(name, "$pltgot"));
}

static bool is_chosen(const GElf_Sym *symbol, enum elf_symbol_choice choice)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);
	if (symbol->st_shndx == SHN_UNDEF ||
	    (symbol->st_shndx >= SHN_LORESERVE && symbol->st_shndx != SHN_XINDEX))
		return false;
	if (choice == ELF_INDIRECT_FUNCTIONS)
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
	GElf_Shdr header;
	if (!gelf_getshdr(elf_getscn(file->elf, index), &header) ||
	    !(header.sh_flags & SHF_EXECINSTR))
		return 0;
	/* All sections of a relocatable file start at 0, so only one can have addresses. */
	if (file->header.e_type != ET_REL ||
	    !strcmp(elf_file_section_at(file, index).name, ".text"))
		last->address = add_saturating(header.sh_addr, header.sh_size);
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
	struct bytes bytes = elf_section_bytes(index);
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

static bool add_table(const struct elf_file *file, uint32_t type, enum elf_symbol_choice choice,
		      struct symbol_table *table, struct error *err)
{
	errno = 0;
	struct elf_symbols symbols = elf_symbols_of(file, type);
	if (errno == ENOMEM)
		return FAIL_MEMORY(err);
	bool sectioned = has_sections(file);
	struct elf_section unwind_index = { 0 };
	if (!elf_file_has_symtab(file))
		unwind_index = elf_file_section(file, ".eh_frame_hdr");
	struct code_end last = { 0 };
	GElf_Sym symbol;
	const char *name;
	for (size_t i = 0; (name = elf_symbols_at(symbols, i, &symbol)); i++) {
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
		if (!symbol_table_add(table, start, end, name, flags_of(&symbol), err))
			return false;
	}
	return true;
}

bool elf_symbols_add(const struct elf_file *file, enum elf_symbol_choice choice,
		     struct symbol_table *table, struct error *err)
{
	return add_table(file, SHT_SYMTAB, choice, table, err) &&
	       add_table(file, SHT_DYNSYM, choice, table, err);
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
	struct bytes compressed = elf_section_bytes(elf_file_section(file, ".gnu_debugdata"));
	if (!compressed.size)
		return true;
	SCOPED(buffer) struct buffer image = { 0 };
	lzma_ret result = read_xz(compressed, &image);
	if (result == LZMA_MEM_ERROR)
		return FAIL_MEMORY(err);
	if (result == LZMA_STREAM_END &&
	    !elf_file_open_copy(mini, (struct bytes){ image.data, image.size }, err))
		return false;
	elf_file_release_fd(mini);
	return true;
}
