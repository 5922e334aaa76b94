/* chain_rules: tells the unwinder what is at an address of a thread, through a small cache. */
#pragma once

#include "profile/machine.h"
#include "unwind/unwind.h"

enum {
	CHAIN_RULES_BITS = 13,
};

/* Zeroed but for `machine` is empty. */
struct chain_rules {
	struct machine *machine;
	const struct thread *thread;
	uint64_t version;
	struct cached_site {
		uint64_t version, address;
		struct code_site site;
	} cache[1 << CHAIN_RULES_BITS];
};

/* Valid until the next call, or until the machine changes. */
struct code_finder chain_rules_for(struct chain_rules *rules, const struct thread *thread);
