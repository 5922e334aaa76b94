#include "base/hash.h"
#include "base/scoped.h"
#include "symbols/kernel/kernel_list.h"

#include <criterion/criterion.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

static struct kallsyms read_list(const struct buffer *text)
{
	SCOPED(fd) int fd = memfd_create("kallsyms", MFD_CLOEXEC);
	cr_assert(file_write_at(fd, text->data, text->size, 0));
	struct kallsyms table = { 0 };
	struct error err;
	cr_assert(kallsyms_read(&table, fd, "the list", &err));
	return table;
}

static uint64_t address_of(uint64_t number)
{
	return hash_u64(number + 1) >> (number % 3 * 16) |
	       (number % 2 ? UINT64_C(0xffffffff) << 32 : 0);
}

/* The list is far longer than one read, so some lines arrive in two parts. */
Test(kallsyms, every_symbol_of_a_long_unsorted_list_is_found)
{
	enum {
		COUNT = 20000
	};
	SCOPED(buffer) struct buffer text = { 0 };
	for (unsigned i = 0; i < COUNT; i++) {
		buffer_printf(&text, "%016" PRIx64 " t __pfx_f%u\n", address_of(i) - 16, i);
		buffer_printf(&text, i % 5 ? "%016" PRIx64 " T f%u%s\n" : "%" PRIX64 " W f%u%s\n",
			      address_of(i), i, i % 7 ? "" : "\t[xfs]");
	}
	struct kallsyms table = read_list(&text);
	cr_assert_eq(table.symbols.count, 2 * COUNT);
	for (unsigned i = 0; i < COUNT; i++) {
		char name[16];
		snprintf(name, sizeof name, "f%u", i);
		const struct kernel_symbol *found =
			kallsyms_find(&table, i % 7 ? "" : "xfs", address_of(i) + 1);
		cr_assert(found, "%s is missing", name);
		cr_assert_str_eq(found->name, name);
	}
	kallsyms_free(&table);
}

Test(kallsyms, any_byte_in_an_address_is_read_as_strtoull_reads_it)
{
	for (size_t position = 1; position < 15; position++) {
		for (int byte = 0; byte < 256; byte++) {
			char line[] = "ffffffff81a0c3d0 T name";
			line[position] = (char)byte;
			struct kallsyms table = { 0 };
			struct error err;
			struct bytes text = { (const uint8_t *)line, sizeof line - 1 };
			cr_assert(kallsyms_add(&table, text, &err));
			if (isxdigit(byte) || byte == '\n')
				cr_assert_eq(kallsyms_address_of(&table, "name"),
					     strtoull(isxdigit(byte) ? line : line + position, NULL,
						      16));
			else
				cr_assert_eq(kallsyms_address_of(&table, "name"), 0);
			kallsyms_free(&table);
		}
	}
}
