#include "symbols/embedded.h"

#include "base/cursor.h"

enum {
	SIMPLEPERF_ELF_FILE = 2,
	SIMPLEPERF_DEX_FILE = 3,
	HIPERF_KERNEL = 0,
	LONGEST_KERNEL_FUNCTION = 64 << 10,
	PROTOBUF_NUMBER = 0,
	PROTOBUF_BYTES = 2,
};

/* One file's entry. Without `symbols` it is only stepped over. Damage shows in the cursor. */
struct entry {
	struct bytes path;
	struct embedded_symbols *symbols;
	bool lacks_sizes; /* its symbols come from kallsyms */
	bool out_of_memory;
};

/* C++ names are saved demangled. The brackets in "run:(main.js:3)" and "operator()" stay. */
static size_t size_without_parameters(struct bytes name)
{
	const char *text = (const char *)name.data;
	size_t size = strnlen(text, name.size), at = size;
	while (at && strchr(" &constvlaie", text[at - 1])) /* the letters of qualifiers */
		at--;
	if (!at || text[at - 1] != ')' || (at < size && text[at] != ' '))
		return size;
	for (size_t depth = 0; --at;) {
		depth += text[at] == ')';
		if (text[at] == '(' && !--depth)
			break;
	}
	bool is_operator = at >= 8 && !memcmp(text + at - 8, "operator", 8);
	return !at || is_operator || strchr(": ", text[at - 1]) ? size : at;
}

static void add_symbol(struct entry *entry, uint64_t start, uint64_t size, struct bytes name)
{
	if (!entry->symbols || !name.size)
		return;
	struct symbol_table *table = &entry->symbols->table;
	const char *text =
		arena_text(&table->names, (const char *)name.data, size_without_parameters(name));
	bool is_unsized = !size && entry->lacks_sizes;
	uint64_t end = add_saturating(start, is_unsized ? LONGEST_KERNEL_FUNCTION : size);
	struct error ignored;
	if (!text ||
	    !symbol_table_add(table, start, end, text, is_unsized ? SYMBOL_UNSIZED : 0, &ignored))
		entry->out_of_memory = true;
}

static void place_code(struct entry *entry, uint64_t address, uint64_t offset)
{
	if (entry->symbols) {
		entry->symbols->code_address = address;
		entry->symbols->code_offset = offset;
	}
}

static struct cursor cursor_within(const struct cursor *outer, struct bytes bytes)
{
	return cursor_over(bytes.data, bytes.size, outer->big_endian);
}

static struct bytes sized_bytes(struct cursor *c)
{
	return cursor_bytes(c, cursor_u32(c, "size"), "bytes");
}

static struct bytes terminated_bytes(struct cursor *c)
{
	const char *text = cursor_string(c, "text");
	return (struct bytes){ (const uint8_t *)text, strlen(text) };
}

static void adopt_failure(struct cursor *outer, const struct cursor *inner)
{
	if (!cursor_ok(inner))
		cursor_fail(outer, inner->bad_field, inner->bad_reason);
}

static void read_simpleperf(struct cursor *section, struct entry *entry)
{
	struct cursor c = cursor_within(section, sized_bytes(section));
	entry->path = terminated_bytes(&c);
	if (!entry->symbols)
		return;
	uint32_t type = cursor_u32(&c, "type");
	uint64_t address = cursor_u64(&c, "address");
	for (uint32_t left = cursor_u32(&c, "count"); left && cursor_ok(&c); left--) {
		uint64_t start = cursor_u64(&c, "start");
		uint32_t size = cursor_u32(&c, "size");
		add_symbol(entry, start, size, terminated_bytes(&c));
	}
	bool has_offset = type == SIMPLEPERF_ELF_FILE && cursor_left(&c);
	place_code(entry, address, has_offset ? cursor_u64(&c, "offset") : NO_OFFSET);
	entry->symbols->is_bytecode = type == SIMPLEPERF_DEX_FILE;
	adopt_failure(section, &c);
}

static uint64_t varint(struct cursor *c)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(c, "varint");
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
	cursor_fail(c, "varint", "is too long");
	return 0;
}

struct field {
	uint64_t number, value;
	struct bytes bytes;
};

static bool next_field(struct cursor *c, struct field *field)
{
	if (!cursor_left(c))
		return false;
	uint64_t key = varint(c);
	*field = (struct field){ .number = key >> 3, .value = varint(c) };
	if ((key & 7) == PROTOBUF_BYTES)
		field->bytes = cursor_bytes(c, field->value, "field");
	else if ((key & 7) != PROTOBUF_NUMBER)
		cursor_fail(c, "field", "has an unexpected type");
	return cursor_ok(c);
}

/* A field that is absent is zero. */
static struct field field_of(struct bytes message, uint64_t number)
{
	struct cursor c = cursor_over(message.data, message.size, false);
	for (struct field field; next_field(&c, &field);)
		if (field.number == number)
			return field;
	return (struct field){ 0 };
}

