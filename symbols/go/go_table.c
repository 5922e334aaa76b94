#include "symbols/go/go_table.h"

#include "symbols/cfi/cfi_table.h"
#include "symbols/go/go_module.h"

#define MAGIC_1_18 0xfffffff0u
#define MAGIC_1_20 0xfffffff1u

enum {
	INDEX_ENTRY_SIZE = 8,
	SERIES_OF_INLINED_CALLS = 2,
	FUNCDATA_OF_INLINE_TREE = 3,
	TREES_TO_VERIFY = 16,
};

static struct cursor cursor_from(const struct go_table *table, struct bytes bytes, uint64_t at)
{
	struct cursor c = elf_file_cursor(table->binary, bytes);
	cursor_bytes(&c, at, "offset");
	return c;
}

/* The table has checked that the index holds `function_count + 1` entries. */
static uint32_t index_field(const struct go_table *table, size_t number, size_t field)
{
	return load_u32(table->functions.data + INDEX_ENTRY_SIZE * number + 4 * field,
			elf_file_is_big_endian(table->binary));
}

/* NULL unless a name starts there. */
static const char *name_at(struct bytes names, uint32_t offset)
{
	const char *name = elf_string_at(names, offset);
	return name[0] && (!offset || !name[-1]) ? name : NULL;
}

static uint32_t item_or(const struct go_table *table, struct bytes items, size_t index,
			uint32_t otherwise)
{
	return index < items.size / 4
		       ? load_u32(items.data + 4 * index, elf_file_is_big_endian(table->binary))
		       : otherwise;
}

bool go_function_numbered(const struct go_table *table, uint32_t number,
			  struct go_function *function)
{
	if (number >= table->function_count)
		return false;
	uint32_t start = index_field(table, number, 0), end = index_field(table, number + 1, 0);
	struct cursor c = cursor_from(table, table->functions, index_field(table, number, 1));
	bool is_that_function = cursor_u32(&c, "entry") == start && start < end;
	function->entry = table->text + start;
	function->size = end - start;
	function->name = name_at(table->names, cursor_u32(&c, "name"));
	cursor_bytes(&c, 8, "arguments and deferreturn");
	function->sp_depths = cursor_u32(&c, "pcsp");
	function->files = cursor_u32(&c, "pcfile");
	function->lines = cursor_u32(&c, "pcln");
	uint32_t series_count = cursor_u32(&c, "npcdata");
	function->unit = cursor_u32(&c, "unit");
	cursor_bytes(&c, table->has_start_lines ? 5 : 1, "start line and id");
	function->flags = cursor_u8(&c, "flags");
	cursor_u8(&c, "padding");
	uint8_t funcdata_count = cursor_u8(&c, "nfuncdata");
	struct bytes series = cursor_array(&c, series_count, 4, "pcdata");
	struct bytes funcdata = cursor_array(&c, funcdata_count, 4, "funcdata");
	function->inlined_calls = item_or(table, series, SERIES_OF_INLINED_CALLS, 0);
	function->inline_tree = item_or(table, funcdata, FUNCDATA_OF_INLINE_TREE, UINT32_MAX);
	return cursor_ok(&c) && is_that_function && function->name;
}

bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *function)
{
	uint32_t low = 0, high = table->function_count;
	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;
		if (index_field(table, middle, 0) <= address - table->text)
			low = middle;
		else
			high = middle;
	}
	return go_function_numbered(table, low, function) &&
	       address - function->entry < function->size;
}

/* A series is pairs of a change of value, in zigzag form, and a length of code. */
static bool next_value(const struct go_table *table, struct cursor *c, struct go_value *value)
{
	uint32_t change = (uint32_t)cfi_read_unsigned(c);
	if (!change && value->end)
		return false;
	uint64_t length = (uint32_t)cfi_read_unsigned(c) * (uint64_t)table->instruction_unit;
	if (!cursor_ok(c) || !length || length > UINT32_MAX - value->end)
		return false;
	value->value =
		(int32_t)((uint32_t)value->value + (change & 1 ? ~(change >> 1) : change >> 1));
	value->start = value->end;
	value->end += (uint32_t)length;
	return true;
}

bool go_value_at(const struct go_table *table, uint32_t series, uint32_t offset,
		 struct go_value *found)
{
	struct cursor c = cursor_from(table, table->values, series);
	*found = (struct go_value){ .value = -1 };
	while (series && next_value(table, &c, found))
		if (offset < found->end)
			return true;
	return false;
}

bool go_first_depth(const struct go_table *table, const struct go_function *function,
		    struct go_value *depth)
{
	return go_value_at(table, function->sp_depths, 0, depth) &&
	       go_value_at(table, function->sp_depths, depth->end, depth);
}

