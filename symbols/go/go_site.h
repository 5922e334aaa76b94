/* go_site: one place in Go code, as the rules for each kind of machine see it. */
#pragma once

#include "symbols/cfi/cfi_row.h"
#include "symbols/go/go_module.h"
#include "symbols/go/go_table.h"

struct go_site {
	const struct go_table *table;
	struct go_function function;
	uint32_t offset;
	struct go_value depth; /* of the stack pointer below where it was at the function's entry */
};

static inline bool go_site_is_in(const struct go_site *site, const char *name)
{
	return !strcmp(site->function.name, name);
}

static inline bool go_site_read(const struct go_site *site, uint32_t offset, size_t size, void *to)
{
	return go_read(site->table->binary, site->function.entry + offset, size, to);
}

/* Whether it is one of the runtime's functions that move the stack pointer but keep their frame. */
bool go_site_keeps_frame_across_switch(const struct go_site *site);

static inline void go_save(struct rule_draft *draft, uint8_t target, uint8_t base, bool in_memory,
			   int32_t offset)
{
	draft->saved[draft->rule.saved_count++] = (struct unwind_value){
		.target = target, .base = base, .in_memory = in_memory, .offset = offset
	};
}

/* These are false where the caller can't be found. */
bool go_x86_64_rule(const struct go_site *site, struct rule_draft *draft);
bool go_x86_32_rule(const struct go_site *site, struct rule_draft *draft);
bool go_arm64_rule(const struct go_site *site, struct rule_draft *draft);
bool go_s390x_rule(const struct go_site *site, struct rule_draft *draft);
