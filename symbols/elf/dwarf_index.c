#include "base/macros.h"

#if HAVE_LIBDW

#include "symbols/elf/dwarf_index.h"

#include <dwarf.h>
#include <stdlib.h>

enum {
	DEPTH_LIMIT = 1024,
};

void dwarf_index_free(struct dwarf_index *index)
{
	for (size_t i = 0; i < index->read_units.count; i++) {
		struct dwarf_unit *unit = index->read_units.items[i];
		free(unit->scopes.items);
		free(unit->functions.items);
		free(unit->function_ranges.items);
		free(unit->sequences.items);
		map_free(&unit->defines_by_symbol);
		free(unit);
	}
	for (size_t i = 0; i < index->views.count; i++)
		dwarf_view_close(&index->views.items[i]);
	dwarf_view_close(&index->alt);
	free(index->views.items);
	free(index->read_units.items);
	free(index->calls.items);
	free(index->call_ranges.items);
	free(index->names.items);
	map_free(&index->view_by_slice);
	map_free(&index->view_by_handle);
	map_free(&index->unit_by_root);
	map_free(&index->name_by_die);
	arena_free(&index->texts);
}

static void note_damage(const struct dwarf_index *index)
{
	dwarf_store_note_damage(index->units->store);
}

static void attach_alt(struct dwarf_index *index, Dwarf *handle)
{
	if (index->alt_store && !index->alt.end &&
	    dwarf_store_slice_at(index->alt_store, 0) != NO_INDEX)
		index->alt = dwarf_store_view(index->alt_store, 0);
	if (handle && index->alt.handle)
		dwarf_setalt(handle, index->alt.handle);
}

/* The view of the slice that holds `offset`. Its handle is NULL if there is none. */
static bool find_view(struct dwarf_index *index, uint64_t offset, struct dwarf_view *view)
{
	*view = (struct dwarf_view){ 0 };
	uint32_t slice = dwarf_store_slice_at(index->units->store, offset);
	if (slice == NO_INDEX)
		return true;
	uint32_t number = map_get(&index->view_by_slice, slice);
	if (number != NO_INDEX) {
		*view = index->views.items[number];
		return true;
	}
	number = (uint32_t)index->views.count;
	if (!ARRAY_RESERVE(&index->views, index->views.count + 1))
		return false;
	*view = dwarf_store_view(index->units->store, slice);
	index->views.items[index->views.count++] = *view;
	attach_alt(index, view->handle);
	return map_put(&index->view_by_handle, (uintptr_t)view->handle, number) &&
	       map_put(&index->view_by_slice, slice, number);
}

bool dwarf_index_root(struct dwarf_index *index, uint64_t offset, Dwarf_Die *root)
{
	struct dwarf_view view;
	if (!find_view(index, offset, &view))
		return false;
	if (!dwarf_view_root(&view, offset, root)) {
		*root = (Dwarf_Die){ 0 };
		note_damage(index);
	}
	return true;
}

/* The value of a DW_FORM_ref_addr in `view`: an offset in the file's .debug_info. */
static uint64_t offset_referred_to(const struct dwarf_index *index, const struct dwarf_view *view,
				   Dwarf_Die *die, const Dwarf_Attribute *reference)
{
	Dwarf_Half version;
	uint8_t address_size, offset_size;
	if (!dwarf_cu_die(reference->cu, &(Dwarf_Die){ 0 }, &version, NULL, &address_size,
			  &offset_size, NULL, NULL))
		return UINT64_MAX;
	struct bytes rest = { die->addr, view->end - view->start - dwarf_dieoffset(die) };
	struct cursor c = elf_file_cursor(dwarf_store_file(index->units->store), rest);
	cursor_bytes(&c, (uint64_t)(reference->valp - c.data), "earlier attributes");
	uint64_t offset = cursor_word(&c, version == 2 ? address_size : offset_size);
	return cursor_ok(&c) ? offset : UINT64_MAX;
}

bool dwarf_index_follow(struct dwarf_index *index, Dwarf_Die *die, unsigned attribute,
			bool *is_found)
{
	Dwarf_Attribute reference;
	Dwarf_Die target;
	*is_found = false;
	if (!dwarf_attr(die, attribute, &reference))
		return true;
	/* The handles of dwz and .dwo files are not among the views, and know all their units. */
	uint32_t own = dwarf_whatform(&reference) == DW_FORM_ref_addr
			       ? map_get(&index->view_by_handle,
					 (uintptr_t)dwarf_cu_getdwarf(reference.cu))
			       : NO_INDEX;
	if (own == NO_INDEX) {
		*is_found = dwarf_formref_die(&reference, &target);
	} else {
		uint64_t offset =
			offset_referred_to(index, &index->views.items[own], die, &reference);
		struct dwarf_view view;
		if (!find_view(index, offset, &view))
			return false;
		*is_found = view.handle && dwarf_offdie(view.handle, offset - view.start, &target);
	}
	if (*is_found)
		*die = target;
	else
		note_damage(index);
	return true;
}

