#include "base/macros.h"

#if HAVE_LIBDW

#include "base/cursor.h"
#include "symbols/elf/dwarf_index.h"

#include <dwarf.h>
#include <stdlib.h>

enum {
	DEPTH_LIMIT = 1024,
	LONGEST_UNIT_HEADER = 40,
};

void dwarf_index_free(struct dwarf_index *index)
{
	for (size_t i = 0; i < index->units.count; i++) {
		struct dwarf_unit *unit = index->units.items[i];
		free(unit->scopes.items);
		free(unit->functions.items);
		free(unit->function_ranges.items);
		free(unit);
	}
	free(index->units.items);
	free(index->headers.items);
	free(index->listed.items);
	free(index->unlisted.items);
	free(index->calls.items);
	free(index->call_ranges.items);
	free(index->names.items);
	map_free(&index->unit_by_root);
	map_free(&index->name_by_die);
	arena_free(&index->texts);
}

static bool add_range(const struct dwarf_index *index, struct ranges *ranges, uint64_t start,
		      uint64_t end, size_t value)
{
	struct range range = { .start = start, .end = end, .value = (uint32_t)value };
	return start < index->lowest_code || start >= end || ARRAY_PUSH(ranges, range);
}

static bool add_ranges_of(const struct dwarf_index *index, struct ranges *ranges, Dwarf_Die *die,
			  size_t value)
{
	Dwarf_Addr base, start, end;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (!add_range(index, ranges, start, end, value))
			return false;
	return true;
}

/* Inflates a unit and finds the next. False past the last. */
static bool open_unit(struct dwarf_index *index, Dwarf_Off header, Dwarf_Die *root, Dwarf_Off *next)
{
	size_t header_size;
	return debug_sections_reach(index->file, add_saturating(header, LONGEST_UNIT_HEADER)) &&
	       !dwarf_nextcu(index->handle, header, next, &header_size, NULL, NULL, NULL) &&
	       *next > header && debug_sections_reach(index->file, *next) &&
	       dwarf_offdie(index->handle, header + header_size, root);
}

static uint64_t read_word(struct cursor *c, size_t size)
{
	return size == 8 ? cursor_u64(c, "word") : cursor_u32(c, "word");
}

/* dwarf_getaranges() would read every unit's header, and so need all of .debug_info inflated. */
static bool read_listed_unit(struct dwarf_index *index, struct cursor *section)
{
	uint64_t length = cursor_u32(section, "length");
	bool is_64_bit = length == UINT32_MAX;
	struct bytes set =
		cursor_bytes(section, is_64_bit ? cursor_u64(section, "length") : length, "set");
	struct cursor c = cursor_over(set.data, set.size, section->big_endian);
	uint16_t version = cursor_u16(&c, "version");
	uint64_t header = read_word(&c, is_64_bit ? 8 : 4);
	size_t width = cursor_u8(&c, "address size");
	if (cursor_u8(&c, "segment size") || version != 2 || (width != 4 && width != 8))
		return true;
	size_t used = c.position + (is_64_bit ? 12 : 4);
	cursor_bytes(&c, align_up(used, 2 * width) - used, "padding");
	while (cursor_left(&c) >= 2 * width) {
		uint64_t start = read_word(&c, width);
		if (!add_range(index, &index->listed, start, start + read_word(&c, width),
			       index->headers.count))
			return false;
	}
	return ARRAY_PUSH(&index->headers, header);
}

static bool read_listed_units(struct dwarf_index *index)
{
	struct bytes bytes = debug_sections_bytes(index->file, ".debug_aranges");
	struct cursor section =
		cursor_over(bytes.data, bytes.size, elf_file_is_big_endian(index->file));
	index->listed.count = 0;
	while (cursor_left(&section))
		if (!read_listed_unit(index, &section))
			return false;
	ranges_sort(&index->listed);
	return true;
}

static bool read_unlisted_units(struct dwarf_index *index)
{
	struct map listed = { 0 };
	bool ok = true;
	for (size_t i = 0; ok && i < index->listed.count; i++)
		ok = map_put(&listed, index->headers.items[index->listed.items[i].value], 0);
	index->unlisted.count = 0;
	Dwarf_Die root;
	for (Dwarf_Off header = 0, next; ok && open_unit(index, header, &root, &next);
	     header = next)
		if (map_get(&listed, header) == NO_INDEX)
			ok = add_ranges_of(index, &index->unlisted, &root, index->headers.count) &&
			     ARRAY_PUSH(&index->headers, header);
	map_free(&listed);
	ranges_sort(&index->unlisted);
	return ok;
}

/* Of several units that claim one inline function, linkers keep the code of the first. */
bool dwarf_index_find_root(struct dwarf_index *index, uint64_t address, Dwarf_Die *root)
{
	if (!index->has_listed && !(index->has_listed = read_listed_units(index)))
		return false;
	uint32_t number = ranges_find(&index->listed, address);
	if (number == NO_INDEX) {
		if (!index->has_unlisted && !(index->has_unlisted = read_unlisted_units(index)))
			return false;
		number = ranges_find(&index->unlisted, address);
	}
	if (number == NO_INDEX ||
	    !open_unit(index, index->headers.items[number], root, &(Dwarf_Off){ 0 }))
		*root = (Dwarf_Die){ 0 };
	return true;
}

