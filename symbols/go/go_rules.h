/*
 * go_rules: unwind rules for Go code on x86-64, 32-bit x86, arm64 and s390x, from frame sizes.
 *
 * They come before Go's .debug_frame, which knows nothing of the frame pointer and gives a false
 * caller wherever the runtime changes stacks. One thread at a time.
 */
#pragma once

#include "symbols/cfi/cfi_row.h"
#include "symbols/go/go_binary.h"
#include "symbols/go/go_switch_calls.h"

/* Set `binary`, which is borrowed and may be NULL, and zero the rest. */
struct go_rules {
	struct go_binary *binary;
	bool has_calls;
	struct go_switch_calls calls;
};

void go_rules_free(struct go_rules *rules);

/*
 * False if the address is not in Go code. `draft` starts clear. A failure of the system is left
 * with the binary, for elf_file_check().
 */
bool go_rules_draft(struct go_rules *rules, uint64_t address, struct rule_draft *draft);
