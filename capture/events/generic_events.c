#include "capture/events/generic_events.h"

#include "base/text.h"

#include <stdio.h>
#include <strings.h>

/* Numbers, because older kernel headers lack names for the last ones. */
const struct generic_event generic_events[] = {
	{ "cycles", "cpu-cycles", 0, PERF_TYPE_HARDWARE },
	{ "instructions", NULL, 1, PERF_TYPE_HARDWARE },
	{ "cache-references", NULL, 2, PERF_TYPE_HARDWARE },
	{ "cache-misses", NULL, 3, PERF_TYPE_HARDWARE },
	{ "branches", "branch-instructions", 4, PERF_TYPE_HARDWARE },
	{ "branch-misses", NULL, 5, PERF_TYPE_HARDWARE },
	{ "bus-cycles", NULL, 6, PERF_TYPE_HARDWARE },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", 7, PERF_TYPE_HARDWARE },
	{ "stalled-cycles-backend", "idle-cycles-backend", 8, PERF_TYPE_HARDWARE },
	{ "ref-cycles", NULL, 9, PERF_TYPE_HARDWARE },
	{ "cpu-clock", NULL, 0, PERF_TYPE_SOFTWARE },
	{ "task-clock", NULL, 1, PERF_TYPE_SOFTWARE },
	{ "page-faults", "faults", 2, PERF_TYPE_SOFTWARE },
	{ "context-switches", "cs", 3, PERF_TYPE_SOFTWARE },
	{ "cpu-migrations", "migrations", 4, PERF_TYPE_SOFTWARE },
	{ "minor-faults", NULL, 5, PERF_TYPE_SOFTWARE },
	{ "major-faults", NULL, 6, PERF_TYPE_SOFTWARE },
	{ "alignment-faults", NULL, 7, PERF_TYPE_SOFTWARE },
	{ "emulation-faults", NULL, 8, PERF_TYPE_SOFTWARE },
	{ "dummy", NULL, 9, PERF_TYPE_SOFTWARE },
	{ "bpf-output", NULL, 10, PERF_TYPE_SOFTWARE },
	{ "cgroup-switches", NULL, 11, PERF_TYPE_SOFTWARE },
	{ "duration_time", NULL, 9, PERF_TYPE_SOFTWARE, TOOL_DURATION },
	{ "user_time", NULL, 9, PERF_TYPE_SOFTWARE, TOOL_USER_TIME },
	{ "system_time", NULL, 9, PERF_TYPE_SOFTWARE, TOOL_SYSTEM_TIME },
	{ 0 },
};

/* Each row holds the spellings of one value. */
typedef const char *const spellings[5];

static spellings caches[] = {
	{ "L1-dcache", "l1-d", "l1d", "L1-data" },
	{ "L1-icache", "l1-i", "l1i", "L1-instruction" },
	{ "LLC", "L2" },
	{ "dTLB", "d-tlb", "Data-TLB" },
	{ "iTLB", "i-tlb", "Instruction-TLB" },
	{ "branch", "bpu", "btb", "bpc" },
	{ "node" },
};
static spellings operations[] = {
	{ "load", "loads", "read" },
	{ "store", "stores", "write" },
	{ "prefetch", "prefetches", "speculative-read", "speculative-load" },
};
static spellings results[] = {
	{ "refs", "Reference", "ops", "access" },
	{ "misses", "miss" },
};

static bool cache_has_operation(size_t cache, size_t operation)
{
	if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
		return operation == PERF_COUNT_HW_CACHE_OP_READ;
	return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

static uint64_t cache_config(size_t cache, size_t operation, size_t result)
{
	return cache | operation << 8 | result << 16;
}

bool cache_event_at(size_t index, char name[static CACHE_NAME_SIZE], uint64_t *config)
{
	size_t missed = index % 2, operation = index / 2 % 3, cache = index / 6;
	snprintf(name, CACHE_NAME_SIZE, "%s-%s%s", caches[cache][0], operations[operation][!missed],
		 missed ? "-misses" : "");
	*config = cache_config(cache, operation, missed);
	return cache_has_operation(cache, operation);
}

/* Takes one spelling, and the dash after it, off the front of `text`. */
static bool take_word(const char **text, spellings *rows, size_t row_count, size_t *value)
{
	for (size_t row = 0; row < row_count; row++) {
		for (const char *const *word = rows[row]; *word; word++) {
			size_t length = strlen(*word);
			if (strncasecmp(*text, *word, length) != 0)
				continue;
			const char *rest = *text + length;
			if (*rest && (*rest != '-' || !rest[1]))
				continue;
			*text = rest + (*rest == '-');
			*value = row;
			return true;
		}
	}
	return false;
}

static bool parse_cache_event(const char *name, uint64_t *config)
{
	size_t cache, operation = 0, result = 0;
	if (!take_word(&name, caches, COUNT_OF(caches), &cache))
		return false;
	take_word(&name, operations, COUNT_OF(operations), &operation);
	take_word(&name, results, COUNT_OF(results), &result);
	*config = cache_config(cache, operation, result);
	return !*name && cache_has_operation(cache, operation);
}

bool generic_event_find(const char *name, struct generic_event *event)
{
	for (const struct generic_event *known = generic_events; known->name; known++) {
		if (!strcmp(name, known->name) || (known->alias && !strcmp(name, known->alias))) {
			*event = *known;
			return true;
		}
	}
	*event = (struct generic_event){ .type = PERF_TYPE_HW_CACHE };
	if (parse_cache_event(name, &event->config))
		return true;
	event->type = PERF_TYPE_RAW;
	return name[0] == 'r' && text_to_u64(name + 1, 16, &event->config);
}
