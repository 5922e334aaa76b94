#include "symbols/kernel/kallsyms.h"

#include "base/key_sort.h"
#include "symbols/text_line.h"

#include <stdlib.h>

enum {
	PAGE = 4096,
};

void kallsyms_free(struct kallsyms *table)
{
	arena_free(&table->names);
	intern_free(&table->modules);
	free(table->symbols.items);
	*table = (struct kallsyms){ 0 };
}

/* "ADDRESS TYPE NAME" and perhaps "[MODULE]". */
struct listed_symbol {
	uint64_t address;
	char type;
	struct text_line name, module;
};

static size_t length_of(struct text_line text)
{
	return (size_t)(text.end - text.at);
}

static bool split_off_module(struct listed_symbol *symbol)
{
	struct text_line rest = symbol->name;
	while (rest.at < rest.end && !is_line_blank(*rest.at))
		rest.at++;
	symbol->name.end = rest.at;
	text_line_skip_blanks(&rest);
	if (length_of(rest) < 3 || *rest.at != '[')
		return false;
	symbol->module = (struct text_line){ rest.at + 1, rest.end - 1 };
	return true;
}

static bool parse_line(struct text_line line, struct listed_symbol *symbol)
{
	if (!text_line_hex(&line, &symbol->address) || length_of(line) < 3 ||
	    !is_line_blank(line.at[1]))
		return false;
	symbol->type = *line.at++;
	text_line_skip_blanks(&line);
	symbol->name = line;
	symbol->module = (struct text_line){ 0 };
	return line.end[-1] != ']' || split_off_module(symbol);
}

/* A fast path for nearly every line of a 64-bit kernel: "ffffffffXXXXXXXX T NAME". */
static bool parse_usual_line(const char *line, size_t size, struct listed_symbol *symbol)
{
	enum {
		TYPE_AT = 17,
		NAME_AT = 19,
	};
	uint32_t high = UINT32_MAX, low;
	if (size <= NAME_AT || line[TYPE_AT - 1] != ' ' || line[TYPE_AT] < 'A' ||
	    line[TYPE_AT + 1] != ' ' || line[NAME_AT] <= ' ' || line[size - 1] <= ' ' ||
	    line[size - 1] == ']' || !parse_eight_digits(line + 8, &low) ||
	    (memcmp(line, "ffffffff", 8) != 0 && !parse_eight_digits(line, &high)))
		return false;
	*symbol = (struct listed_symbol){ (uint64_t)high << 32 | low,
					  line[TYPE_AT],
					  { line + NAME_AT, line + size } };
	return true;
}

/* Arm's mapping symbols, such as $x, lie inside functions. Absolute symbols are no addresses. */
static bool is_ignored(const struct listed_symbol *symbol)
{
	return *symbol->name.at == '$' || symbol->type == 'a' || symbol->type == 'A';
}

/*
 * In many kernels half of the symbols are "__pfx_NAME", the padding just before NAME. So NAME
 * points into the copy of "__pfx_NAME". `last` is the latest copy.
 */
static const char *keep_name(struct kallsyms *table, struct text_line name, struct text_line *last)
{
	size_t length = length_of(name);
	if (last->at && length + strlen("__pfx_") == length_of(*last) &&
	    !memcmp(last->end - length, name.at, length))
		return last->end - length;
	const char *copy = arena_text(&table->names, name.at, length);
	if (copy)
		*last = (struct text_line){ copy, copy + length };
	return copy;
}

static bool add_symbol(struct kallsyms *table, const struct listed_symbol *listed,
		       struct text_line *last_name)
{
	char type = (char)(listed->type | ('a' - 'A'));
	struct kernel_symbol symbol = {
		.address = listed->address,
		.name = keep_name(table, listed->name, last_name),
		.is_code = type == 't' || type == 'w',
	};
	if (listed->module.at) {
		uint32_t number =
			intern_add(&table->modules, listed->module.at, length_of(listed->module));
		if (number >= INT32_MAX)
			return false;
		symbol.module = number + 1;
	}
	size_t count = table->symbols.count;
	table->needs_sorting |= count && symbol.address < table->symbols.items[count - 1].address;
	return symbol.name && count < UINT32_MAX && ARRAY_PUSH(&table->symbols, symbol);
}

