#include "symbols/cfi/cfi.h"

#include "base/intern.h"
#include "symbols/cfi/cfi_stub.h"

#include <gelf.h>
#include <malloc.h>
#include <stdlib.h>

#if HAVE_LIBDW

enum {
	ROW_SIZE_LIMIT = 1 << 20,
	ENTRY_CODE_LIMIT = 96, /* bytes; the dynamic linker's start-up code has about 70 */
};

struct cfi {
	Elf *binary;
	GElf_Ehdr header;
	struct debug_frame_source debug_source;
	bool opened_eh_frame, opened_debug_frame, is_corrupt;
	Dwarf_CFI *eh_frame, *debug_frame;
	Dwarf *debug;

	struct map by_address; /* to an index in `rules`, or NO_RULE */
	struct intern shapes;  /* few rules are distinct, and sharing them keeps them in cache */
	ARRAY(const struct unwind_rule *) rules;
	struct arena arena;
};

#define NO_RULE (NO_INDEX - 1)

struct cfi *cfi_new(Elf *binary, struct debug_frame_source debug_frame, struct error *err)
{
	struct cfi *cfi = calloc(1, sizeof *cfi);
	if (!cfi) {
		error_set_no_memory(err);
		return NULL;
	}
	cfi->binary = binary;
	cfi->debug_source = debug_frame;
	return cfi;
}

void cfi_free(struct cfi *cfi)
{
	if (!cfi)
		return;
	if (cfi->eh_frame)
		dwarf_cfi_end(cfi->eh_frame);
	dwarf_end(cfi->debug);
	map_free(&cfi->by_address);
	intern_free(&cfi->shapes);
	free(cfi->rules.items);
	arena_free(&cfi->arena);
	free(cfi);
}

/* libdw tells a failed allocation from bad data only by the text of its message. */
static bool check_memory(struct error *err)
{
	const char *message = dwarf_errmsg(dwarf_errno());
	return !message || strcmp(message, "out of memory") != 0 || FAIL_MEMORY(err);
}

static bool open_eh_frame(struct cfi *cfi, struct error *err)
{
	if (cfi->opened_eh_frame)
		return true;
	if (gelf_getehdr(cfi->binary, &cfi->header))
		cfi->eh_frame = dwarf_getcfi_elf(cfi->binary);
	cfi->opened_eh_frame = cfi->eh_frame || check_memory(err);
	return cfi->opened_eh_frame;
}

static bool open_debug_frame(struct cfi *cfi, struct error *err)
{
	Elf *elf = NULL;
	if (cfi->opened_debug_frame || !cfi->debug_source.open)
		return true;
	if (!cfi->debug_source.open(cfi->debug_source.context, &elf, err))
		return false;
	cfi->opened_debug_frame = true;
	cfi->debug = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
	cfi->debug_frame = dwarf_getcfi(cfi->debug);
	return cfi->debug_frame || check_memory(err);
}

static bool read_row(struct cfi *cfi, Dwarf_CFI *table, uint64_t address, struct rule_draft *draft,
		     bool *found, struct error *err)
{
	Dwarf_Frame *row = NULL;
	rule_draft_clear(draft);
	*found = table && !cfi->is_corrupt && dwarf_cfi_addrframe(table, address, &row) == 0 &&
		 cfi_row_convert(row, cfi->header.e_machine, draft);
	/* libdw makes room for any register that a row names, up to gigabytes. Once is enough. */
	cfi->is_corrupt |= malloc_usable_size(row) > ROW_SIZE_LIMIT;
	free(row);
	return check_memory(err);
}

static bool read_tables(struct cfi *cfi, uint64_t address, struct rule_draft *draft, bool *found,
			struct error *err)
{
	return open_eh_frame(cfi, err) &&
	       read_row(cfi, cfi->eh_frame, address, draft, found, err) &&
	       (*found || (open_debug_frame(cfi, err) &&
			   read_row(cfi, cfi->debug_frame, address, draft, found, err)));
}

/* Whether an address without a row is in the code at the entry point, as the dynamic linker's is.
 */
static bool is_entry_code(struct cfi *cfi, uint64_t address, struct rule_draft *draft,
			  bool *verdict, struct error *err)
{
	uint64_t entry = cfi->header.e_entry;
	*verdict =
		entry && address - entry < ENTRY_CODE_LIMIT && (cfi->eh_frame || cfi->debug_frame);
	for (uint64_t at = entry; *verdict && at < address; at += 4) {
		bool has_row;
		if (!read_tables(cfi, at, draft, &has_row, err))
			return false;
		*verdict = !has_row;
	}
	return true;
}

