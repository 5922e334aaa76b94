/* perf map: lines of "START SIZE NAME", with both numbers in hexadecimal and no times. */
#include "symbols/jit/jit_code.h"
#include "symbols/text_line.h"

/* Leaves the name in `line`. */
static bool parse_range(struct text_line *line, struct jit_range *range)
{
	uint64_t size;
	if (!text_line_hex(line, &range->start) || !text_line_hex(line, &size))
		return false;
	range->end = add_saturating(range->start, size);
	return true;
}

static bool add_line(struct jit_code *code, struct text_line line, struct error *err)
{
	struct jit_range range = { 0 };
	if (line.at == line.end)
		return true;
	if (parse_range(&line, &range))
		return jit_code_add(code, range, line.at, (size_t)(line.end - line.at), err);
	code->is_damaged = true;
	return true;
}

static bool keep_unfinished(struct jit_code *code, struct text_line line, struct error *err)
{
	struct jit_range range = { 0 };
	if (!parse_range(&line, &range))
		return true;
	const char *name = arena_text(&code->names, line.at, (size_t)(line.end - line.at));
	if (!name)
		return FAIL_MEMORY(err);
	code->unfinished = (struct jit_unfinished){ range.start, range.end, name };
	return true;
}

bool perf_map_parse(struct jit_code *code, struct bytes bytes, bool is_all, size_t *consumed,
		    struct error *err)
{
	code->unfinished = (struct jit_unfinished){ 0 };
	for (*consumed = 0; *consumed < bytes.size;) {
		const uint8_t *start = bytes.data + *consumed;
		size_t left = bytes.size - *consumed;
		const uint8_t *newline = memchr(start, '\n', left);
		if (!newline)
			return !is_all || keep_unfinished(code, text_line_of(start, left), err);
		if (!add_line(code, text_line_of(start, (size_t)(newline - start)), err))
			return false;
		*consumed += (size_t)(newline - start) + 1;
	}
	return true;
}
