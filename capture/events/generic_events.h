/* generic_events: the events that have the same name on every machine. */
#pragma once

#include "capture/events/event_spec.h"

struct generic_event {
	const char *name;
	const char *alias; /* or NULL */
	uint64_t config;
	uint32_t type;
	enum tool_event tool;
};

/* Hardware, software and tool events. An entry without a name ends the array. */
extern const struct generic_event generic_events[];

/* Also knows cache events and raw ones such as r01c2, which it leaves without a name. */
bool generic_event_find(const char *name, struct generic_event *event);

enum {
	CACHE_EVENT_COUNT = 7 * 3 * 2,
	CACHE_NAME_SIZE = 32,
};

/* The usual name and the config of one of the cache events. False if it makes no sense. */
bool cache_event_at(size_t index, char name[static CACHE_NAME_SIZE], uint64_t *config);

/* Whether the type is one that the CPU's own PMU serves. */
static inline bool type_needs_core_pmu(uint32_t type)
{
	return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW;
}

/* On a hybrid machine, the upper half of a generic event's config names the PMU. */
enum {
	CONFIG_PMU_SHIFT = 32,
};