bool dwarf_index_follow_origin(struct dwarf_index *index, Dwarf_Die *die, bool *is_found)
{
	return dwarf_index_follow(index, die, DW_AT_abstract_origin, is_found) &&
	       (*is_found || dwarf_index_follow(index, die, DW_AT_specification, is_found));
}

/* Whether dwarf_child() or dwarf_siblingof() gave an entry. */
static bool gave_entry(const struct dwarf_index *index, int result)
{
	if (result < 0)
		note_damage(index);
	return !result;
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
	return dwarf_units_add_ranges(index->units, die, unit->functions.count,
				      &unit->function_ranges) &&
	       ARRAY_PUSH(&unit->functions, (struct dwarf_function){ *die, NO_INDEX });
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as DEPTH_LIMIT */
static bool read_scopes(struct dwarf_index *index, struct dwarf_unit *unit, Dwarf_Die *outer,
			uint32_t parent, unsigned depth)
{
	Dwarf_Die die;
	if (depth > DEPTH_LIMIT || !gave_entry(index, dwarf_child(outer, &die)))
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
	} while (gave_entry(index, dwarf_siblingof(&die, &die)));
	return true;
}

struct dwarf_unit *dwarf_index_unit(struct dwarf_index *index, Dwarf_Die *root)
{
	uint32_t number = map_get(&index->unit_by_root, (uintptr_t)root->addr);
	if (number != NO_INDEX)
		return index->read_units.items[number];

	number = (uint32_t)index->read_units.count;
	struct dwarf_unit *unit = calloc(1, sizeof *unit);
	if (!unit || !ARRAY_PUSH(&index->read_units, unit)) {
		free(unit);
		return NULL;
	}
	unit->root = *root;
	if (!read_scopes(index, unit, root, NO_INDEX, 0))
		return NULL;
	ranges_sort(unit->function_ranges.items, unit->function_ranges.count);
	return map_put(&index->unit_by_root, (uintptr_t)root->addr, number) ? unit : NULL;
}

bool dwarf_index_find_body(struct dwarf_index *index, struct dwarf_unit *unit, uint64_t address,
			   uint32_t *body)
{
	uint32_t number =
		ranges_find(unit->function_ranges.items, unit->function_ranges.count, address);
	*body = NO_INDEX;
	if (number >= unit->functions.count)
		return true;
	struct dwarf_function *function = &unit->functions.items[number];
	if (function->body == NO_INDEX) {
		if (!ARRAY_PUSH(&index->calls, (struct dwarf_call){ .die = function->die }))
			return false;
		function->body = (uint32_t)index->calls.count - 1;
	}
	*body = function->body;
	return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as DEPTH_LIMIT */
static bool read_inner_calls(struct dwarf_index *index, Dwarf_Die *outer, unsigned depth)
{
	Dwarf_Die die;
	if (depth > DEPTH_LIMIT || !gave_entry(index, dwarf_child(outer, &die)))
		return true;
	do {
		int tag = dwarf_tag(&die);
		if (tag == DW_TAG_inlined_subroutine &&
		    !(dwarf_units_add_ranges(index->units, &die, index->calls.count,
					     &index->call_ranges) &&
		      ARRAY_PUSH(&index->calls, (struct dwarf_call){ .die = die })))
			return false;
		if (is_block(tag) && !read_inner_calls(index, &die, depth + 1))
			return false;
	} while (gave_entry(index, dwarf_siblingof(&die, &die)));
	return true;
}

static bool read_inner_ranges(struct dwarf_index *index, uint32_t outer)
{
	size_t first = index->call_ranges.count;
	Dwarf_Die die = index->calls.items[outer].die;
	if (!ARRAY_RESERVE(&index->call_ranges, 1) || !read_inner_calls(index, &die, 0))
		return false;
	struct dwarf_call *call = &index->calls.items[outer];
	call->first_range = (uint32_t)first;
	call->range_count = (uint32_t)(index->call_ranges.count - first);
	call->has_inner_ranges = true;
	ranges_sort(index->call_ranges.items + first, call->range_count);
	return true;
}

bool dwarf_index_find_call(struct dwarf_index *index, uint32_t outer, uint64_t address,
			   uint32_t *inner)
{
	if (!index->calls.items[outer].has_inner_ranges && !read_inner_ranges(index, outer))
		return false;
	const struct dwarf_call *call = &index->calls.items[outer];
	*inner = ranges_find(index->call_ranges.items + call->first_range, call->range_count,
			     address);
	return true;
}

#endif
