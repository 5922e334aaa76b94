/* event_catalog: every event name that this machine knows, for `list` and for suggestions. */
#pragma once

#include "base/arena.h"
#include "capture/events/event_spec.h"

enum catalog_kind {
	CATALOG_HARDWARE,
	CATALOG_SOFTWARE,
	CATALOG_TOOL,
	CATALOG_CACHE,
	CATALOG_PMU,
	CATALOG_TRACEPOINT,
};

struct catalog_entry {
	enum catalog_kind kind;
	const char *name;  /* as -e takes it */
	const char *alias; /* another name that it takes, or NULL */

	/* Of a PMU's event: */
	const char *pmu, *terms, *unit;
	double scale;
};

/* Zeroed is empty. */
struct event_catalog {
	struct catalog_entry *items;
	size_t count, capacity;
	struct arena texts;
};

/* For SCOPED(event_catalog). */
void drop_event_catalog(struct event_catalog *catalog);

/* Adds the generic events, whether or not the hardware has them, and those of the PMUs. */
MUST_CHECK bool event_catalog_add_named(struct event_catalog *catalog,
					const struct capture_system *system,
					const struct pmu_list *pmus, struct error *err);

MUST_CHECK bool event_catalog_add_tracepoints(struct event_catalog *catalog,
					      const struct capture_system *system,
					      struct error *err);

/* Whether a file in a PMU's `events` is an event, and no property of one such as NAME.unit. */
bool is_pmu_event_file(const char *name);