static bool draft_rule(struct cfi *cfi, uint64_t address, struct rule_draft *draft, bool *found,
		       struct error *err)
{
	if (!read_tables(cfi, address, draft, found, err))
		return false;
	if (*found)
		return true;
	rule_draft_clear(draft);
	*found = cfi_stub_rule(cfi->binary, address, draft);
	if (*found)
		return true;
	if (!is_entry_code(cfi, address, draft, found, err))
		return false;
	rule_draft_clear(draft);
	draft->rule.outermost = true;
	return true;
}

static void note_if_plain(struct unwind_rule *rule)
{
	uint32_t size = 0, targets = 0;
	for (size_t i = 0; i < rule->saved_count; i++) {
		const struct unwind_value *value = &rule->saved[i];
		if (value->base != BASE_CFA || !value->in_memory || value->offset > -8)
			return;
		size = MAX(size, -(uint32_t)value->offset);
		targets |= (uint32_t)BIT(value->target);
	}
	if (targets & BIT(rule->return_register) && !rule->outermost && !rule->signal_frame) {
		rule->plain_size = size;
		rule->plain_targets = targets;
	}
}

static const struct unwind_rule *keep(struct cfi *cfi, const struct rule_draft *draft)
{
	size_t saved_size = draft->rule.saved_count * sizeof *draft->saved;
	size_t ops_size = draft->op_count * sizeof *draft->ops;
	struct unwind_rule *rule = arena_alloc(&cfi->arena, sizeof *rule + saved_size + ops_size);
	if (!rule)
		return NULL;
	*rule = draft->rule;
	rule->saved = memcpy(rule + 1, draft->saved, saved_size);
	rule->ops = memcpy((char *)(rule + 1) + saved_size, draft->ops, ops_size);
	note_if_plain(rule);
	return rule;
}

/* The index of an equal rule, or of a new one. NO_INDEX when memory runs out. */
static uint32_t add_rule(struct cfi *cfi, const struct rule_draft *draft)
{
	const struct unwind_rule *rule = &draft->rule;
	struct unwind_value shape[UNWIND_REGISTERS + 2] = {
		{ rule->return_register, rule->outermost, rule->signal_frame, rule->not_at_a_call,
		  draft->op_count ? (int32_t)cfi->rules.count + 1 : 0 }, /* never shared */
		rule->cfa,
	};
	memcpy(shape + 2, draft->saved, rule->saved_count * sizeof *shape);
	size_t size = (2 + (size_t)rule->saved_count) * sizeof *shape;
	uint32_t index = intern_find(&cfi->shapes, shape, size);
	if (index != NO_INDEX)
		return index;
	const struct unwind_rule *kept = keep(cfi, draft);
	if (!kept || !ARRAY_RESERVE(&cfi->rules, cfi->rules.count + 1))
		return NO_INDEX;
	index = intern_add(&cfi->shapes, shape, size);
	if (index != NO_INDEX)
		cfi->rules.items[cfi->rules.count++] = kept;
	return index;
}

bool cfi_find(struct cfi *cfi, uint64_t address, const struct unwind_rule **rule, struct error *err)
{
	uint32_t index = map_get(&cfi->by_address, address);
	if (index == NO_INDEX) {
		struct rule_draft draft;
		bool found;
		if (!draft_rule(cfi, address, &draft, &found, err))
			return false;
		index = found ? add_rule(cfi, &draft) : NO_RULE;
		if (index == NO_INDEX || !map_put(&cfi->by_address, address, index))
			return FAIL_MEMORY(err);
	}
	*rule = index == NO_RULE ? NULL : cfi->rules.items[index];
	return true;
}

#else

/* Without libdw no address has a rule. */
struct cfi {
	char unused;
};

struct cfi *cfi_new(Elf *binary, struct debug_frame_source debug_frame, struct error *err)
{
	(void)binary, (void)debug_frame;
	struct cfi *cfi = malloc(sizeof *cfi);
	if (!cfi)
		error_set_no_memory(err);
	return cfi;
}

void cfi_free(struct cfi *cfi)
{
	free(cfi);
}

bool cfi_find(struct cfi *cfi, uint64_t address, const struct unwind_rule **rule, struct error *err)
{
	(void)cfi, (void)address, (void)err;
	*rule = NULL;
	return true;
}

#endif
