#include "symbols/symbol_table.h"

#include "base/map.h"
#include "symbols/demangle.h"

#include <stdlib.h>
#include <string.h>

void symbol_table_free(struct symbol_table *table)
{
	free(table->symbols.items);
	arena_free(&table->names);
	*table = (struct symbol_table){ 0 };
}

bool symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t end, const char *name,
		      unsigned flags, struct error *err)
{
	struct symbol symbol = { start, end, name, NO_INDEX, flags };
	if (start >= end || !name[0])
		return true;
	if (table->symbols.count >= NO_INDEX)
		return FAIL(err, STATUS_UNSUPPORTED, "a file has over four billion symbols");
	return ARRAY_PUSH(&table->symbols, symbol) || FAIL_MEMORY(err);
}

enum {
	DIGIT_BITS = 11,
	DIGIT_VALUES = 1 << DIGIT_BITS,
};

static void sort_by_digit(const struct symbol *from, struct symbol *to, size_t count,
			  unsigned shift)
{
	uint32_t next[DIGIT_VALUES] = { 0 };
	for (size_t i = 0; i < count; i++)
		next[(from[i].start >> shift) % DIGIT_VALUES]++;
	for (uint32_t digit = 0, total = 0; digit < DIGIT_VALUES; digit++) {
		total += next[digit];
		next[digit] = total - next[digit];
	}
	for (size_t i = 0; i < count; i++)
		to[next[(from[i].start >> shift) % DIGIT_VALUES]++] = from[i];
}

/* A radix sort: several times as fast as qsort(), and it keeps aliases in the order they came. */
static bool sort_by_start(struct symbol_table *table)
{
	struct symbol *symbols = table->symbols.items;
	size_t count = table->symbols.count;
	uint64_t varying = 0;
	bool sorted = true;
	for (size_t i = 1; i < count; i++) {
		varying |= symbols[i].start ^ symbols[0].start;
		sorted &= symbols[i - 1].start <= symbols[i].start;
	}
	if (sorted)
		return true;

	struct symbol *spare = calloc(count, sizeof *spare);
	if (!spare)
		return false;
	for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
		if (!((varying >> shift) % DIGIT_VALUES))
			continue;
		struct symbol *from = symbols;
		sort_by_digit(from, spare, count, shift);
		symbols = spare;
		spare = from;
	}
	free(spare);
	table->symbols.items = symbols;
	table->symbols.capacity = count;
	return true;
}

/* The innermost of symbol `at` and those that enclose it that reaches past `address`. */
static uint32_t covering(const struct symbol *symbols, uint32_t at, uint64_t address)
{
	while (at != NO_INDEX && symbols[at].end <= address)
		at = symbols[at].enclosing;
	return at;
}

bool symbol_table_sort(struct symbol_table *table, struct error *err)
{
	if (!sort_by_start(table))
		return FAIL_MEMORY(err);

	struct symbol *symbols = table->symbols.items;
	size_t count = table->symbols.count;
	uint32_t kept = 0;
	for (size_t first = 0, next; first < count; first = next) {
		uint64_t start = symbols[first].start;
		uint32_t enclosing = covering(symbols, kept - 1, start);
		bool in_sized = enclosing != NO_INDEX;
		for (next = first; next < count && symbols[next].start == start; next++)
			in_sized |= !(symbols[next].flags & SYMBOL_UNSIZED);

		for (size_t i = first; i < next; i++) {
			struct symbol symbol = symbols[i];
			if (symbol.flags & SYMBOL_UNSIZED) {
				/* Labels in a function are dropped. Of several at one
				 * address, the last is kept, as in perf. */
				if (in_sized || i + 1 < next)
					continue;
				if (next < count)
					symbol.end = MIN(symbol.end, symbols[next].start);
			}
			symbol.enclosing = covering(symbols, kept - 1, start);
			symbols[kept++] = symbol;
		}
	}
	table->symbols.count = kept;
	return true;
}

/* Strong before weak, global before local, fewer leading underscores, then the longer name. */
static bool is_better_alias(const struct symbol *a, const struct symbol *b)
{
	if ((a->flags ^ b->flags) & SYMBOL_WEAK)
		return b->flags & SYMBOL_WEAK;
	if ((a->flags ^ b->flags) & SYMBOL_GLOBAL)
		return a->flags & SYMBOL_GLOBAL;
	size_t a_underscores = strspn(a->name, "_"), b_underscores = strspn(b->name, "_");
	if (a_underscores != b_underscores)
		return a_underscores < b_underscores;
	return strlen(a->name) >= strlen(b->name);
}

/* Picks and demangles a symbol's name. Its aliases start where it does, and end no sooner. */
static bool settle(struct symbol_table *table, struct symbol *symbol)
{
	struct symbol best = { 0 };
	bool is_shared = false;
	for (size_t i = (size_t)(symbol - table->symbols.items) + 1; i-- > 0;) {
		struct symbol alias = table->symbols.items[i];
		if (alias.start != symbol->start)
			break;
		if (alias.end < symbol->end)
			continue;
		if (!(alias.flags & SYMBOL_SETTLED))
			alias.name = demangle(alias.name, &table->names);
		if (!alias.name)
			return false;
		is_shared |= best.name && strcmp(alias.name, best.name) != 0;
		if (!best.name || is_better_alias(&alias, &best))
			best = alias;
	}
	symbol->name = best.name;
	symbol->flags = best.flags | SYMBOL_SETTLED | (is_shared ? SYMBOL_SHARED : 0);
	return true;
}

static uint32_t innermost_at(const struct symbol_table *table, uint64_t address)
{
	const struct symbol *symbols = table->symbols.items;
	uint32_t low = 0, high = (uint32_t)table->symbols.count;
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (symbols[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return covering(symbols, low - 1, address);
}

const struct symbol *symbol_table_at(const struct symbol_table *table, uint64_t address)
{
	uint32_t at = innermost_at(table, address);
	return at == NO_INDEX ? NULL : &table->symbols.items[at];
}

static uint32_t flags_at(const struct symbol_table *table, uint64_t address)
{
	const struct symbol *symbol = symbol_table_at(table, address);
	return symbol ? symbol->flags : 0;
}

bool symbol_table_is_unsized_at(const struct symbol_table *table, uint64_t address)
{
	return flags_at(table, address) & SYMBOL_UNSIZED;
}

bool symbol_table_is_shared_at(const struct symbol_table *table, uint64_t address)
{
	return flags_at(table, address) & SYMBOL_SHARED;
}

bool symbol_table_find(struct symbol_table *table, uint64_t address, const char **name,
		       struct error *err)
{
	struct symbol *symbols = table->symbols.items;
	uint32_t at = innermost_at(table, address);
	*name = NULL;
	if (at == NO_INDEX)
		return true;
	if (!(symbols[at].flags & SYMBOL_SETTLED) && !settle(table, &symbols[at]))
		return FAIL_MEMORY(err);
	*name = symbols[at].name;
	return true;
}
