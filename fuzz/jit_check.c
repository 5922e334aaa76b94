#include "fuzz/jit_check.h"

#include "fuzz/harness.h"

enum {
	LOOKUP_LIMIT = 64,
};

static struct source_frame look_up(struct jit_code *code, uint64_t address, uint64_t time)
{
	harness_expect(jit_ranges_index(&code->ranges), "there is memory");
	struct jit_match match = jit_ranges_find(&code->ranges, address, time);
	harness_expect(match.current && match.current->start <= address &&
			       address < match.current->end && match.current->time <= time,
		       "a range is found where there is one");
	if (match.current->value == NO_INDEX)
		return (struct source_frame){ .function = "" };
	return jit_code_describe(code, match.current, address);
}

void jit_check(jit_parser *parse, struct bytes bytes)
{
	const struct time_conversion clock = { .present = true, .shift = 10, .multiplier = 700 };
	struct jit_code whole = { .keeps_lines = true, .cycles_to_time = &clock }, pieces = whole;
	size_t all = 0, first = 0, second = 0;
	struct error err;
	harness_expect(parse(&whole, bytes, true, &all, &err) &&
			       parse(&pieces, (struct bytes){ bytes.data, bytes.size / 2 }, true,
				     &first, &err) &&
			       parse(&pieces,
				     (struct bytes){ bytes.data + first, bytes.size - first }, true,
				     &second, &err),
		       "parsing does not fail");
	harness_expect(all == first + second && whole.ranges.all.count == pieces.ranges.all.count,
		       "pieces give as much as the whole");

	for (size_t i = 0; i < MIN(whole.ranges.all.count, LOOKUP_LIMIT); i++) {
		struct jit_range range = whole.ranges.all.items[i];
		struct source_frame a = look_up(&whole, range.end - 1, range.time);
		struct source_frame b = look_up(&pieces, range.end - 1, range.time);
		harness_expect(!strcmp(a.function, b.function) && a.line == b.line,
			       "pieces give the same names");
	}
	jit_code_free(&whole);
	jit_code_free(&pieces);
}
