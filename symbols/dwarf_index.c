#include "base/macros.h"

#if HAVE_LIBDW

#include "symbols/dwarf_index.h"

#include <dwarf.h>
#include <stdlib.h>

enum {
	DEPTH_LIMIT = 1024,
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
	free(index->roots.items);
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

/* Numbers the units in the order of the file, from their headers alone. */
static bool list_roots(struct dwarf_index *index, struct map *by_offset)
{
	size_t header_size;
	index->roots.count = 0;
	for (Dwarf_Off at = 0, next;
	     !dwarf_nextcu(index->handle, at, &next, &header_size, NULL, NULL, NULL) && next > at;
	     at = next)
		if (!map_put(by_offset, at + header_size, (uint32_t)index->roots.count) ||
		    !ARRAY_PUSH(&index->roots, at + header_size))
			return false;
	return true;
}

static bool read_listed_units(struct dwarf_index *index)
{
	Dwarf_Aranges *table;
	size_t count;
	if (dwarf_getaranges(index->handle, &table, &count))
		count = 0;
	struct map by_offset = { 0 };
	bool ok = list_roots(index, &by_offset);
	for (size_t i = 0; ok && i < count; i++) {
		Dwarf_Addr start;
		Dwarf_Word length;
		Dwarf_Off root;
		if (!dwarf_getarangeinfo(dwarf_onearange(table, i), &start, &length, &root) &&
		    map_get(&by_offset, root) != NO_INDEX)
			ok = add_range(index, &index->listed, start, start + length,
				       map_get(&by_offset, root));
	}
	map_free(&by_offset);
	ranges_sort(&index->listed);
	return ok;
}

static bool read_unlisted_units(struct dwarf_index *index)
{
	bool *listed = calloc(index->roots.count + 1, sizeof *listed);
	bool ok = listed;
	for (size_t i = 0; ok && i < index->listed.count; i++)
		listed[index->listed.items[i].value] = true;
	for (size_t i = 0; ok && i < index->roots.count; i++) {
		Dwarf_Die root;
		if (!listed[i] && dwarf_offdie(index->handle, index->roots.items[i], &root))
			ok = add_ranges_of(index, &index->unlisted, &root, i);
	}
	free(listed);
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
	if (number == NO_INDEX || !dwarf_offdie(index->handle, index->roots.items[number], root))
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
