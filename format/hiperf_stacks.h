/*
 * stack_table: hiperf's stacks, stored once for each process as a tree. Private to format/.
 *
 * The section is a list of processes: pid, table size, and a list of (32-bit index, 64-bit node).
 * A sample has an empty chain, and after its last field the index of its leaf and its depth.
 */
#pragma once

#include "format/sample.h"

struct stack_table;

/* Borrows the cursor's bytes. NULL if the cursor failed, or else with `err` set. */
struct stack_table *stack_table_read(struct cursor *c, struct error *err);
void stack_table_free(struct stack_table *table); /* accepts NULL */

/* `chain` is valid until the next call. */
bool stack_table_expand(struct stack_table *table, const struct sample *sample,
			struct words *chain);
