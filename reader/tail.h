/*
 * tail: finds a description that comes after the samples. With --tail-synthesize or --overwrite,
 * perf writes last what it usually writes first: the kernel's mapping, the names and mappings of
 * tasks that ran already, and in a pipe even the events.
 */
#pragma once

#include "format/recording.h"
#include "reader/window.h"

/*
 * Whether samples come before any description. The first record is `start` bytes into the window.
 * Consumes nothing, and waits only for the first record that tells.
 */
bool tail_is_likely(struct window *window, size_t start, enum layout layout, bool big_endian);

/*
 * Consumes the window, which stands at the first record. Gives the offset from which on all records
 * belong before the others, or 0 if there is none. Faults are left for the scanner to find.
 */
uint64_t tail_find(struct window *window, enum layout layout, bool big_endian);
