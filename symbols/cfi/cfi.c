#include "symbols/cfi/cfi.h"

#include "base/intern.h"
#include "symbols/cfi/cfi_stub.h"
#include "symbols/go/go_rules.h"

#include <stdlib.h>

enum {
	ENTRY_CODE_LIMIT = 96, /* bytes; the dynamic linker's start-up code has about 70 */
};

struct cfi {
	const struct elf_file *binary, *debug;
	struct cfi_table eh_frame, debug_frame;
	bool opened_eh_frame, opened_debug_frame, has_table;
	struct cfi_runner runner;
	struct go_rules go;

	struct map by_address; /* to an index in `rules`, or NO_RULE */
	struct intern shapes;  /* few rules are distinct, and sharing them keeps them in cache */
	ARRAY(const struct unwind_rule *) rules;
	struct arena arena;
};

#define NO_RULE (NO_INDEX - 1)

struct cfi *cfi_new(const struct elf_file *binary, const struct elf_file *debug,
		    struct go_binary *go, struct error *err)
{
	struct cfi *cfi = calloc(1, sizeof *cfi);
	if (!cfi) {
		error_set_no_memory(err);
		return NULL;
	}
	cfi->binary = binary;
	cfi->debug = debug;
	cfi->go.binary = go;
	return cfi;
}

void cfi_free(struct cfi *cfi)
{
	if (!cfi)
		return;
	cfi_table_free(&cfi->eh_frame);
	cfi_table_free(&cfi->debug_frame);
	cfi_runner_free(&cfi->runner);
	go_rules_free(&cfi->go);
	map_free(&cfi->by_address);
	intern_free(&cfi->shapes);
	free(cfi->rules.items);
	arena_free(&cfi->arena);
	free(cfi);
}

bool cfi_has_unreadable_table(const struct cfi *cfi)
{
	return cfi->debug_frame.is_unreadable;
}

static struct cfi_table *eh_frame_of(struct cfi *cfi)
{
	if (!cfi->opened_eh_frame)
		cfi->has_table |= cfi_table_open_eh_frame(&cfi->eh_frame, cfi->binary);
	cfi->opened_eh_frame = true;
	return &cfi->eh_frame;
}

static struct cfi_table *debug_frame_of(struct cfi *cfi)
{
	if (!cfi->opened_debug_frame)
		cfi->has_table |= cfi_table_open_debug_frame(&cfi->debug_frame, cfi->binary) ||
				  cfi_table_open_debug_frame(&cfi->debug_frame, cfi->debug);
	cfi->opened_debug_frame = true;
	return &cfi->debug_frame;
}

static bool read_row(struct cfi *cfi, struct cfi_table *table, uint64_t address,
		     struct rule_draft *draft, bool *found, struct error *err)
{
	struct fde *fde = cfi_table_find(table, address);
	struct cfi_row row;
	*found = false;
	if (fde && !cfi_run(&cfi->runner, fde, address, &row, found))
		return FAIL_MEMORY(err);
	rule_draft_clear(draft);
	*found = *found && cfi_row_convert(&row, &fde->cie, cfi->binary->header.e_machine, draft);
	return true;
}

static bool read_tables(struct cfi *cfi, uint64_t address, struct rule_draft *draft, bool *found,
			struct error *err)
{
	return read_row(cfi, eh_frame_of(cfi), address, draft, found, err) &&
	       (*found || read_row(cfi, debug_frame_of(cfi), address, draft, found, err));
}

/* Whether the code from the entry point up to `address` has no rows, as in the dynamic linker. */
static bool is_entry_code(struct cfi *cfi, uint64_t address, struct rule_draft *draft,
			  bool *verdict, struct error *err)
{
	uint64_t entry = cfi->binary->header.e_entry;
	*verdict = entry && address - entry < ENTRY_CODE_LIMIT;
	if (!*verdict)
		return true;
	uint64_t known_size = cfi_stub_entry_size(cfi->binary);
	*verdict = known_size ? address - entry < known_size : cfi->has_table;
	for (uint64_t at = entry; *verdict && at < address; at += 4) {
		bool has_row;
		if (!read_tables(cfi, at, draft, &has_row, err))
			return false;
		*verdict = !has_row;
	}
	return true;
}

