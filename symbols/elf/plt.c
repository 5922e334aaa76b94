#include "symbols/elf/plt.h"

#include "base/cursor.h"
#include "base/map.h"
#include "base/text.h"
#include "symbols/elf/elf_symbols.h"

#include <stdlib.h>

struct stub {
	uint64_t start, end;
	uint64_t slot;
};

struct plt {
	const struct elf_file *file;
	uint64_t got;		  /* what i386 keeps in %ebx */
	struct elf_section slots; /* the relocations that lazy stubs refer to by number */
	ARRAY(struct stub) stubs;
	struct map names; /* from a slot to an index in `texts`; 0 until it has a name */
	ARRAY(const char *) texts;
};

bool plt_is_section(const char *name)
{
	return text_starts_with(name, ".plt") || !strcmp(name, ".iplt");
}

struct relocation {
	uint64_t slot, addend;
	size_t symbol;
};

/* Reads the next entry of a section of type SHT_REL or SHT_RELA. */
static bool read_relocation(const struct elf_file *file, uint32_t type, struct cursor *entries,
			    struct relocation *relocation)
{
	size_t word = elf_file_word_size(file);
	relocation->slot = cursor_word(entries, word);
	uint64_t info = cursor_word(entries, word);
	relocation->symbol = word == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
	relocation->addend = type == SHT_RELA ? cursor_word(entries, word) : 0;
	return cursor_ok(entries);
}

/* The slot of a lazy stub, or 0. */
static uint64_t slot_by_number(const struct plt *plt, size_t number)
{
	uint32_t type = plt->slots.header.sh_type;
	struct cursor entries =
		elf_file_cursor(plt->file, elf_section_bytes(plt->file, plt->slots));
	cursor_array(&entries, number, (type == SHT_RELA ? 3 : 2) * elf_file_word_size(plt->file),
		     "earlier entries");
	struct relocation relocation;
	return read_relocation(plt->file, type, &entries, &relocation) ? relocation.slot : 0;
}

static bool skip_code(struct cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);
	if (cursor_left(code) < size || memcmp(code->data + code->position, bytes, size) != 0)
		return false;
	code->position += size;
	return true;
}

static uint64_t sign_extend(uint64_t value, unsigned bits)
{
	return (value ^ BIT(bits - 1)) - BIT(bits - 1);
}

/* Each decoder yields the slot of a stub that starts at `address`, or 0 if none does. */

static uint64_t decode_x86(const struct plt *plt, struct cursor *code, uint64_t address)
{
	bool is_64_bit = plt->file->header.e_machine == EM_X86_64;
	bool landing_pad = skip_code(code, is_64_bit ? "\xf3\x0f\x1e\xfa" : "\xf3\x0f\x1e\xfb");
	if (landing_pad && skip_code(code, "\x68")) { /* push: the lazy half of a split stub */
		size_t number = cursor_u32(code, "index") / (is_64_bit ? 1 : sizeof(Elf32_Rel));
		return slot_by_number(plt, number);
	}
	if (skip_code(code, is_64_bit ? "\x41\xbb" : "\xb9")) /* mold's mov of the index */
		cursor_u32(code, "index");
	skip_code(code, "\xf2");		       /* bnd */
	if (!is_64_bit && skip_code(code, "\xff\xa3")) /* jmp *offset(%ebx) */
		return (uint32_t)(plt->got + cursor_u32(code, "offset"));
	if (!skip_code(code, "\xff\x25"))
		return 0;
	uint32_t operand = cursor_u32(code, "operand");
	return is_64_bit ? address + code->position + sign_extend(operand, 32) : operand;
}

static uint64_t decode_arm64(const struct plt *plt, struct cursor *code, uint64_t address)
{
	(void)plt;
	if (skip_code(code, "\x5f\x24\x03\xd5")) /* bti c */
		address += 4;
	uint32_t adrp = cursor_u32(code, "adrp x16"), load = cursor_u32(code, "ldr x17");
	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;
	uint64_t pages = sign_extend((adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3), 21);
	return ((address >> 12) + pages) * 4096 + (load >> 10 & 0xfff) * 8;
}

static uint64_t decode_arm(const struct plt *plt, struct cursor *code, uint64_t address)
{
	(void)plt;
	uint32_t high = cursor_u32(code, "add ip, pc"), middle = cursor_u32(code, "add ip, ip");
	uint32_t load = cursor_u32(code, "ldr pc");
	if (high >> 8 != 0xe28fc6 || middle >> 8 != 0xe28cca || load >> 12 != 0xe5bcf)
		return 0;
	return address + 8 + ((high & 0xff) << 20 | (middle & 0xff) << 12 | (load & 0xfff));
}

static uint64_t decode_s390(const struct plt *plt, struct cursor *code, uint64_t address)
{
	(void)plt;
	if (!skip_code(code, "\xc0\x10")) /* larl %r1 */
		return 0;
	return address + 2 * sign_extend(__builtin_bswap32(cursor_u32(code, "offset")), 32);
}

static uint64_t decode_riscv(const struct plt *plt, struct cursor *code, uint64_t address)
{
	(void)plt;
	uint32_t auipc = cursor_u32(code, "auipc t3"), load = cursor_u32(code, "ld t3");
	if ((auipc & 0xfff) != 0xe17 || (load & 0xfefff) != 0xe2e03)
		return 0;
	return address + sign_extend(auipc & 0xfffff000, 32) + sign_extend(load >> 20, 12);
}