bool kallsyms_add(struct kallsyms *table, struct bytes text, struct error *err)
{
	bool has_nul = text.size && memchr(text.data, 0, text.size);
	struct text_line last_name = { 0 };
	for (size_t at = 0, size; at < text.size; at += size + 1) {
		const char *line = (const char *)text.data + at;
		const char *newline = memchr(line, '\n', text.size - at);
		size = newline ? (size_t)(newline - line) : text.size - at;
		struct listed_symbol listed;
		bool is_valid = parse_usual_line(line, size, &listed) ||
				parse_line(text_line_of(line, size), &listed);
		if (!is_valid || is_ignored(&listed) || (has_nul && memchr(line, 0, size)))
			continue;
		if (!listed.address)
			table->has_hidden = true;
		else if (!add_symbol(table, &listed, &last_name))
			return FAIL_MEMORY(err);
	}
	return true;
}

/* Aliases keep the order of their lines. */
bool kallsyms_sort(struct kallsyms *table, struct error *err)
{
	size_t count = table->symbols.count;
	if (!table->needs_sorting)
		return true;
	struct numbered_key *keys = array_new_table(count, sizeof *keys);
	for (uint32_t i = 0; keys && i < count; i++)
		keys[i] = (struct numbered_key){ table->symbols.items[i].address, i };
	struct kernel_symbol *sorted =
		keys && key_sort(keys, count) ? array_new_table(count, sizeof *sorted) : NULL;
	if (sorted) {
		for (size_t i = 0; i < count; i++)
			sorted[i] = table->symbols.items[keys[i].number];
		free(table->symbols.items);
		table->symbols.items = sorted;
		table->symbols.capacity = count;
		table->needs_sorting = false;
	}
	free(keys);
	return sorted || FAIL_MEMORY(err);
}

const char *kallsyms_module_of(const struct kallsyms *table, const struct kernel_symbol *symbol)
{
	return symbol->module ? intern_text(&table->modules, symbol->module - 1) : "";
}

static bool is_in(const struct kallsyms *table, const struct kernel_symbol *symbol,
		  const char *module)
{
	return symbol->module ? !strcmp(kallsyms_module_of(table, symbol), module) : !module[0];
}

static bool ends_a_section(const char *name)
{
	return !strcmp(name, "_etext") || !strcmp(name, "_einittext");
}

const struct kernel_symbol *kallsyms_find(const struct kallsyms *table, const char *module,
					  uint64_t address)
{
	const struct kernel_symbol *symbols = table->symbols.items;
	size_t next = 0;
	for (size_t high = table->symbols.count; next < high;) {
		size_t middle = next + (high - next) / 2;
		if (symbols[middle].address <= address)
			next = middle + 1;
		else
			high = middle;
	}
	if (!next)
		return NULL;

	/* Nothing says where a module's last function ends, so it gets the next page at most. */
	uint64_t start = symbols[next - 1].address;
	bool is_last = next == table->symbols.count || !is_in(table, &symbols[next], module);
	if (is_last && address / PAGE - start / PAGE > 1)
		return NULL;
	const struct kernel_symbol *found = NULL;
	for (size_t i = next; i-- > 0 && symbols[i].address == start;) {
		if (ends_a_section(symbols[i].name))
			return NULL;
		if (!found && symbols[i].is_code && is_in(table, &symbols[i], module))
			found = &symbols[i];
	}
	return found;
}

uint64_t kallsyms_address_of(const struct kallsyms *table, const char *name)
{
	for (size_t i = 0; i < table->symbols.count; i++) {
		const struct kernel_symbol *symbol = &table->symbols.items[i];
		if (symbol->name[0] == name[0] && !symbol->module && !strcmp(symbol->name, name))
			return symbol->address;
	}
	return 0;
}

uint64_t kallsyms_module_start(const struct kallsyms *table, const char *module)
{
	for (size_t i = 0; i < table->symbols.count; i++) {
		const struct kernel_symbol *symbol = &table->symbols.items[i];
		if (symbol->is_code && symbol->module && is_in(table, symbol, module))
			return symbol->address;
	}
	return 0;
}

void kallsyms_write(const struct kallsyms *table, const char *module, uint64_t slide,
		    struct buffer *out)
{
	bool follows_own = false;
	for (size_t i = 0; i < table->symbols.count; i++) {
		const struct kernel_symbol *symbol = &table->symbols.items[i];
		bool is_own = is_in(table, symbol, module);
		/* Another module's symbol is kept where it ends one of this module's. */
		if (is_own || follows_own) {
			buffer_append_hex(out, symbol->address + slide);
			buffer_append_text(out, symbol->is_code ? " t " : " d ");
			buffer_append_text(out, symbol->name);
			if (symbol->module)
				buffer_printf(out, "\t[%s]", kallsyms_module_of(table, symbol));
			buffer_append_text(out, "\n");
		}
		follows_own = is_own;
	}
}
