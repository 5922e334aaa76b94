/* chain_rules: tells the unwinder what is at an address of a process, through a small cache. */
#pragma once

#include "profile/code_readings.h"
#include "unwind/unwind.h"

enum {
	CHAIN_RULES_BITS = 13,
};

/* Zeroed is empty. */
struct chain_rules {
	const struct address_space *space;
	const struct unwind_arch *arch;
	uint64_t time;
	struct cached_site {
		uint64_t version, address;
		struct code_site site;
	} cache[1 << CHAIN_RULES_BITS];
	struct code_readings readings;
};

/* Valid until the next call. Borrows `space`. `arch` may be NULL. */
struct code_finder chain_rules_for(struct chain_rules *rules, const struct address_space *space,
				   const struct unwind_arch *arch, uint64_t time);
