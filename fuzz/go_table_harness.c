/* A Go binary: its function table, and the frames and unwind rules that come from it. */
#include "base/file.h"
#include "base/scoped.h"
#include "fuzz/harness.h"
#include "symbols/find/finder.h"
#include "symbols/go/go_rules.h"

enum {
	MOST_FUNCTIONS = 32,
	MOST_OFFSETS = 48,
};

static void check_frames(const struct go_table *table, uint64_t address)
{
	static const struct symbol_options options = { .inlines = true, .lines = true };
	struct source_frames frames = { 0 };
	harness_expect(go_frames(table, address, &options, &frames), "naming does not fail");
	for (size_t i = 0; i < frames.count; i++) {
		const struct source_frame *frame = &frames.items[i];
		harness_expect(strlen(frame->function) > 0, "each frame has a name");
		harness_expect(frame->file ? strlen(frame->file) > 0 : !frame->line,
			       "a line is in a file");
	}
	free(frames.items);
}

static void check_rule(struct go_rules *rules, uint64_t address)
{
	struct rule_draft draft;
	rule_draft_clear(&draft);
	if (!go_rules_draft(rules, address, &draft))
		return;
	for (size_t i = 0; i < draft.rule.saved_count; i++)
		harness_expect(draft.saved[i].target < UNWIND_REGISTERS, "registers exist");
}

static void check_function(struct go_rules *rules, const struct go_table *table, uint32_t number)
{
	struct go_function function;
	if (!go_function_numbered(table, number, &function))
		return;
	for (uint32_t offset = 0; offset < MIN(function.size, MOST_OFFSETS); offset++) {
		check_frames(table, function.entry + offset);
		check_rule(rules, function.entry + offset);
	}
	check_rule(rules, function.entry + function.size - 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = harness_file((struct bytes){ data, size });
	SCOPED(elf_files) struct elf_files files = { 0 };
	struct elf_file *binary = &files.of[ELF_BINARY];
	struct go_rules rules = { 0 };
	struct error err;
	elf_version(EV_CURRENT);
	harness_expect(elf_file_open(binary, file_open_regular(path), &err) &&
			       (!elf_file_is_open(binary) || go_binary_new(binary, &rules.binary)),
		       "opening does not fail");
	const struct go_table *table = go_binary_table(rules.binary);
	for (uint32_t i = 0; table && i < MIN(table->function_count, MOST_FUNCTIONS); i++)
		check_function(&rules, table, i);
	go_rules_free(&rules);
	go_binary_free(rules.binary);
	return 0;
}
