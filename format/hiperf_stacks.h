/*
 * hiperf_stacks: hiperf's stacks, stored once for each process as a tree. Private to format/.
 *
 * The section is a list of processes: pid, table size, and a list of (32-bit index, 64-bit node).
 * A sample has an empty chain, and after its last field the index of its leaf and its depth.
 */
#pragma once

#include "format/sample.h"

struct hiperf_stacks;

/* Borrows the cursor's bytes. NULL if the cursor failed, or else with `err` set. */
struct hiperf_stacks *hiperf_stacks_read(struct cursor *c, struct error *err);
void hiperf_stacks_free(struct hiperf_stacks *table); /* accepts NULL */

/* As recording_stored_chain(). */
size_t hiperf_stacks_expand(const struct hiperf_stacks *table, const struct sample *sample,
			    uint64_t *chain);
