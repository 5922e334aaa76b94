#include "convert/firefox/thread_tables.h"

struct column {
	const char *key;
	const char *absent; /* the JSON for NO_INDEX, or for each row of a column without a field */
	bool has_field;
	uint8_t offset;
	enum firefox_table refers_to; /* TABLES for a plain number */
};

#define CONSTANT(key, json) \
	{                   \
		key, json   \
	}
#define NUMBER(key, row, field)                                        \
	{                                                              \
		key, "null", true, offsetof(struct row, field), TABLES \
	}
#define REFERENCE(key, row, field, table, absent)                     \
	{                                                             \
		key, absent, true, offsetof(struct row, field), table \
	}

static const struct column stack_columns[] = {
	REFERENCE("prefix", stack_row, parent, TABLE_STACKS, "null"),
	REFERENCE("frame", stack_row, frame, TABLE_FRAMES, "null"),
	{ 0 },
};

static const struct column frame_columns[] = {
	REFERENCE("func", frame_row, function, TABLE_FUNCTIONS, "null"),
	REFERENCE("nativeSymbol", frame_row, symbol, TABLE_SYMBOLS, "null"),
	NUMBER("inlineDepth", frame_row, inline_depth),
	NUMBER("line", frame_row, line),
	NUMBER("category", frame_row, category),
	CONSTANT("subcategory", "0"),
	CONSTANT("address", "-1"),
	CONSTANT("column", "null"),
	CONSTANT("innerWindowID", "0"),
	{ 0 },
};

static const struct column function_columns[] = {
	REFERENCE("name", function_row, name, TABLE_STRINGS, "null"),
	REFERENCE("fileName", function_row, file, TABLE_STRINGS, "null"),
	REFERENCE("resource", function_row, resource, TABLE_RESOURCES, "-1"),
	CONSTANT("isJS", "false"),
	CONSTANT("relevantForJS", "false"),
	CONSTANT("lineNumber", "null"),
	CONSTANT("columnNumber", "null"),
	{ 0 },
};

/* The viewer marks inlined frames by their symbols, and tells those apart by address alone. */
static const struct column symbol_columns[] = {
	REFERENCE("name", symbol_row, name, TABLE_STRINGS, "null"),
	NUMBER("libIndex", symbol_row, module),
	NUMBER("address", symbol_row, function),
	CONSTANT("functionSize", "null"),
	{ 0 },
};

static const struct column resource_columns[] = {
	REFERENCE("name", resource_row, name, TABLE_STRINGS, "null"),
	NUMBER("lib", resource_row, module),
	CONSTANT("type", "1"), /* a library */
	CONSTANT("host", "null"),
	{ 0 },
};

static const struct {
	const char *key;
	const struct column *columns;
} layouts[TABLE_STRINGS] = {
	[TABLE_STACKS] = { "stackTable", stack_columns },
	[TABLE_FRAMES] = { "frameTable", frame_columns },
	[TABLE_FUNCTIONS] = { "funcTable", function_columns },
	[TABLE_SYMBOLS] = { "nativeSymbols", symbol_columns },
	[TABLE_RESOURCES] = { "resourceTable", resource_columns },
};

bool thread_tables_init(struct thread_tables *tables, const struct firefox_tables *all,
			struct error *err)
{
	tables->all = all;
	for (enum firefox_table table = 0; table < TABLES; table++) {
		struct used_rows *used = &tables->used[table];
		size_t count = firefox_row_count(all, table);
		if (!(used->numbers = array_new_table(2 * count + 1, sizeof *used->numbers)))
			return FAIL_MEMORY(err);
		used->rows = used->numbers + count;
	}
	return true;
}

void drop_thread_tables(struct thread_tables *tables)
{
	for (size_t i = 0; i < TABLES; i++)
		free(tables->used[i].numbers);
}

/* The viewer needs each stack after its parent. */
static void add_stack(struct used_rows *used, const struct stack_row *stacks, uint32_t stack)
{
	for (uint32_t at = stack; at != NO_INDEX && !used->numbers[at]; at = stacks[at].parent)
		used->count++;
	uint32_t number = used->count;
	for (uint32_t at = stack; at != NO_INDEX && !used->numbers[at]; at = stacks[at].parent) {
		used->numbers[at] = number;
		used->rows[--number] = at;
	}
}

uint32_t thread_tables_use(struct thread_tables *tables, enum firefox_table table, uint32_t row)
{
	struct used_rows *used = &tables->used[table];
	if (used->numbers[row])
		return used->numbers[row] - 1;
	if (table == TABLE_STACKS) {
		add_stack(used, tables->all->stacks.items, row);
	} else {
		used->rows[used->count++] = row;
		used->numbers[row] = used->count;
	}
	return used->count - 1;
}

static void put_column(struct thread_tables *tables, enum firefox_table table,
		       const struct column *column, struct json_stream *stream)
{
	const struct used_rows *used = &tables->used[table];
	json_open_array(&stream->text, column->key);
	for (uint32_t i = 0; i < used->count; i++) {
		const uint32_t *row = firefox_row(tables->all, table, used->rows[i]);
		uint32_t value = column->has_field ? row[column->offset / sizeof *row] : NO_INDEX;
		if (value == NO_INDEX)
			json_put_literal(&stream->text, NULL, column->absent);
		else if (column->refers_to == TABLES)
			json_put_uint(&stream->text, NULL, value);
		else
			json_put_uint(&stream->text, NULL,
				      thread_tables_use(tables, column->refers_to, value));
		json_stream_drain(stream);
	}
	json_close_array(&stream->text);
}

static void put_strings(const struct thread_tables *tables, struct json_stream *stream)
{
	const struct used_rows *used = &tables->used[TABLE_STRINGS];
	json_open_array(&stream->text, "stringArray");
	for (uint32_t i = 0; i < used->count; i++) {
		json_put_text(&stream->text, NULL,
			      firefox_row(tables->all, TABLE_STRINGS, used->rows[i]));
		json_stream_drain(stream);
	}
	json_close_array(&stream->text);
}

void thread_tables_put(struct thread_tables *tables, struct json_stream *stream)
{
	for (enum firefox_table table = 0; table < TABLE_STRINGS; table++) {
		json_open_object(&stream->text, layouts[table].key);
		json_put_uint(&stream->text, "length", tables->used[table].count);
		for (const struct column *column = layouts[table].columns; column->key; column++)
			put_column(tables, table, column, stream);
		json_close_object(&stream->text);
	}
	put_strings(tables, stream);
	for (struct used_rows *used = tables->used; used < tables->used + TABLES; used++)
		while (used->count)
			used->numbers[used->rows[--used->count]] = 0;
}