/* Whether .eh_frame has one function for `address` and the byte after it. */
static bool is_inside_function(struct cfi *cfi, uint64_t address)
{
	const struct fde *fde = cfi_table_find(eh_frame_of(cfi), address);
	return fde && address + 1 < fde->end;
}

static bool draft_rule(struct cfi *cfi, uint64_t address, struct rule_draft *draft, bool *found,
		       struct error *err)
{
	rule_draft_clear(draft);
	*found = go_rules_draft(&cfi->go, address, draft) ||
		 (!is_inside_function(cfi, address) &&
		  cfi_stub_bottom_rule(cfi->binary, address, draft));
	if (!*found && !read_tables(cfi, address, draft, found, err))
		return false;
	if (*found)
		return true;
	rule_draft_clear(draft);
	*found = cfi_stub_rule(cfi->binary, address, draft);
	if (*found)
		return true;
	if (!is_entry_code(cfi, address, draft, found, err))
		return false;
	/* In a file that has changed, rows may only seem to be missing. */
	*found &= !elf_file_has_changed(cfi->binary) && !elf_file_has_changed(cfi->debug);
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
	if (targets & BIT(rule->return_register) && !rule->outermost && !rule->signal_frame &&
	    !rule->go.stack_switch && !rule->go.interrupts && !rule->go.entered) {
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
	struct unwind_value shape[UNWIND_REGISTERS + 4] = {
		{ rule->return_register, rule->outermost, rule->signal_frame, rule->not_at_a_call,
		  draft->op_count ? (int32_t)cfi->rules.count + 1 : 0 }, /* never shared */
		rule->cfa,
	};
	memcpy(shape + 2, &rule->go, sizeof rule->go);
	memcpy(shape + 4, draft->saved, rule->saved_count * sizeof *shape);
	size_t size = (4 + (size_t)rule->saved_count) * sizeof *shape;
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
		if (!draft_rule(cfi, address, &draft, &found, err) ||
		    !elf_file_check(cfi->binary, err) || !elf_file_check(cfi->debug, err))
			return false;
		index = found ? add_rule(cfi, &draft) : NO_RULE;
		if (index == NO_INDEX || !map_put(&cfi->by_address, address, index))
			return FAIL_MEMORY(err);
	}
	*rule = index == NO_RULE ? NULL : cfi->rules.items[index];
	return true;
}

bool cfi_function_range(struct cfi *cfi, uint64_t address, uint64_t *start, uint64_t *end,
			struct error *err)
{
	const struct fde *fde = cfi_table_find(eh_frame_of(cfi), address);
	if (!fde)
		fde = cfi_table_find(debug_frame_of(cfi), address);
	*start = fde ? fde->start : 0;
	*end = fde ? fde->end : 0;
	return elf_file_check(cfi->binary, err) && elf_file_check(cfi->debug, err);
}

bool cfi_find_in_section(struct cfi *cfi, struct bytes section, uint64_t section_address,
			 uint64_t address, const struct unwind_rule **rule, struct error *err)
{
	struct cfi_table table = { 0 };
	struct rule_draft draft;
	bool found;
	cfi_table_open_section(&table, cfi->binary, (struct cfi_code){ section, section_address });
	bool ok = read_row(cfi, &table, address, &draft, &found, err);
	uint32_t index = ok && found ? add_rule(cfi, &draft) : NO_RULE;
	ok = ok && ((index != NO_INDEX && !table.lacked_memory) || FAIL_MEMORY(err));
	*rule = ok && index != NO_RULE ? cfi->rules.items[index] : NULL;
	cfi_table_free(&table);
	cfi_runner_free(&cfi->runner);
	cfi->runner = (struct cfi_runner){ 0 };
	return ok;
}
