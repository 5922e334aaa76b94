/* event_search: the events and PMUs that this machine offers, narrowed by the filters of `list`. */
#pragma once

#include "base/notice.h"
#include "capture/events/event_catalog.h"

struct found_pmu {
	const struct pmu *pmu;
	struct folder terms; /* the names that its events can be built from */
};

/* Zeroed is empty. */
struct event_search {
	struct event_catalog events;
	ARRAY(struct found_pmu) pmus;
	struct pmu_list all_pmus; /* what `pmus` points into */
};

/* For SCOPED(event_search). */
void drop_event_search(struct event_search *found);

/*
 * `filters` is NULL-terminated, and holds kinds, globs or parts of names. Any one may match, and
 * none matches everything. A generic hardware event is found only if the kernel opens it.
 */
MUST_CHECK bool event_search_run(struct event_search *found, char *const *filters,
				 const struct capture_system *system,
				 const struct notifier *notifier, struct error *err);

/* "hardware", "software" and so on, as a filter takes it. */
const char *catalog_kind_name(enum catalog_kind kind);