static const struct stub_format {
	uint16_t machine;
	size_t alignment, longest;
	uint64_t (*decode)(const struct plt *plt, struct cursor *code, uint64_t address);
} stub_formats[] = {
	{ EM_X86_64, 8, 16, decode_x86 },    { EM_386, 8, 16, decode_x86 },
	{ EM_AARCH64, 4, 24, decode_arm64 }, { EM_ARM, 4, 16, decode_arm },
	{ EM_S390, 16, 32, decode_s390 },    { EM_RISCV, 16, 16, decode_riscv },
};

static bool find_stubs(struct plt *plt, const struct stub_format *format,
		       struct elf_section section)
{
	struct bytes bytes = elf_section_bytes(plt->file, section);
	size_t first = plt->stubs.count;
	for (size_t at = 0; at < bytes.size;) {
		struct cursor code = cursor_over(bytes.data + at, bytes.size - at, false);
		struct stub stub = { .start = section.header.sh_addr + at };
		stub.end = stub.start + MIN(format->longest, code.size);
		stub.slot = format->decode(plt, &code, stub.start);
		if (!stub.slot || !cursor_ok(&code)) {
			at += format->alignment;
			continue;
		}
		if (plt->stubs.count > first) {
			struct stub *previous = &plt->stubs.items[plt->stubs.count - 1];
			previous->end = MIN(previous->end, stub.start);
		}
		if (!ARRAY_PUSH(&plt->stubs, stub) || !map_put(&plt->names, stub.slot, 0))
			return false;
		at += align_up(code.position, format->alignment);
	}
	return true;
}

static bool name_slots(struct plt *plt, struct elf_section section, struct symbol_table *indirect,
		       struct error *err)
{
	struct elf_symbols symbols =
		elf_symbols_in(plt->file, elf_file_section_at(plt->file, section.header.sh_link));
	struct cursor entries = elf_file_cursor(plt->file, elf_section_bytes(plt->file, section));
	for (struct relocation relocation;
	     read_relocation(plt->file, section.header.sh_type, &entries, &relocation);) {
		if (map_get(&plt->names, relocation.slot))
			continue;
		const char *name = NULL;
		if (relocation.symbol)
			name = elf_symbols_at(&symbols, relocation.symbol, &(GElf_Sym){ 0 });
		else if (!symbol_table_find(indirect, relocation.addend, &name, err))
			return false;
		if (!name || !name[0])
			continue;
		if (!map_put(&plt->names, relocation.slot, (uint32_t)plt->texts.count) ||
		    !ARRAY_PUSH(&plt->texts, name))
			return FAIL_MEMORY(err);
	}
	return true;
}

static bool add_stub(const struct stub *stub, const char *target, struct symbol_table *table,
		     struct error *err)
{
	size_t length = strcspn(target, "@"); /* without its version */
	char *name = arena_alloc(&table->names, length + sizeof "@plt");
	if (!name)
		return FAIL_MEMORY(err);
	memcpy(mempcpy(name, target, length), "@plt", sizeof "@plt");
	return symbol_table_add(table, stub->start, stub->end, name, SYMBOL_GLOBAL, err);
}

static bool add_stubs(struct plt *plt, const struct stub_format *format,
		      struct symbol_table *indirect, struct symbol_table *table, struct error *err)
{
	if (!ARRAY_PUSH(&plt->texts, NULL))
		return FAIL_MEMORY(err);
	for (struct elf_section section = { 0 }; elf_file_next_section(plt->file, &section);)
		if (plt_is_section(section.name) && !find_stubs(plt, format, section))
			return FAIL_MEMORY(err);
	for (struct elf_section section = { 0 }; elf_file_next_section(plt->file, &section);) {
		bool relocates =
			section.header.sh_type == SHT_RELA || section.header.sh_type == SHT_REL;
		if (relocates && (section.header.sh_flags & SHF_ALLOC) &&
		    !name_slots(plt, section, indirect, err))
			return false;
	}
	for (size_t i = 0; i < plt->stubs.count; i++) {
		const struct stub *stub = &plt->stubs.items[i];
		const char *target = plt->texts.items[map_get(&plt->names, stub->slot)];
		if (target && !add_stub(stub, target, table, err))
			return false;
	}
	return true;
}

static struct elf_section either_section(const struct elf_file *file, const char *name,
					 const char *other)
{
	struct elf_section section = elf_file_section(file, name);
	return section.index ? section : elf_file_section(file, other);
}

bool plt_add_symbols(const struct elf_file *file, struct symbol_table *indirect,
		     struct symbol_table *table, struct error *err)
{
	struct plt plt = {
		.file = file,
		.got = either_section(file, ".got.plt", ".got").header.sh_addr,
		.slots = either_section(file, ".rela.plt", ".rel.plt"),
	};
	bool ok = true;
	for (size_t i = 0; i < COUNT_OF(stub_formats); i++)
		if (stub_formats[i].machine == file->header.e_machine)
			ok = add_stubs(&plt, &stub_formats[i], indirect, table, err);
	free(plt.stubs.items);
	free(plt.texts.items);
	map_free(&plt.names);
	return ok && elf_file_check(file, err);
}
