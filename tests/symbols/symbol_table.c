#include "symbols/symbol_table.h"

#include "base/buffer.h"
#include "base/hash.h"
#include "symbols/demangle.h"
#include "symbols/elf/ranges.h"

#include <criterion/criterion.h>
#include <stdio.h>

static const char *name_at(struct symbol_table *table, uint64_t address)
{
	struct error err;
	const char *name;
	cr_assert(symbol_table_find(table, address, &name, &err));
	return name ? name : "none";
}

Test(symbol_table, empty_finds_nothing)
{
	struct symbol_table table = { 0 };
	struct error err;
	cr_assert(symbol_table_sort(&table, &err));
	cr_expect_str_eq(name_at(&table, 0), "none");
	cr_expect_eq(ranges_find(NULL, 0, 0), NO_INDEX);
}

Test(symbol_table, aliases_of_different_sizes_do_not_depend_on_what_was_asked_first)
{
	for (uint64_t first = 0; first < 32; first += 16) {
		struct symbol_table table = { 0 };
		struct error err;
		cr_assert(symbol_table_add(&table, 0, 32, "whole", 0, &err));
		cr_assert(symbol_table_add(&table, 0, 16, "entry", SYMBOL_GLOBAL, &err));
		cr_assert(symbol_table_sort(&table, &err));
		name_at(&table, first);
		cr_expect_str_eq(name_at(&table, 15), "entry");
		cr_expect_str_eq(name_at(&table, 16), "whole");
		symbol_table_free(&table);
	}
}

enum {
	COUNT = 500,
};

/* Overlapping ranges with distinct starts, in no order, whose high bits differ too. */
static struct range scattered(uint32_t i)
{
	uint64_t start = (hash_u64(i) % 3 << 60) + i * 389 % COUNT * 40;
	return (struct range){ .start = start, .end = start + 1 + hash_u64(i) % 700, .value = i };
}

Test(symbol_table, agrees_with_a_linear_search)
{
	static char names[COUNT][8];
	struct symbol_table table = { 0 };
	struct ranges ranges = { 0 };
	struct error err;
	for (uint32_t i = 0; i < COUNT; i++) {
		struct range range = scattered(i);
		snprintf(names[i], sizeof names[i], "f%u", i);
		cr_assert(symbol_table_add(&table, range.start, range.end, names[i], 0, &err));
		cr_assert(ARRAY_PUSH(&ranges, range));
	}
	cr_assert(symbol_table_sort(&table, &err));
	ranges_sort(ranges.items, ranges.count);

	for (uint32_t probe = 0; probe < 2 * COUNT; probe++) {
		uint64_t address = scattered(probe / 2).end - probe % 2;
		uint32_t lowest = NO_INDEX, innermost = NO_INDEX;
		for (uint32_t i = 0; i < COUNT; i++) {
			if (address < scattered(i).start || address >= scattered(i).end)
				continue;
			lowest = MIN(lowest, i);
			if (innermost == NO_INDEX ||
			    scattered(i).start > scattered(innermost).start)
				innermost = i;
		}
		cr_assert_eq(ranges_find(ranges.items, ranges.count, address), lowest);
		cr_assert_str_eq(name_at(&table, address),
				 lowest == NO_INDEX ? "none" : names[innermost]);
	}
	symbol_table_free(&table);
	free(ranges.items);
}

Test(demangle, keeps_what_follows_an_at_sign)
{
	struct arena arena = { 0 };
	if (!HAVE_LIBIBERTY)
		cr_skip_test("built without libiberty");
	cr_expect_str_eq(demangle("_Znwm@plt", &arena), "operator new@plt");
	cr_expect_str_eq(demangle("_ZdlPv@@V1", &arena), "operator delete@@V1");
	arena_free(&arena);
}

Test(demangle, java_and_ocaml)
{
	/* Without a second text, the name stays as it is. */
	static const char *const rows[][2] = {
		{ "Ljava/lang/StringLatin1;equals([B[B)Z",
		  "java.lang.StringLatin1.equals(byte[], byte[])" },
		{ "Ljava/lang/Object;<init>()V", "java.lang.Object<init>()" },
		{ "La/B$C;f([[Lp/Q;IDFSCJZ)[Lp/Q;",
		  "a.B$C.f(p.Q[][], int, double, float, short, char, long, boolean)" },
		{ "La/B;f(I" },
		{ "La/B;f(Q)V" },
		{ "La/B;f()" },
		{ "La/B;f()Vx" },
		{ "La/B;::f()V" },
		{ "LazyCompile:f a.js;(1)" },
		{ "camlStdlib__List__map_123", "Stdlib.List.map_123" },
		{ "camlProg.$2b$21_86", "Prog.+!_86" },
		{ "camlA__$00$zz$2", "A.$00$zz$2" },
		{ "caml_alloc" },
		{ "caml" },
	};
	struct arena arena = { 0 };
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		cr_expect_str_eq(demangle(rows[i][0], &arena), rows[i][rows[i][1] != NULL]);
	arena_free(&arena);
}

Test(demangle, leaves_alone_what_would_exhaust_memory_or_the_stack)
{
	struct arena arena = { 0 };
	struct buffer name = { 0 };
	buffer_append_text(&name, "_Z1fI1aIiiE");
	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		buffer_printf(&name, "S0_IS%c_S%c_E", *digit, *digit);
	buffer_append_text(&name, "Evv");
	const char *text = buffer_text(&name);
	cr_expect_eq(demangle(text, &arena), text);

	for (size_t depth = 16000; depth < 100000; depth *= 4) {
		name.size = 0;
		buffer_append_text(&name, "_Z1fI");
		for (size_t i = 0; i < depth; i++)
			buffer_append_text(&name, "P");
		buffer_append_text(&name, "iEvv");
		text = buffer_text(&name);
		cr_expect_eq(demangle(text, &arena), text);
	}
	buffer_free(&name);
	arena_free(&arena);
}
