/* jitdump: a header, then timed entries that load code, move it, or give lines or rules. */
#include "base/cursor.h"
#include "symbols/jit/jit_code.h"
#include "symbols/jit/jit_known.h"

enum {
	MAGIC = 0x4a695444,
	HEADER_SIZE = 40,
	ENTRY_HEAD_SIZE = 16,
	FLAG_CYCLES = 1,
	/* V8 adds this to the addresses of lines, to suit the files that perf inject made. */
	V8_LINE_BIAS = 0x40,
};

#define V8_PADDING UINT32_C(0xdeadbeef)

enum entry_kind {
	ENTRY_LOAD,
	ENTRY_MOVE,
	ENTRY_LINES,
	ENTRY_CLOSE,
	ENTRY_RULES,
};

static void give_up(struct jit_code *code)
{
	code->is_damaged = code->dump.has_ended = true;
}

/* The header's size, or 0 if it is not all there. */
static size_t parse_header(struct jit_code *code, struct bytes bytes)
{
	struct jitdump_state *dump = &code->dump;
	if (bytes.size < HEADER_SIZE)
		return 0;
	dump->big_endian = load_u32(bytes.data, true) == MAGIC;
	struct cursor c = cursor_over(bytes.data, bytes.size, dump->big_endian);
	uint32_t magic = cursor_u32(&c, "magic");
	cursor_u32(&c, "version");
	uint32_t size = cursor_u32(&c, "size");
	dump->machine = (uint16_t)cursor_u32(&c, "machine");
	dump->line_bias = cursor_u32(&c, "padding") == V8_PADDING ? V8_LINE_BIAS : 0;
	cursor_u32(&c, "pid");
	cursor_u64(&c, "time");
	dump->counts_cycles = cursor_u64(&c, "flags") & FLAG_CYCLES;
	if (magic != MAGIC || size < HEADER_SIZE)
		give_up(code);
	dump->has_header = !dump->has_ended && size <= bytes.size;
	return dump->has_header ? size : 0;
}

static uint64_t event_time(const struct jit_code *code, uint64_t stamp)
{
	const struct time_conversion *clock = code->cycles_to_time;
	if (!code->dump.counts_cycles || !clock || !clock->present || clock->shift > 63)
		return stamp;
	if (clock->is_short)
		stamp = clock->cycles + ((stamp - clock->cycles) & clock->mask);
	uint64_t whole = stamp >> clock->shift, part = stamp & (BIT(clock->shift) - 1);
	return clock->zero + whole * clock->multiplier + (part * clock->multiplier >> clock->shift);
}

static bool parse_load(struct jit_code *code, struct cursor *c, uint64_t time, struct error *err)
{
	cursor_bytes(c, 16, "pid, tid and vma");
	uint64_t start = cursor_u64(c, "address"), size = cursor_u64(c, "size");
	uint64_t id = cursor_u64(c, "id");
	const char *name = cursor_string(c, "name");
	if (!cursor_ok(c)) {
		code->unwind.waiting_plus_one = 0; /* they are not the next function's rules */
		return true;
	}
	code->has_known_code = code->has_known_code || jit_known_is_in_name(name);
	struct jit_range range = { start, add_saturating(start, size), time };
	if (!jit_code_add(code, range, name, strlen(name), err))
		return false;

	struct jitdump_state *dump = &code->dump;
	struct jit_function *function = &code->functions.items[code->functions.count - 1];
	if (dump->lines_address == start) {
		function->first_line = dump->first_line;
		function->line_count = (uint32_t)code->lines.count - dump->first_line;
		dump->first_line = (uint32_t)code->lines.count;
	}
	return (ARRAY_PUSH(&dump->ids, id) &&
		jit_unwind_assign(&code->unwind, (uint32_t)code->functions.count - 1)) ||
	       FAIL_MEMORY(err);
}

static bool index_ids(struct jitdump_state *dump)
{
	for (; dump->ids_in_map < dump->ids.count; dump->ids_in_map++)
		if (!map_put(&dump->function_by_id, dump->ids.items[dump->ids_in_map],
			     dump->ids_in_map))
			return false;
	return true;
}

