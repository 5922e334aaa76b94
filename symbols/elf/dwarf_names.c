/* dwarf_names: a function's name from its linkage name, or else from the scopes around it. */
#include "base/macros.h"

#if HAVE_LIBDW

#include "symbols/demangle.h"
#include "symbols/elf/dwarf_index.h"

#include <dwarf.h>
#include <string.h>

enum {
	REFERENCE_LIMIT = 16,
	NESTING_LIMIT = 64,
};

static const char *text_of(Dwarf_Die *die, unsigned attribute)
{
	const char *text =
		dwarf_formstring(dwarf_attr_integrate(die, attribute, &(Dwarf_Attribute){ 0 }));
	return text && text[0] ? text : NULL;
}

static bool follow(struct dwarf_index *index, Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute reference;
	Dwarf_Die target;
	if (!dwarf_attr(die, attribute, &reference))
		return false;
	bool leaves_unit = reference.form == DW_FORM_ref_addr || reference.form == DW_FORM_ref_sig8;
	if ((leaves_unit && !debug_sections_reach(index->file, UINT64_MAX)) ||
	    !dwarf_formref_die(&reference, &target))
		return false;
	*die = target;
	return true;
}

/* Only the declaration stands inside the scopes that qualify it. It may be in another unit. */
static Dwarf_Die declaration_of(struct dwarf_index *index, Dwarf_Die die)
{
	for (int i = 0; i < REFERENCE_LIMIT; i++)
		if (!follow(index, &die, DW_AT_abstract_origin) &&
		    !follow(index, &die, DW_AT_specification))
			break;
	return die;
}

static bool has_plain_names(Dwarf_Die *root)
{
	int language = dwarf_srclang(root);
	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11 || language == DW_LANG_Go;
}

/* `parent->addr` is NULL if there is none. */
static bool find_parent(struct dwarf_index *index, Dwarf_Die *die, Dwarf_Die *parent)
{
	Dwarf_Die root;
	*parent = (Dwarf_Die){ 0 };
	if (!dwarf_diecu(die, &root, NULL, NULL) || has_plain_names(&root))
		return true;
	const struct dwarf_unit *unit = dwarf_index_unit(index, &root);
	if (!unit)
		return false;
	const struct dwarf_scope *scopes = unit->scopes.items;
	size_t low = 0, high = unit->scopes.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if ((uintptr_t)scopes[middle].die < (uintptr_t)die->addr)
			low = middle + 1;
		else
			high = middle;
	}
	if (low < unit->scopes.count && scopes[low].die == die->addr &&
	    scopes[low].parent != NO_INDEX)
		*parent = (Dwarf_Die){ .addr = scopes[scopes[low].parent].die, .cu = die->cu };
	return true;
}

static bool is_lambda(Dwarf_Die *type)
{
	Dwarf_Die member;
	if (dwarf_child(type, &member))
		return false;
	do {
		const char *name = dwarf_diename(&member);
		if (name && !strncmp(name, "operator()", strlen("operator()")))
			return true;
	} while (!dwarf_siblingof(&member, &member));
	return false;
}

static const char *own_name(Dwarf_Die *die)
{
	const char *name = text_of(die, DW_AT_name);
	int tag = dwarf_tag(die);
	if (name || tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
		return name;
	if (tag == DW_TAG_namespace)
		return "(anonymous namespace)";
	return is_lambda(die) ? "{lambda}" : "{unnamed type}";
}

static const char *qualify(struct arena *arena, const char *scope, const char *name)
{
	char *text = arena_alloc(arena, strlen(scope) + strlen(name) + sizeof "::");
	if (text)
		stpcpy(stpcpy(stpcpy(text, scope), "::"), name);
	return text;
}

static bool name_at_depth(struct dwarf_index *index, Dwarf_Die *die, unsigned depth,
			  const char **name);

/* NOLINTNEXTLINE(misc-no-recursion): as deep as NESTING_LIMIT */
static bool make_name(struct dwarf_index *index, Dwarf_Die *die, Dwarf_Die *declaration,
		      unsigned depth, const char **name)
{
	const char *linkage = text_of(die, DW_AT_linkage_name);
	if (!linkage)
		linkage = text_of(die, DW_AT_MIPS_linkage_name);
	if (linkage && dwarf_tag(declaration) == DW_TAG_subprogram)
		return (*name = demangle(linkage, &index->texts));

	*name = own_name(die);
	if (!*name || depth > NESTING_LIMIT)
		return true;
	/* gcc's link-time optimiser names the clones that it makes by their symbols. */
	if (is_mangled(*name))
		return (*name = demangle(*name, &index->texts));
	Dwarf_Die parent;
	const char *scope = NULL;
	if (!find_parent(index, declaration, &parent) ||
	    (parent.addr && !name_at_depth(index, &parent, depth + 1, &scope)))
		return false;
	return !scope || (*name = qualify(&index->texts, scope, *name));
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as NESTING_LIMIT */
static bool name_at_depth(struct dwarf_index *index, Dwarf_Die *die, unsigned depth,
			  const char **name)
{
	uint32_t number = map_get(&index->name_by_die, (uintptr_t)die->addr);
	if (number != NO_INDEX) {
		*name = index->names.items[number];
		return true;
	}
	Dwarf_Die declaration = declaration_of(index, *die);
	return make_name(index, die, &declaration, depth, name) &&
	       ARRAY_PUSH(&index->names, *name) &&
	       map_put(&index->name_by_die, (uintptr_t)die->addr, (uint32_t)index->names.count - 1);
}

bool dwarf_index_name(struct dwarf_index *index, Dwarf_Die *die, const char **name)
{
	Dwarf_Die function = *die;
	if (dwarf_tag(die) == DW_TAG_inlined_subroutine)
		follow(index, &function, DW_AT_abstract_origin);
	return name_at_depth(index, &function, 0, name);
}

#endif
