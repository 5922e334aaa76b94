#include "capture/events/event_catalog.h"

#include "base/text.h"
#include "capture/events/generic_events.h"
#include "capture/events/tracepoint.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

void drop_event_catalog(struct event_catalog *catalog)
{
	free(catalog->items);
	arena_free(&catalog->texts);
	*catalog = (struct event_catalog){ 0 };
}

/* Copies the entry's texts. */
static bool add(struct event_catalog *catalog, struct catalog_entry entry, struct error *err)
{
	const char **texts[] = { &entry.name, &entry.alias, &entry.pmu, &entry.terms, &entry.unit };
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		if (!*texts[i])
			continue;
		*texts[i] = arena_text(&catalog->texts, *texts[i], strlen(*texts[i]));
		if (!*texts[i])
			return FAIL_MEMORY(err);
	}
	return ARRAY_PUSH(catalog, entry) || FAIL_MEMORY(err);
}

static bool add_generic(struct event_catalog *catalog, struct error *err)
{
	for (const struct generic_event *event = generic_events; event->name; event++) {
		struct catalog_entry entry = { CATALOG_SOFTWARE, event->name, event->alias };
		if (event->tool)
			entry.kind = CATALOG_TOOL;
		else if (event->type == PERF_TYPE_HARDWARE)
			entry.kind = CATALOG_HARDWARE;
		if (!add(catalog, entry, err))
			return false;
	}
	for (size_t i = 0; i < CACHE_EVENT_COUNT; i++) {
		char name[CACHE_NAME_SIZE];
		uint64_t config;
		if (cache_event_at(i, name, &config) &&
		    !add(catalog, (struct catalog_entry){ CATALOG_CACHE, name }, err))
			return false;
	}
	return true;
}

bool is_pmu_event_file(const char *name)
{
	static const char *const properties[] = { ".scale", ".unit", ".per-pkg", ".snapshot" };
	for (size_t i = 0; i < COUNT_OF(properties); i++)
		if (text_ends_with(name, properties[i]))
			return false;
	return true;
}

static bool add_pmu_event(struct event_catalog *catalog, const struct capture_system *system,
			  const struct pmu *pmu, const char *event, struct error *err)
{
	SCOPED(buffer) struct buffer terms = { 0 };
	SCOPED(buffer) struct buffer unit = { 0 };
	char name[2 * NAME_MAX + 3];
	snprintf(name, sizeof name, "%s/%s/", pmu->name, event);
	struct catalog_entry entry = { CATALOG_PMU, name, .pmu = pmu->name };
	bool found;
	if (!pmu_read_file(system, pmu, "events", event, &terms, &found, err) ||
	    !pmu_read_unit(system, pmu, event, &entry.scale, &unit, err))
		return false;
	struct generic_event namesake;
	entry.alias = generic_event_find(event, &namesake) ? NULL : event;
	entry.terms = buffer_text(&terms);
	entry.unit = unit.size ? buffer_text(&unit) : NULL;
	return !found || add(catalog, entry, err);
}

bool event_catalog_add_named(struct event_catalog *catalog, const struct capture_system *system,
			     const struct pmu_list *pmus, struct error *err)
{
	if (!add_generic(catalog, err))
		return false;
	for (size_t i = 0; i < pmus->count; i++) {
		const struct pmu *pmu = &pmus->items[i];
		SCOPED(folder) struct folder events = { 0 };
		if (!pmu_list_folder(system, pmu, "events", &events, err))
			return false;
		for (size_t j = 0; j < events.count; j++)
			if (is_pmu_event_file(events.items[j]) &&
			    !add_pmu_event(catalog, system, pmu, events.items[j], err))
				return false;
	}
	return true;
}

static bool add_tracepoint(void *catalog, const char *name, uint64_t id, struct error *err)
{
	(void)id;
	return add(catalog, (struct catalog_entry){ CATALOG_TRACEPOINT, name }, err);
}

bool event_catalog_add_tracepoints(struct event_catalog *catalog,
				   const struct capture_system *system, struct error *err)
{
	return tracepoint_each(system, "*", "*", add_tracepoint, catalog, err);
}