static bool is_scope(int tag)
{
	switch (tag) {
	case DW_TAG_subprogram:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
	case DW_TAG_interface_type:
		return true;
	default:
		return false;
	}
}

static bool is_block(int tag)
{
	return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static bool add_function(struct dwarf_index *index, struct dwarf_unit *unit, Dwarf_Die *die)
{
	if (!dwarf_hasattr(die, DW_AT_low_pc) && !dwarf_hasattr(die, DW_AT_ranges))
		return true;
	return add_ranges_of(index, &unit->function_ranges, die, unit->functions.count) &&
	       ARRAY_PUSH(&unit->functions, (struct dwarf_function){ *die, NO_INDEX });
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as DEPTH_LIMIT */
static bool read_scopes(struct dwarf_index *index, struct dwarf_unit *unit, Dwarf_Die *outer,
			uint32_t parent, unsigned depth)
{
	Dwarf_Die die;
	if (depth > DEPTH_LIMIT || dwarf_child(outer, &die))
		return true;
	do {
		int tag = dwarf_tag(&die);
		uint32_t scope = parent;
		if (is_scope(tag)) {
			scope = (uint32_t)unit->scopes.count;
			if (!ARRAY_PUSH(&unit->scopes, (struct dwarf_scope){ die.addr, parent }))
				return false;
		} else if (!is_block(tag)) {
			continue;
		}
		if (tag == DW_TAG_subprogram && !add_function(index, unit, &die))
			return false;
		if (!dwarf_hasattr(&die, DW_AT_declaration) || tag != DW_TAG_subprogram)
			if (!read_scopes(index, unit, &die, scope, depth + 1))
				return false;
	} while (!dwarf_siblingof(&die, &die));
	return true;
}

struct dwarf_unit *dwarf_index_unit(struct dwarf_index *index, Dwarf_Die *root)
{
	uint32_t number = map_get(&index->unit_by_root, (uintptr_t)root->addr);
	if (number != NO_INDEX)
		return index->units.items[number];

	number = (uint32_t)index->units.count;
	struct dwarf_unit *unit = calloc(1, sizeof *unit);
	if (!unit || !ARRAY_PUSH(&index->units, unit)) {
		free(unit);
		return NULL;
	}
	unit->root = *root;
	if (!read_scopes(index, unit, root, NO_INDEX, 0))
		return NULL;
	ranges_sort(&unit->function_ranges);
	return map_put(&index->unit_by_root, (uintptr_t)root->addr, number) ? unit : NULL;
}

static bool read_call(struct dwarf_index *index, Dwarf_Die *die, unsigned depth);

/* NOLINTNEXTLINE(misc-no-recursion): as deep as DEPTH_LIMIT */
static bool read_calls_inside(struct dwarf_index *index, Dwarf_Die *outer, unsigned depth)
{
	Dwarf_Die die;
	if (depth > DEPTH_LIMIT || dwarf_child(outer, &die))
		return true;
	do {
		int tag = dwarf_tag(&die);
		if (tag == DW_TAG_inlined_subroutine && !read_call(index, &die, depth + 1))
			return false;
		if (is_block(tag) && !read_calls_inside(index, &die, depth + 1))
			return false;
	} while (!dwarf_siblingof(&die, &die));
	return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as DEPTH_LIMIT */
static bool read_call(struct dwarf_index *index, Dwarf_Die *die, unsigned depth)
{
	size_t number = index->calls.count;
	struct dwarf_call call = { .die = *die, .first_range = (uint32_t)index->call_ranges.count };
	if (!add_ranges_of(index, &index->call_ranges, die, number))
		return false;
	call.range_count = (uint32_t)index->call_ranges.count - call.first_range;
	if (!ARRAY_PUSH(&index->calls, call) || !read_calls_inside(index, die, depth))
		return false;
	index->calls.items[number].after = (uint32_t)index->calls.count;
	return true;
}

bool dwarf_index_find_body(struct dwarf_index *index, struct dwarf_unit *unit, uint64_t address,
			   uint32_t *body)
{
	uint32_t number = ranges_find(&unit->function_ranges, address);
	*body = NO_INDEX;
	if (number >= unit->functions.count)
		return true;
	struct dwarf_function *function = &unit->functions.items[number];
	if (function->body == NO_INDEX) {
		uint32_t first = (uint32_t)index->calls.count;
		if (!read_call(index, &function->die, 0))
			return false;
		function->body = first;
	}
	*body = function->body;
	return true;
}

static bool holds(const struct dwarf_index *index, const struct dwarf_call *call, uint64_t address)
{
	for (uint32_t i = 0; i < call->range_count; i++) {
		const struct range *range = &index->call_ranges.items[call->first_range + i];
		if (range->start <= address && address < range->end)
			return true;
	}
	return false;
}

uint32_t dwarf_index_find_call(const struct dwarf_index *index, uint32_t outer, uint64_t address)
{
	const struct dwarf_call *calls = index->calls.items;
	for (uint32_t at = outer + 1; at < calls[outer].after; at = calls[at].after)
		if (holds(index, &calls[at], address))
			return at;
	return NO_INDEX;
}

#endif
