/*
 * go_switch_calls: where the runtime calls systemstack and asmcgocall, in x86-64 code.
 *
 * Up to Go 1.20 these two have no frame, so a walk by frame pointers skips their caller. This
 * index, made from the runtime's instructions, names the call that the walk skipped.
 */
#pragma once

#include "base/map.h"
#include "symbols/go/go_table.h"

#define GO_SWITCH_TO_CLOSURE "runtime.systemstack"
#define GO_SWITCH_TO_C "runtime.asmcgocall"

/* Zeroed is empty. */
struct go_switch_calls {
	uint64_t framed_to_closure, framed_to_c; /* the entries of those with a frame, or 0 */
	/* From a function's entry to a return address, which is counted from the table's text. */
	struct map by_closure, by_caller_of_c;
};

/* A failure of the system is left with the binary, for elf_file_check(). */
void go_switch_calls_find(struct go_switch_calls *calls, const struct go_table *table);
void go_switch_calls_free(struct go_switch_calls *calls);

/* These give a return address, or 0 unless there is exactly one such call. */

/* The call that has the function at `entry` run on the system stack. */
uint64_t go_switch_call_of_closure(const struct go_switch_calls *calls,
				   const struct go_table *table, uint64_t entry);

/* The call of a switch that is under way if a walk from there comes to `return_address` next. */
uint64_t go_switch_call_before(const struct go_switch_calls *calls, const struct go_table *table,
			       uint64_t return_address);
