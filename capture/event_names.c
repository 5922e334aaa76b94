#include "capture/event_names.h"

#include "base/text.h"

#include <stdio.h>
#include <strings.h>

/* Numbers, because older kernel headers lack names for the last ones. */
const struct generic_event generic_events[] = {
	{ "cycles", "cpu-cycles", PERF_TYPE_HARDWARE, 0 },
	{ "instructions", NULL, PERF_TYPE_HARDWARE, 1 },
	{ "cache-references", NULL, PERF_TYPE_HARDWARE, 2 },
	{ "cache-misses", NULL, PERF_TYPE_HARDWARE, 3 },
	{ "branches", "branch-instructions", PERF_TYPE_HARDWARE, 4 },
	{ "branch-misses", NULL, PERF_TYPE_HARDWARE, 5 },
	{ "bus-cycles", NULL, PERF_TYPE_HARDWARE, 6 },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", PERF_TYPE_HARDWARE, 7 },
	{ "stalled-cycles-backend", "idle-cycles-backend", PERF_TYPE_HARDWARE, 8 },
	{ "ref-cycles", NULL, PERF_TYPE_HARDWARE, 9 },
	{ "cpu-clock", NULL, PERF_TYPE_SOFTWARE, 0 },
	{ "task-clock", NULL, PERF_TYPE_SOFTWARE, 1 },
	{ "page-faults", "faults", PERF_TYPE_SOFTWARE, 2 },
	{ "context-switches", "cs", PERF_TYPE_SOFTWARE, 3 },
	{ "cpu-migrations", "migrations", PERF_TYPE_SOFTWARE, 4 },
	{ "minor-faults", NULL, PERF_TYPE_SOFTWARE, 5 },
	{ "major-faults", NULL, PERF_TYPE_SOFTWARE, 6 },
	{ "alignment-faults", NULL, PERF_TYPE_SOFTWARE, 7 },
	{ "emulation-faults", NULL, PERF_TYPE_SOFTWARE, 8 },
	{ "dummy", NULL, PERF_TYPE_SOFTWARE, 9 },
	{ "bpf-output", NULL, PERF_TYPE_SOFTWARE, 10 },
	{ "cgroup-switches", NULL, PERF_TYPE_SOFTWARE, 11 },
	{ "duration_time", NULL, PERF_TYPE_SOFTWARE, 9, TOOL_DURATION },
	{ "user_time", NULL, PERF_TYPE_SOFTWARE, 9, TOOL_USER_TIME },
	{ "system_time", NULL, PERF_TYPE_SOFTWARE, 9, TOOL_SYSTEM_TIME },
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
