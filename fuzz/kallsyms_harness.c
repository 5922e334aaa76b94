/* A list of kernel symbols, which must give the same names once it has been through a pack. */
#include "fuzz/harness.h"
#include "symbols/kernel/kallsyms.h"

enum {
	LOOKUP_LIMIT = 64,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct kallsyms table = { 0 }, copy = { 0 };
	struct buffer text = { 0 };
	struct error err;
	harness_expect(kallsyms_add(&table, (struct bytes){ data, size }, &err) &&
			       kallsyms_sort(&table, &err),
		       "parsing does not fail");
	kallsyms_address_of(&table, "_text");

	const char *module =
		table.symbols.count ? kallsyms_module_of(&table, table.symbols.items) : "";
	kallsyms_module_start(&table, module);
	kallsyms_write(&table, module, 0, &text);
	harness_expect(kallsyms_add(&copy, (struct bytes){ text.data, text.size }, &err) &&
			       kallsyms_sort(&copy, &err),
		       "the copy can be parsed");
	for (size_t i = 0; i < MIN(table.symbols.count, LOOKUP_LIMIT); i++) {
		uint64_t address = table.symbols.items[i].address + i % 2;
		const struct kernel_symbol *found = kallsyms_find(&table, module, address);
		const struct kernel_symbol *copied = kallsyms_find(&copy, module, address);
		harness_expect(!found || (found->is_code && found->address <= address),
			       "a function starts before its code");
		harness_expect(!found || (copied && copied->address == found->address),
			       "the copy has the same functions");
	}
	buffer_free(&text);
	kallsyms_free(&table);
	kallsyms_free(&copy);
	return 0;
}
