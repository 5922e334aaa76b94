#include "symbols/go/go_switch_calls.h"

#include "base/text.h"
#include "symbols/go/go_module.h"

#include <errno.h>
#include <stdlib.h>

#define SEVERAL (NO_INDEX - 1)

enum {
	CALL_OPCODE = 0xe8,
	CALL_SIZE = 5,
	LEA_SIZE = 7,
	LARGEST_FUNCTION = 1 << 16, /* none in the runtime comes near */
};

struct scan {
	struct go_switch_calls *calls;
	const struct go_table *table;
	uint64_t to_closure, to_c; /* the entries of those without a frame, or 0 */
	uint8_t code[LARGEST_FUNCTION];
};

/* Each name also has a wrapper, which leaves the stack pointer alone. */
static void note_if_switch(struct scan *scan, const struct go_function *function)
{
	struct go_value depth;
	if (!(function->flags & GO_WRITES_SP))
		return;
	bool has_frame = go_first_depth(scan->table, function, &depth);
	if (!strcmp(function->name, GO_SWITCH_TO_C))
		*(has_frame ? &scan->calls->framed_to_c : &scan->to_c) = function->entry;
	else if (!strcmp(function->name, GO_SWITCH_TO_CLOSURE))
		*(has_frame ? &scan->calls->framed_to_closure : &scan->to_closure) =
			function->entry;
}

/* For an instruction that ends at `end`, with a distance in its last four bytes. */
static uint64_t target_of(const uint8_t *end, uint64_t end_address)
{
	return end_address + (uint64_t)(int32_t)load_u32(end - 4, false);
}

static bool is_entry(const struct go_table *table, uint64_t address)
{
	struct go_function function;
	return go_function_at(table, address, &function) && function.entry == address;
}

/*
 * The function whose address is the last to be taken in code[first] to code[end], or 0. A closure
 * that captures nothing is a constant, which holds that address.
 */
static uint64_t find_closure(const struct scan *scan, uint64_t entry, size_t first, size_t end)
{
	for (; end >= first + LEA_SIZE; end--) {
		const uint8_t *lea = scan->code + end - LEA_SIZE;
		if ((lea[0] & 0xfb) != 0x48 || lea[1] != 0x8d || (lea[2] & 0xc7) != 0x05)
			continue;
		uint64_t target = target_of(scan->code + end, entry + end);
		uint8_t constant[8];
		if (is_entry(scan->table, target))
			return target;
		if (go_read(scan->table->binary, target, sizeof constant, constant) &&
		    is_entry(scan->table, load_u64(constant, false)))
			return load_u64(constant, false);
	}
	return 0;
}

static bool add(struct map *map, uint64_t entry, uint64_t place)
{
	bool is_first = map_get(map, entry) == NO_INDEX;
	return map_put(map, entry, is_first ? (uint32_t)MIN(place, SEVERAL) : SEVERAL);
}

static bool scan_function(struct scan *scan, const struct go_function *function)
{
	if (function->size > sizeof scan->code ||
	    !go_read(scan->table->binary, function->entry, function->size, scan->code))
		return true;
	for (size_t end = CALL_SIZE, previous = 0; end <= function->size; end++) {
		if (scan->code[end - CALL_SIZE] != CALL_OPCODE)
			continue;
		uint64_t target = target_of(scan->code + end, function->entry + end);
		if (!target || (target != scan->to_closure && target != scan->to_c))
			continue;
		uint64_t place = function->entry + end - scan->table->text;
		uint64_t closure = target == scan->to_closure
					   ? find_closure(scan, function->entry, previous, end)
					   : 0;
		if ((target == scan->to_c &&
		     !add(&scan->calls->by_caller_of_c, function->entry, place)) ||
		    (closure && !add(&scan->calls->by_closure, closure, place)))
			return false;
		previous = end;
	}
	return true;
}

/* The runtime's functions lie together, though some are named after other packages. */
static bool scan_runtime(struct scan *scan)
{
	const struct go_table *table = scan->table;
	struct go_function function;
	uint32_t first = UINT32_MAX, end = 0;
	for (uint32_t i = 0; i < table->function_count; i++) {
		if (!go_function_numbered(table, i, &function) ||
		    !text_starts_with(function.name, "runtime."))
			continue;
		first = MIN(first, i);
		end = i + 1;
		note_if_switch(scan, &function);
	}
	for (uint32_t i = first; i < end && (scan->to_closure || scan->to_c); i++)
		if (go_function_numbered(table, i, &function) && !scan_function(scan, &function))
			return false;
	return true;
}

void go_switch_calls_find(struct go_switch_calls *calls, const struct go_table *table)
{
	struct scan *scan = calloc(1, sizeof *scan);
	if (scan) {
		scan->calls = calls;
		scan->table = table;
	}
	if (!scan || !scan_runtime(scan))
		stable_file_set_failure(table->binary->stable, ENOMEM);
	free(scan);
	/* With some calls missing, another could pass for the only one. */
	if (elf_file_has_changed(table->binary))
		go_switch_calls_free(calls);
}

void go_switch_calls_free(struct go_switch_calls *calls)
{
	map_free(&calls->by_caller_of_c);
	map_free(&calls->by_closure);
	*calls = (struct go_switch_calls){ 0 };
}

static uint64_t look_up(const struct map *map, const struct go_table *table, uint64_t entry)
{
	uint32_t place = map_get(map, entry);
	return place >= SEVERAL ? 0 : table->text + place;
}

uint64_t go_switch_call_of_closure(const struct go_switch_calls *calls,
				   const struct go_table *table, uint64_t entry)
{
	return look_up(&calls->by_closure, table, entry);
}

uint64_t go_switch_call_before(const struct go_switch_calls *calls, const struct go_table *table,
			       uint64_t return_address)
{
	uint8_t call[CALL_SIZE];
	if (!go_read(table->binary, return_address - CALL_SIZE, CALL_SIZE, call) ||
	    call[0] != CALL_OPCODE)
		return 0;
	uint64_t callee = target_of(call + CALL_SIZE, return_address);
	if (callee && (callee == calls->framed_to_closure || callee == calls->framed_to_c))
		return return_address;
	return look_up(&calls->by_caller_of_c, table, callee);
}
