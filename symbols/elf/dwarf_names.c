/* dwarf_names: a function's name from its linkage name, or else from the scopes around it. */
#include "base/macros.h"

#if HAVE_LIBDW

#include "base/hash.h"
#include "symbols/demangle.h"
#include "symbols/elf/dwarf_index.h"
#include "symbols/elf/folding.h"

#include <dwarf.h>
#include <string.h>

enum {
	NESTING_LIMIT = 64,
};

/* What an entry says of its name, itself or through the entries that it refers to. */
struct naming {
	const char *name, *linkage_name; /* NULL if absent or empty */
	Dwarf_Die declaration; /* the last of those entries; only it is inside the true scopes */
};

/* Sets `text` unless an earlier entry has. */
static void take_text(struct dwarf_index *index, Dwarf_Die *die, unsigned name, const char **text)
{
	Dwarf_Attribute attribute;
	if (*text || !dwarf_attr(die, name, &attribute))
		return;
	*text = dwarf_formstring(&attribute);
	if (!*text)
		dwarf_store_note_damage(index->units->store);
}

static const char *unless_empty(const char *text)
{
	return text && text[0] ? text : NULL;
}

static bool read_naming(struct dwarf_index *index, Dwarf_Die die, struct naming *naming)
{
	const char *name = NULL, *linkage_name = NULL;
	bool has_next = true;
	for (int i = 0; has_next && i <= REFERENCE_LIMIT; i++) {
		take_text(index, &die, DW_AT_name, &name);
		take_text(index, &die, DW_AT_linkage_name, &linkage_name);
		take_text(index, &die, DW_AT_MIPS_linkage_name, &linkage_name);
		if (!dwarf_index_follow_origin(index, &die, &has_next))
			return false;
	}
	*naming = (struct naming){ unless_empty(name), unless_empty(linkage_name), die };
	return true;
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
	    scopes[low].parent != NO_INDEX &&
	    !dwarf_die_addr_die(dwarf_cu_getdwarf(die->cu), scopes[scopes[low].parent].die, parent))
		*parent = (Dwarf_Die){ 0 };
	return true;
}

static bool is_lambda(Dwarf_Die *type)
{
	Dwarf_Die member;
	if (dwarf_child(type, &member))
		return false;
	do {
		const char *name =
			dwarf_formstring(dwarf_attr(&member, DW_AT_name, &(Dwarf_Attribute){ 0 }));
		if (name && !strncmp(name, "operator()", strlen("operator()")))
			return true;
	} while (!dwarf_siblingof(&member, &member));
	return false;
}

static const char *stand_in_for_name(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);
	if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
		return NULL;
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
static bool make_name(struct dwarf_index *index, Dwarf_Die *die, unsigned depth, const char **name)
{
	struct naming naming;
	if (!read_naming(index, *die, &naming))
		return false;
	if (naming.linkage_name && dwarf_tag(&naming.declaration) == DW_TAG_subprogram)
		return (*name = demangle(naming.linkage_name, &index->texts));

	*name = naming.name ? naming.name : stand_in_for_name(die);
	if (!*name || depth > NESTING_LIMIT)
		return true;
	/* gcc's link-time optimiser names the clones that it makes by their symbols. */
	if (is_mangled(*name))
		return (*name = demangle(*name, &index->texts));
	Dwarf_Die parent;
	const char *scope = NULL;
	if (!find_parent(index, &naming.declaration, &parent) ||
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
	return make_name(index, die, depth, name) && ARRAY_PUSH(&index->names, *name) &&
	       map_put(&index->name_by_die, (uintptr_t)die->addr, (uint32_t)index->names.count - 1);
}

bool dwarf_index_name(struct dwarf_index *index, Dwarf_Die *die, const char **name)
{
	Dwarf_Die function = *die;
	return (dwarf_tag(die) != DW_TAG_inlined_subroutine ||
		dwarf_index_follow(index, &function, DW_AT_abstract_origin, &(bool){ false })) &&
	       name_at_depth(index, &function, 0, name);
}

static bool search_definitions(struct dwarf_index *index, struct dwarf_unit *unit,
			       const char *symbol, bool *defines)
{
	Dwarf *handle = dwarf_cu_getdwarf(unit->root.cu);
	*defines = false;
	/* An assembler takes each alias for a function. */
	if (dwarf_srclang(&unit->root) == DW_LANG_Mips_Assembler)
		return true;
	for (size_t i = 0; !*defines && i < unit->scopes.count; i++) {
		Dwarf_Die die;
		const char *name;
		if (!dwarf_die_addr_die(handle, unit->scopes.items[i].die, &die) ||
		    dwarf_tag(&die) != DW_TAG_subprogram || dwarf_hasattr(&die, DW_AT_declaration))
			continue;
		if (!dwarf_index_name(index, &die, &name))
			return false;
		*defines = name && folding_is_symbol_of(symbol, name);
	}
	return true;
}

bool dwarf_index_defines(struct dwarf_index *index, struct dwarf_unit *unit, const char *symbol,
			 bool *defines)
{
	uint64_t key = hash_bytes(symbol, strlen(symbol), 0);
	uint32_t known = map_get(&unit->defines_by_symbol, key);
	*defines = known == true;
	return known != NO_INDEX || (search_definitions(index, unit, symbol, defines) &&
				     map_put(&unit->defines_by_symbol, key, *defines));
}

#endif
