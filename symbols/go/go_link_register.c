/* Rules for Go on arm64 and s390x, where a frame holds the link register in its lowest word. */
#include "symbols/go/go_site.h"

struct machine {
	uint8_t sp, link;
	uint8_t scratch;       /* holds nothing that a caller needs */
	int32_t cfa_above_sp;  /* as in C code */
	int32_t injected_size; /* what a signal handler pushes to make up a call */
};

static const struct machine arm64 = { .sp = 31, .link = 30, .scratch = 27, .injected_size = 16 };
static const struct machine s390x = {
	.sp = 15, .link = 14, .scratch = 10, .cfa_above_sp = 160, .injected_size = 8
};

enum {
	ARM64_FP = 29,
	SWITCH_CODE_LIMIT = 1024,
};

static bool link_rule(const struct go_site *site, const struct machine *machine,
		      struct rule_draft *draft)
{
	struct unwind_rule *rule = &draft->rule;
	int32_t depth = site->depth.value, above = machine->cfa_above_sp;
	if (depth < 0)
		return false;
	rule->cfa = (struct unwind_value){ .base = machine->sp, .offset = depth + above };
	rule->return_register = rule->go.interrupts ? machine->scratch : machine->link;
	if (depth)
		go_save(draft, rule->return_register, BASE_CFA, true, -depth - above);
	if (!rule->go.interrupts)
		return true;
	/* The interrupted function may still need its link register, which the handler pushed. */
	go_save(draft, machine->link, BASE_CFA, true, -above);
	go_save(draft, machine->sp, BASE_CFA, false, machine->injected_size - above);
	if (!depth)
		go_save(draft, machine->scratch, machine->link, false, 0);
	return true;
}

bool go_s390x_rule(const struct go_site *site, struct rule_draft *draft)
{
	return !(site->function.flags & GO_WRITES_SP) && link_rule(site, &s390x, draft);
}

/* Assembly that starts with `sub sp, sp, #size` puts the link register where it likes. */
static bool has_usual_frame(const struct go_site *site, const struct go_value *first_depth)
{
	uint8_t code[4];
	return !(site->function.flags & GO_ASSEMBLY) ||
	       go_site_is_in(site, "runtime.asyncPreempt") ||
	       (go_site_read(site, first_depth->start - 4, sizeof code, code) &&
		(load_u32(code, false) & 0xff8003ff) != 0xd10003ff);
}

/* Some switches take the system stack's own frame pointer, with `ldr x29, [xN, #offset]`. */
static bool may_have_loaded_frame_pointer(const struct go_site *site)
{
	uint8_t code[SWITCH_CODE_LIMIT];
	if (site->offset > sizeof code || !go_site_read(site, 0, site->offset, code))
		return true;
	for (size_t at = 0; at + 4 <= site->offset; at += 4)
		if ((load_u32(code + at, false) & 0xffc0001f) == 0xf940001d)
			return true;
	return false;
}

/* The frame pointer is saved below the frame, and then set, within two instructions. */
static bool is_past_prologue(const struct go_site *site, const struct go_value *first_depth)
{
	return site->offset >= first_depth->start + 8;
}

/* It is restored in the instruction before the one that drops the frame. */
static bool drops_frame_next(const struct go_site *site)
{
	return site->offset % 4 == 0 && site->depth.end - site->offset == 4;
}

bool go_arm64_rule(const struct go_site *site, struct rule_draft *draft)
{
	struct go_frame *frame = &draft->rule.go;
	struct go_value first_depth;
	bool has_frame = go_first_depth(site->table, &site->function, &first_depth);
	int32_t depth = site->depth.value;
	if ((depth && !(has_frame && has_usual_frame(site, &first_depth))) ||
	    !link_rule(site, &arm64, draft))
		return false;
	frame->has_record =
		depth && is_past_prologue(site, &first_depth) && !drops_frame_next(site);
	if (frame->has_record)
		go_save(draft, ARM64_FP, BASE_CFA, true, -depth - 8);

	if (!(site->function.flags & GO_WRITES_SP) || (has_frame && !frame->has_record))
		return true;
	frame->stack_switch = SWITCH_WITH_RECORD;
	draft->rule.cfa = (struct unwind_value){ .base = ARM64_FP, .offset = depth + 8 };
	return has_frame && go_site_keeps_frame_across_switch(site) &&
	       !may_have_loaded_frame_pointer(site);
}