static void read_simpleperf_protobuf(struct cursor *section, struct entry *entry)
{
	enum {
		FILE_PATH = 1,
		FILE_TYPE = 2,
		FILE_ADDRESS = 3,
		FILE_SYMBOL = 4,
		FILE_ELF = 6
	};
	enum {
		SYMBOL_START = 1,
		SYMBOL_SIZE,
		SYMBOL_NAME,
		ELF_OFFSET = 1
	};
	struct bytes message = sized_bytes(section);
	entry->path = field_of(message, FILE_PATH).bytes;
	if (!entry->symbols)
		return;
	struct cursor c = cursor_within(section, message);
	for (struct field field; next_field(&c, &field);)
		if (field.number == FILE_SYMBOL)
			add_symbol(entry, field_of(field.bytes, SYMBOL_START).value,
				   field_of(field.bytes, SYMBOL_SIZE).value,
				   field_of(field.bytes, SYMBOL_NAME).bytes);
	struct field elf = field_of(message, FILE_ELF);
	place_code(entry, field_of(message, FILE_ADDRESS).value,
		   elf.number ? field_of(elf.bytes, ELF_OFFSET).value : NO_OFFSET);
	entry->symbols->is_bytecode = field_of(message, FILE_TYPE).value == SIMPLEPERF_DEX_FILE;
	adopt_failure(section, &c);
}

static void read_hiperf(struct cursor *c, struct entry *entry)
{
	entry->path = sized_bytes(c);
	entry->lacks_sizes = cursor_u32(c, "type") == HIPERF_KERNEL;
	uint64_t address = cursor_u64(c, "address");
	place_code(entry, address, cursor_u64(c, "offset"));
	sized_bytes(c); /* the build id */
	for (uint32_t left = cursor_u32(c, "count"); left && cursor_ok(c); left--) {
		uint64_t start = cursor_u64(c, "start");
		uint32_t size = cursor_u32(c, "size");
		add_symbol(entry, start, size, sized_bytes(c));
	}
}

static const struct dialect {
	unsigned feature;
	size_t header_size;
	void (*read)(struct cursor *section, struct entry *entry);
} dialects[] = {
	{ 128, 0, read_simpleperf },
	{ 132, 0, read_simpleperf_protobuf },
	{ 192, 4, read_hiperf },
};

bool embedded_symbols_present(const struct module_set *set)
{
	for (size_t i = 0; i < COUNT_OF(dialects); i++)
		if (set->recording->features[dialects[i].feature].size)
			return true;
	return false;
}

static bool index_entries(struct module_set *set, const struct dialect *dialect, struct cursor c)
{
	cursor_bytes(&c, dialect->header_size, "count");
	while (cursor_left(&c) && c.position < NO_INDEX) {
		uint32_t position = (uint32_t)c.position;
		struct entry entry = { 0 };
		dialect->read(&c, &entry);
		if (!entry.path.size)
			continue;
		size_t length = strnlen((const char *)entry.path.data, entry.path.size);
		uint32_t path = intern_add(&set->texts, entry.path.data, length);
		if (path == NO_INDEX ||
		    !map_put(&set->embedded_by_path, pair_key(dialect->feature, path), position))
			return false;
	}
	return map_put(&set->embedded_by_path, pair_key(dialect->feature, NO_INDEX), 0);
}

static bool find_entry(struct module_set *set, const struct dialect *dialect, const char *path,
		       struct cursor section, uint32_t *position)
{
	pthread_mutex_lock(&set->lock);
	bool indexed =
		map_get(&set->embedded_by_path, pair_key(dialect->feature, NO_INDEX)) != NO_INDEX ||
		index_entries(set, dialect, section);
	uint32_t number = intern_find(&set->texts, path, strlen(path));
	*position = number == NO_INDEX
			    ? NO_INDEX
			    : map_get(&set->embedded_by_path, pair_key(dialect->feature, number));
	pthread_mutex_unlock(&set->lock);
	return indexed;
}

bool embedded_symbols_load(struct module_set *set, const char *path,
			   struct embedded_symbols *symbols, struct error *err)
{
	for (size_t i = 0; i < COUNT_OF(dialects) && !symbols->table.symbols.count; i++) {
		struct bytes bytes = set->recording->features[dialects[i].feature];
		struct cursor section =
			cursor_over(bytes.data, bytes.size, set->recording->big_endian);
		uint32_t position = NO_INDEX;
		if (bytes.size && !find_entry(set, &dialects[i], path, section, &position))
			return FAIL_MEMORY(err);
		if (position == NO_INDEX)
			continue;
		struct entry entry = { .symbols = symbols };
		cursor_bytes(&section, position, "earlier entries");
		dialects[i].read(&section, &entry);
		if (entry.out_of_memory)
			return FAIL_MEMORY(err);
		if (!cursor_ok(&section))
			symbol_table_free(&symbols->table);
	}
	return symbol_table_sort(&symbols->table, err);
}

bool embedded_symbols_find(struct embedded_symbols *symbols, uint64_t offset,
			   uint64_t mapped_offset, const char **name, struct error *err)
{
	uint64_t code_offset =
		symbols->code_offset == NO_OFFSET ? mapped_offset : symbols->code_offset;
	uint64_t address = offset - code_offset + symbols->code_address;
	/* Bytecode frames point at the call itself, an even offset: undo the caller's minus 1. */
	if (symbols->is_bytecode)
		address = align_up(offset, 2);
	return symbol_table_find(&symbols->table, address, name, err);
}