const char *go_file_name(const struct go_table *table, const struct go_function *function,
			 int32_t number)
{
	uint64_t index = (uint64_t)function->unit + (uint32_t)number;
	return number < 0 ? NULL
			  : name_at(table->files, item_or(table, table->units,
							  size_in_memory(index), UINT32_MAX));
}

bool go_inlined_call(const struct go_table *table, const struct go_function *function,
		     int32_t number, struct go_inlined_call *call)
{
	uint8_t entry[20];
	size_t size = table->has_start_lines ? 16 : 20, name = table->has_start_lines ? 4 : 12;
	if (!table->funcdata || function->inline_tree == UINT32_MAX || number < 0 ||
	    !go_read(table->binary,
		     table->funcdata + function->inline_tree + (uint64_t)number * size, size,
		     entry))
		return false;
	bool big_endian = elf_file_is_big_endian(table->binary);
	call->name = name_at(table->names, load_u32(entry + name, big_endian));
	call->call_offset = load_u32(entry + name + 4, big_endian);
	return call->name && call->call_offset < function->size;
}

/* Opening. */

/* Zeros would pass for the first name in the table, so some other name has to turn up. */
static bool inline_trees_make_sense(const struct go_table *table)
{
	struct go_function function;
	struct go_inlined_call call;
	bool has_other_name = false;
	for (uint32_t i = 0, seen = 0; i < table->function_count && seen < TREES_TO_VERIFY; i++) {
		if (!go_function_numbered(table, i, &function) ||
		    function.inline_tree == UINT32_MAX)
			continue;
		if (!go_inlined_call(table, &function, 0, &call))
			return false;
		has_other_name |= call.name != (const char *)table->names.data;
		seen++;
	}
	return has_other_name;
}

/* Fields are added to the module without a new magic number, so each place is tried. */
static void find_funcdata(struct go_table *table, const uint64_t *module)
{
	for (size_t i = GO_MODULE_FIRST_FUNCDATA; i < GO_MODULE_WORDS; i++) {
		table->funcdata = module[i];
		if (table->funcdata && inline_trees_make_sense(table))
			return;
	}
	table->funcdata = 0;
}

static bool read_header(struct go_table *table, struct cursor *c)
{
	size_t word = elf_file_word_size(table->binary);
	uint32_t magic = cursor_u32(c, "magic");
	cursor_u16(c, "padding");
	table->instruction_unit = cursor_u8(c, "instruction unit");
	bool has_word_size = cursor_u8(c, "word size") == word;
	uint64_t function_count = cursor_word(c, word);
	cursor_array(c, 2, word, "file count and text");
	table->function_count = (uint32_t)function_count;
	table->has_start_lines = magic == MAGIC_1_20;

	struct bytes *parts[] = { &table->names, &table->units, &table->files, &table->values,
				  &table->functions };
	uint64_t start = cursor_word(c, word);
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		uint64_t end = i + 1 < COUNT_OF(parts) ? cursor_word(c, word) : c->size;
		if (start > end || end > c->size)
			return false;
		*parts[i] = (struct bytes){ c->data + start, (size_t)(end - start) };
		start = end;
	}
	return cursor_ok(c) && (magic == MAGIC_1_18 || magic == MAGIC_1_20) && has_word_size &&
	       function_count < UINT32_MAX && table->functions.size >= 4 &&
	       function_count <= (table->functions.size - 4) / INDEX_ENTRY_SIZE;
}

bool go_table_open(struct go_table *table, const struct elf_file *binary)
{
	uint64_t module[GO_MODULE_WORDS], offset, left;
	*table = (struct go_table){ 0 };
	if (!go_module_find(binary, module) ||
	    !elf_file_locate(binary, module[GO_MODULE_HEADER], &offset, &left))
		return false;
	uint64_t size = add_saturating(module[GO_MODULE_FUNCTIONS] - module[GO_MODULE_HEADER],
				       module[GO_MODULE_FUNCTIONS + 1]);
	if (size > left)
		return false;

	struct go_table opened = { .binary = binary, .text = module[GO_MODULE_TEXT] };
	struct cursor c = elf_file_cursor(binary, elf_file_bytes(binary, offset, size));
	/* The ends differ if a linker split the code, and then the offsets don't give addresses. */
	if (!c.size || !read_header(&opened, &c) ||
	    opened.text + index_field(&opened, opened.function_count, 0) !=
		    module[GO_MODULE_LAST_PC])
		return false;
	find_funcdata(&opened, module);
	*table = opened;
	return true;
}
