/* The unwind rules and the mangled names in a jitdump. */
#include "fuzz/harness.h"
#include "symbols/cfi/unwind_rule.h"
#include "symbols/jit/jit_code.h"
#include "symbols/jit/jit_known.h"

enum {
	MOST_FUNCTIONS = 16,
	MOST_OFFSETS = 32,
};

static void check_rule(const struct unwind_rule *rule)
{
	for (size_t i = 0; rule && i < rule->saved_count; i++)
		harness_expect(rule->saved[i].target < UNWIND_REGISTERS, "registers exist");
}

static void check_function(struct jit_code *code, const struct jit_range *range)
{
	struct jit_machine machine = { code->dump.machine, code->dump.big_endian };
	const char *name = code->functions.items[range->value].name;
	uint64_t size = range->end - range->start;
	struct error err;
	for (uint64_t offset = 0; offset < MIN(size, MOST_OFFSETS); offset++) {
		const struct unwind_rule *rules[2];
		for (size_t i = 0; i < COUNT_OF(rules); i++)
			harness_expect(jit_unwind_find(&code->unwind, machine, range->value, size,
						       offset, &rules[i], &err),
				       "looking up a rule does not fail");
		harness_expect(rules[0] == rules[1], "a rule is read once");
		check_rule(rules[0]);
		check_rule(jit_known_by_name(machine.number, name, size, offset));
	}
	harness_expect(jit_code_demangle(code, range, &err), "demangling does not fail");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct jit_code code = { 0 };
	struct error err;
	harness_expect(
		jitdump_parse(&code, (struct bytes){ data, size }, true, &(size_t){ 0 }, &err),
		"parsing does not fail");
	for (size_t i = 0; i < MIN(code.ranges.all.count, MOST_FUNCTIONS); i++)
		if (code.ranges.all.items[i].value != NO_INDEX)
			check_function(&code, &code.ranges.all.items[i]);
	jit_code_free(&code);
	return 0;
}
