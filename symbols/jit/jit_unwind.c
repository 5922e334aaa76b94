#include "symbols/jit/jit_unwind.h"

#include <stdlib.h>

enum {
	TABLE_SIZE_LIMIT = 256 << 10, /* a table is searched once for each address */
	CODE_SIZE_LIMIT = 1 << 30,
	CODE_ADDRESS = 0x1000, /* any but 0, which marks a discarded function */
};

struct jit_unwind_reader {
	struct elf_file format; /* only its header is set */
	struct cfi *cfi;
	struct intern questions;
	ARRAY(const struct unwind_rule *) answers;
};

void jit_unwind_free(struct jit_unwind *unwind)
{
	struct jit_unwind_reader *reader = unwind->reader;
	if (reader) {
		cfi_free(reader->cfi);
		intern_free(&reader->questions);
		free(reader->answers.items);
		free(reader);
	}
	intern_free(&unwind->tables);
	map_free(&unwind->table_by_function);
	*unwind = (struct jit_unwind){ 0 };
}

bool jit_unwind_parse(struct jit_unwind *unwind, struct cursor *c)
{
	uint64_t size = cursor_u64(c, "size"), index_size = cursor_u64(c, "index size");
	cursor_u64(c, "mapped size");
	if (index_size > size)
		cursor_fail(c, "index size", "is larger than the whole");
	/* The .eh_frame_hdr comes last. V8 writes one alone for code without rules. */
	struct bytes data = cursor_bytes(c, size, "tables");
	unwind->waiting_plus_one = 0;
	if (!cursor_ok(c) || size == index_size || size - index_size > TABLE_SIZE_LIMIT)
		return true;
	unwind->waiting_plus_one =
		intern_add(&unwind->tables, data.data, data.size - (size_t)index_size) + 1;
	return unwind->waiting_plus_one;
}

bool jit_unwind_assign(struct jit_unwind *unwind, uint32_t function)
{
	uint32_t table = unwind->waiting_plus_one - 1;
	unwind->waiting_plus_one = 0;
	return table == NO_INDEX || map_put(&unwind->table_by_function, function, table);
}

static bool make_reader(struct jit_unwind *unwind, struct jit_machine machine, struct error *err)
{
	struct jit_unwind_reader *reader = calloc(1, sizeof *reader);
	if (!reader)
		return FAIL_MEMORY(err);
	GElf_Ehdr *header = &reader->format.header;
	header->e_machine = machine.number;
	header->e_ident[EI_CLASS] = machine.number == EM_386 ? ELFCLASS32 : ELFCLASS64;
	header->e_ident[EI_DATA] = machine.big_endian ? ELFDATA2MSB : ELFDATA2LSB;
	if (!(reader->cfi = cfi_new(&reader->format, &reader->format, NULL, err))) {
		free(reader);
		return false;
	}
	unwind->reader = reader;
	return true;
}

bool jit_unwind_find(struct jit_unwind *unwind, struct jit_machine machine, uint32_t function,
		     uint64_t size, uint64_t offset, const struct unwind_rule **rule,
		     struct error *err)
{
	*rule = NULL;
	uint32_t table = map_get(&unwind->table_by_function, function);
	if (table == NO_INDEX || size > CODE_SIZE_LIMIT)
		return true;
	if (!unwind->reader && !make_reader(unwind, machine, err))
		return false;

	struct jit_unwind_reader *reader = unwind->reader;
	uint64_t table_address = CODE_ADDRESS + align_up(size, 8);
	const uint64_t question[] = { table, table_address, offset };
	uint32_t number = intern_find(&reader->questions, question, sizeof question);
	if (number < reader->answers.count) {
		*rule = reader->answers.items[number];
		return true;
	}
	if (!cfi_find_in_section(reader->cfi, unwind->tables.entries.items[table], table_address,
				 CODE_ADDRESS + offset, rule, err))
		return false;
	if (!ARRAY_RESERVE(&reader->answers, reader->answers.count + 1) ||
	    intern_add(&reader->questions, question, sizeof question) == NO_INDEX)
		return FAIL_MEMORY(err);
	reader->answers.items[reader->answers.count++] = *rule;
	return true;
}
