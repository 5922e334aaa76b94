/*
 * mapping_time: when a file was mapped, on the clock that stamps files.
 *
 * perf's own clock has no known relation to that one, so this is mostly a bound.
 */
#pragma once

#include "symbols/backend.h"
#include "symbols/elf/image.h"

/* `time` is that of the record, and `first_time` that of any earlier one. Either may be 0. */
struct mapping_time mapping_time_of(const struct module_set *set, uint64_t time,
				    uint64_t first_time);
