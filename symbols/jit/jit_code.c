#include "symbols/jit/jit_code.h"

#include "symbols/demangle.h"

#include <stdlib.h>

void jit_code_free(struct jit_code *code)
{
	jit_ranges_free(&code->ranges);
	free(code->functions.items);
	free(code->lines.items);
	arena_free(&code->names);
	intern_free(&code->files);
	jit_unwind_free(&code->unwind);
	free(code->dump.ids.items);
	map_free(&code->dump.function_by_id);
	*code = (struct jit_code){ 0 };
}

bool jit_code_add(struct jit_code *code, struct jit_range range, const char *name, size_t name_size,
		  struct error *err)
{
	struct jit_function function = { .name = arena_text(&code->names, name, name_size) };
	if (!function.name || code->functions.count == NO_INDEX ||
	    !ARRAY_PUSH(&code->functions, function))
		return FAIL_MEMORY(err);
	range.value = jit_code_value(code, (uint32_t)code->functions.count - 1);
	return jit_ranges_add(&code->ranges, range) || FAIL_MEMORY(err);
}

uint32_t jit_code_value(const struct jit_code *code, uint32_t function)
{
	return function != NO_INDEX && code->functions.items[function].name[0] ? function
									       : NO_INDEX;
}

struct source_frame jit_code_describe(const struct jit_code *code, const struct jit_range *range,
				      uint64_t address)
{
	const struct jit_function *function = &code->functions.items[range->value];
	struct source_frame frame = { .function = function->name };

	size_t low = function->first_line;
	for (size_t high = low + function->line_count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (code->lines.items[middle].offset <= address - range->start)
			low = middle + 1;
		else
			high = middle;
	}
	if (low > function->first_line) {
		frame.file = code->lines.items[low - 1].file;
		frame.line = code->lines.items[low - 1].line;
	}
	return frame;
}

bool jit_code_demangle(struct jit_code *code, const struct jit_range *range, struct error *err)
{
	struct jit_function *function = &code->functions.items[range->value];
	if (function->is_demangled)
		return true;
	const char *name = demangle(function->name, &code->names);
	if (!name)
		return FAIL_MEMORY(err);
	function->name = name;
	function->is_demangled = true;
	return true;
}
