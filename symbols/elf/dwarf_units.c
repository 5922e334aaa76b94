#include "base/macros.h"

#if HAVE_LIBDW

#include "symbols/elf/dwarf_units.h"

#include <stdlib.h>

void dwarf_units_free(struct dwarf_units *units)
{
	free(units->offsets.items);
	free(units->listed.items);
	free(units->unlisted.items);
}

static bool add_range(const struct dwarf_units *units, uint64_t start, uint64_t end, size_t value,
		      struct ranges *ranges)
{
	struct range range = { .start = start, .end = end, .value = (uint32_t)value };
	return start < units->lowest_code || start >= end || ARRAY_PUSH(ranges, range);
}

bool dwarf_units_add_ranges(const struct dwarf_units *units, Dwarf_Die *die, size_t value,
			    struct ranges *ranges)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t at = 0;
	while ((at = dwarf_ranges(die, at, &base, &start, &end)) > 0)
		if (!add_range(units, start, end, value, ranges))
			return false;
	if (at < 0)
		dwarf_store_note_damage(units->store);
	return true;
}

/* Reads one unit's set of ranges. dwarf_getaranges() would need all of .debug_info for that. */
static bool read_listed_unit(struct dwarf_units *units, struct cursor *section)
{
	uint64_t length = cursor_u32(section, "length");
	bool is_64_bit = length == UINT32_MAX;
	struct bytes set =
		cursor_bytes(section, is_64_bit ? cursor_u64(section, "length") : length, "set");
	struct cursor c = cursor_over(set.data, set.size, section->big_endian);
	uint16_t version = cursor_u16(&c, "version");
	uint64_t offset = cursor_word(&c, is_64_bit ? 8 : 4);
	size_t width = cursor_u8(&c, "address size");
	if (cursor_u8(&c, "segment size") || version != 2 || (width != 4 && width != 8))
		return true; /* the unit's own entry has its ranges too */
	size_t used = c.position + (is_64_bit ? 12 : 4);
	cursor_bytes(&c, align_up(used, 2 * width) - used, "padding");
	while (cursor_left(&c) >= 2 * width) {
		uint64_t start = cursor_word(&c, width);
		if (!add_range(units, start, start + cursor_word(&c, width), units->offsets.count,
			       &units->listed))
			return false;
	}
	return ARRAY_PUSH(&units->offsets, offset);
}

static bool read_listed_units(struct dwarf_units *units)
{
	struct cursor section = dwarf_store_section(units->store, DEBUG_ARANGES);
	units->listed.count = 0;
	while (cursor_left(&section))
		if (!read_listed_unit(units, &section))
			return false;
	ranges_sort(units->listed.items, units->listed.count);
	return true;
}

bool root_walk_next(struct root_walk *walk, struct dwarf_store *store, const struct map *skipped,
		    Dwarf_Die *root)
{
	while (dwarf_store_unit(store, walk->next_unit++, &walk->offset)) {
		if (map_get(skipped, walk->offset) != NO_INDEX)
			continue;
		if (walk->offset >= walk->view.end) {
			uint32_t slice = dwarf_store_slice_at(store, walk->offset);
			if (slice == NO_INDEX)
				return false;
			dwarf_view_close(&walk->view);
			walk->view = dwarf_store_view_of_roots(store, slice);
		}
		/* Finding the first child checks that all the root's attributes can be read. */
		if (dwarf_view_root(&walk->view, walk->offset, root) &&
		    dwarf_child(root, &(Dwarf_Die){ 0 }) >= 0)
			return true;
		if (walk->view.handle)
			dwarf_store_note_damage(store);
	}
	return false;
}

void root_walk_end(struct root_walk *walk)
{
	dwarf_view_close(&walk->view);
}

static bool read_unlisted_units(struct dwarf_units *units)
{
	struct map listed = { 0 };
	bool ok = true;
	for (size_t i = 0; ok && i < units->listed.count; i++)
		ok = map_put(&listed, units->offsets.items[units->listed.items[i].value], 0);
	units->unlisted.count = 0;
	struct root_walk walk = { 0 };
	for (Dwarf_Die root; ok && root_walk_next(&walk, units->store, &listed, &root);)
		ok = dwarf_units_add_ranges(units, &root, units->offsets.count, &units->unlisted) &&
		     ARRAY_PUSH(&units->offsets, walk.offset);
	root_walk_end(&walk);
	map_free(&listed);
	ranges_sort(units->unlisted.items, units->unlisted.count);
	return ok;
}

/* Several units may describe one inline function. Linkers keep the code of the first. */
bool dwarf_units_find(struct dwarf_units *units, uint64_t address, uint64_t *offset)
{
	if (!units->has_listed && !(units->has_listed = read_listed_units(units)))
		return false;
	uint32_t number = ranges_find(units->listed.items, units->listed.count, address);
	if (number == NO_INDEX) {
		if (!units->has_unlisted && !(units->has_unlisted = read_unlisted_units(units)))
			return false;
		number = ranges_find(units->unlisted.items, units->unlisted.count, address);
	}
	*offset = number == NO_INDEX ? NO_UNIT : units->offsets.items[number];
	return true;
}

#endif
