#include "symbols/kernel/kallsyms.h"

#include "symbols/text_line.h"

#include <stdlib.h>

enum {
	PAGE = 4096,
	USUAL_LINE_SIZE = 40,
};

void kallsyms_free(struct kallsyms *table)
{
	for (size_t i = 0; i < table->texts.count; i++)
		free(table->texts.items[i]);
	free(table->texts.items);
	free(table->symbols.items);
	*table = (struct kallsyms){ 0 };
}

/* "ADDRESS TYPE NAME" and perhaps "[MODULE]". Ends both names with a NUL, in place. */
static bool parse_line(char *text, size_t size, struct kernel_symbol *symbol)
{
	struct text_line line = text_line_of(text, size);
	if (!text_line_hex(&line, &symbol->address) || line.end - line.at < 3 ||
	    !is_line_blank(line.at[1]))
		return false;
	char type = *line.at++;
	text_line_skip_blanks(&line);
	char *name = text + (line.at - text), *end = text + (line.end - text);
	*end = '\0';
	symbol->name = name;
	symbol->module = "";
	if (strlen(name) != (size_t)(end - name))
		return false;
	if (end[-1] == ']') {
		char *gap = name + strcspn(name, " \t\r"), *tag = gap + strspn(gap, " \t\r");
		if (*tag != '[' || tag + 2 == end)
			return false;
		*gap = end[-1] = '\0';
		symbol->module = tag + 1;
	}
	symbol->is_code = type == 't' || type == 'T' || type == 'w' || type == 'W';
	/* Arm's mapping symbols mark places within functions; absolute ones are not places. */
	return name[0] != '$' && type != 'a' && type != 'A';
}

static int compare_symbols(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;
	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return (a->line > b->line) - (a->line < b->line);
}

static void sort_symbols(struct kallsyms *table)
{
	struct kernel_symbol *symbols = table->symbols.items;
	for (size_t i = 1; i < table->symbols.count; i++)
		if (symbols[i].address < symbols[i - 1].address) {
			qsort(symbols, table->symbols.count, sizeof *symbols, compare_symbols);
			return;
		}
}

bool kallsyms_add(struct kallsyms *table, struct buffer *text, struct error *err)
{
	buffer_append(text, "\n", 1);
	if (text->failed || !ARRAY_PUSH(&table->texts, text->data)) {
		buffer_free(text);
		return FAIL_MEMORY(err);
	}
	char *at = (char *)text->data, *end = at + text->size;
	size_t expected = table->symbols.count + text->size / USUAL_LINE_SIZE;
	*text = (struct buffer){ 0 };
	bool ok = ARRAY_RESERVE(&table->symbols, expected);
	for (char *newline; ok && (newline = memchr(at, '\n', (size_t)(end - at)));
	     at = newline + 1) {
		struct kernel_symbol symbol = { .line = table->lines++ };
		if (!parse_line(at, (size_t)(newline - at), &symbol))
			continue;
		table->has_hidden |= !symbol.address;
		ok = !symbol.address || ARRAY_PUSH(&table->symbols, symbol);
	}
	sort_symbols(table);
	return ok || FAIL_MEMORY(err);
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

	/* Nothing says where the last function of a module ends. */
	uint64_t start = symbols[next - 1].address;
	bool is_last = next == table->symbols.count || strcmp(symbols[next].module, module) != 0;
	if (is_last && address / PAGE - start / PAGE > 1)
		return NULL;
	const struct kernel_symbol *found = NULL;
	for (size_t i = next; i-- > 0 && symbols[i].address == start;) {
		if (ends_a_section(symbols[i].name))
			return NULL;
		if (!found && symbols[i].is_code && !strcmp(symbols[i].module, module))
			found = &symbols[i];
	}
	return found;
}

uint64_t kallsyms_address_of(const struct kallsyms *table, const char *name)
{
	for (size_t i = 0; i < table->symbols.count; i++) {
		const struct kernel_symbol *symbol = &table->symbols.items[i];
		if (symbol->name[0] == name[0] && !symbol->module[0] && !strcmp(symbol->name, name))
			return symbol->address;
	}
	return 0;
}

uint64_t kallsyms_module_start(const struct kallsyms *table, const char *module)
{
	for (size_t i = 0; i < table->symbols.count; i++) {
		const struct kernel_symbol *symbol = &table->symbols.items[i];
		if (symbol->is_code && symbol->module[0] && !strcmp(symbol->module, module))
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
		bool is_own = !strcmp(symbol->module, module);
		/* Another module's symbol is kept where it ends one of this module's. */
		if (is_own || follows_own) {
			buffer_append_hex(out, symbol->address + slide);
			buffer_append_text(out, symbol->is_code ? " t " : " d ");
			buffer_append_text(out, symbol->name);
			if (symbol->module[0])
				buffer_printf(out, "\t[%s]", symbol->module);
			buffer_append_text(out, "\n");
		}
		follows_own = is_own;
	}
}
