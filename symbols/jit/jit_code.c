#include "symbols/jit/jit_code.h"

#include <stdlib.h>

void jit_code_free(struct jit_code *code)
{
	jit_ranges_free(&code->ranges);
	free(code->functions.items);
	free(code->lines.items);
	arena_free(&code->names);
	intern_free(&code->files);
	map_free(&code->dump.function_by_id);
	*code = (struct jit_code){ 0 };
}

bool jit_code_add(struct jit_code *code, struct jit_range range, const char *name, size_t name_size,
		  struct error *err)
{
	struct jit_function function = { .name = arena_text(&code->names, name, name_size) };
	range.value = (uint32_t)code->functions.count;
	return (function.name && range.value != NO_INDEX &&
		ARRAY_PUSH(&code->functions, function) && jit_ranges_add(&code->ranges, range)) ||
	       FAIL_MEMORY(err);
}

bool jit_code_describe(const struct jit_code *code, const struct jit_range *range, uint64_t address,
		       struct source_frame *frame)
{
	if (!range || range->value == NO_INDEX || !code->functions.items[range->value].name[0])
		return false;
	const struct jit_function *function = &code->functions.items[range->value];
	*frame = (struct source_frame){ .function = function->name };

	size_t low = function->first_line;
	for (size_t high = low + function->line_count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (code->lines.items[middle].offset <= address - range->start)
			low = middle + 1;
		else
			high = middle;
	}
	if (low > function->first_line) {
		frame->file = code->lines.items[low - 1].file;
		frame->line = code->lines.items[low - 1].line;
	}
	return true;
}
