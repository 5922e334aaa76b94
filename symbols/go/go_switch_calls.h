/*
 * go_switch_calls: where the runtime calls systemstack and asmcgocall, in x86-64 code.
 *
 * Up to Go 1.20 these two have no frame, so a walk by frame pointers skips their caller. This
 * index, made from the runtime's instructions, names the call that the walk skipped.
 */
#pragma once

#include "base/map.h"
#include "symbols/go/go_table.h"

/* Zeroed is empty. Both map a function's entry to the place that a call returns to. */
struct go_switch_calls {
	struct map by_caller, by_closure;
};

/* Whether a function is one of the two, and has no frame. */
bool go_is_frameless_switch(const struct go_table *table, const struct go_function *function);

/* A failure of the system is left with the binary, for elf_file_check(). */
void go_switch_calls_find(struct go_switch_calls *calls, const struct go_table *table);
void go_switch_calls_free(struct go_switch_calls *calls);

/* These give a return address, or 0 unless there is exactly one such call. */

/* The call that has the function at `entry` run on the system stack. */
uint64_t go_switch_call_running(const struct go_switch_calls *calls, const struct go_table *table,
				uint64_t entry);

/* The call in the function that the instruction before `return_address` calls. */
uint64_t go_switch_call_below(const struct go_switch_calls *calls, const struct go_table *table,
			      uint64_t return_address);