static bool parse_move(struct jit_code *code, struct cursor *c, uint64_t time, struct error *err)
{
	if (!index_ids(&code->dump))
		return FAIL_MEMORY(err);
	cursor_bytes(c, 16, "pid, tid and vma");
	uint64_t from = cursor_u64(c, "old address"), to = cursor_u64(c, "new address");
	uint64_t size = cursor_u64(c, "size");
	uint32_t function = map_get(&code->dump.function_by_id, cursor_u64(c, "id"));
	if (!cursor_ok(c))
		return true;
	struct jit_range left = { from, add_saturating(from, size), time, NO_INDEX };
	struct jit_range taken = { to, add_saturating(to, size), time,
				   jit_code_value(code, function) };
	return (jit_ranges_add(&code->ranges, left) && jit_ranges_add(&code->ranges, taken)) ||
	       FAIL_MEMORY(err);
}

/* Lines come before the load of their code, in order of address. */
static bool parse_lines(struct jit_code *code, struct cursor *c, struct error *err)
{
	struct jitdump_state *dump = &code->dump;
	code->lines.count = dump->first_line;
	dump->lines_address = cursor_u64(c, "address");
	struct jit_line line = { 0 };
	for (uint64_t left = cursor_u64(c, "count"); left && code->lines.count < NO_INDEX; left--) {
		uint64_t offset = cursor_u64(c, "address") - dump->lines_address - dump->line_bias;
		line.line = cursor_u32(c, "line");
		cursor_u32(c, "discriminator");
		const char *file = cursor_string(c, "file");
		if (!cursor_ok(c))
			break;
		bool is_same_file = !strcmp(file, "\xff");
		if (!is_same_file && !(line.file = intern_keep(&code->files, file)))
			return FAIL_MEMORY(err);
		if (offset < line.offset || offset > UINT32_MAX)
			continue;
		line.offset = (uint32_t)offset;
		if (!ARRAY_PUSH(&code->lines, line))
			return FAIL_MEMORY(err);
	}
	return true;
}

static bool parse_entry(struct jit_code *code, struct cursor *c, struct error *err)
{
	uint32_t kind = cursor_u32(c, "kind");
	cursor_u32(c, "size");
	uint64_t time = event_time(code, cursor_u64(c, "time"));
	switch (kind) {
	case ENTRY_LOAD:
		return parse_load(code, c, time, err);
	case ENTRY_MOVE:
		return parse_move(code, c, time, err);
	case ENTRY_LINES:
		return !code->keeps_lines || parse_lines(code, c, err);
	case ENTRY_RULES:
		return jit_unwind_parse(&code->unwind, c) || FAIL_MEMORY(err);
	default:
		return true;
	}
}

bool jitdump_parse(struct jit_code *code, struct bytes bytes, bool is_all, size_t *consumed,
		   struct error *err)
{
	(void)is_all;
	struct jitdump_state *dump = &code->dump;
	*consumed = dump->has_header ? 0 : parse_header(code, bytes);
	while (dump->has_header && !dump->has_ended && bytes.size - *consumed >= ENTRY_HEAD_SIZE) {
		const uint8_t *entry = bytes.data + *consumed;
		uint32_t size = load_u32(entry + 4, dump->big_endian);
		if (size < ENTRY_HEAD_SIZE)
			give_up(code);
		if (dump->has_ended || size > bytes.size - *consumed)
			break;
		struct cursor c = cursor_over(entry, size, dump->big_endian);
		if (!parse_entry(code, &c, err))
			return false;
		code->is_damaged |= !cursor_ok(&c);
		*consumed += size;
	}
	if (dump->has_ended)
		*consumed = bytes.size;
	return true;
}

void jitdump_restart(struct jit_code *code)
{
	code->is_damaged = code->dump.has_header = code->dump.has_ended = false;
	code->dump.lines_address = code->unwind.waiting_plus_one = 0;
}
