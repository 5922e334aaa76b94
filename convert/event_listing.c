#include "convert/event_listing.h"

#include "convert/document.h"

#include <math.h>

enum {
	NAME_COLUMNS = 50,
};

static const char *const kind_titles[] = {
	[CATALOG_HARDWARE] = "Hardware event", [CATALOG_SOFTWARE] = "Software event",
	[CATALOG_TOOL] = "Tool event",	       [CATALOG_CACHE] = "Hardware cache event",
	[CATALOG_PMU] = "Kernel PMU event",    [CATALOG_TRACEPOINT] = "Tracepoint event",
};

static const char *const pmu_kinds[] = {
	[PMU_ORDINARY] = "ordinary",
	[PMU_CORE] = "core",
	[PMU_UNCORE] = "uncore",
};

static void append_event(const struct catalog_entry *entry, struct buffer *out)
{
	const char *joint = entry->alias ? " OR " : "", *alias = entry->alias ? entry->alias : "";
	int width = (int)(strlen(entry->name) + strlen(joint) + strlen(alias));
	buffer_printf(out, "  %s%s%s%*s [%s]", entry->name, joint, alias,
		      MAX(NAME_COLUMNS - width, 0), "", kind_titles[entry->kind]);
	if (entry->terms)
		buffer_printf(out, " %s", entry->terms);
	if (entry->unit)
		buffer_printf(out, " (%s)", entry->unit);
	buffer_append_text(out, "\n");
}

static void append_pmu(const struct found_pmu *found, struct buffer *out)
{
	const struct pmu *pmu = found->pmu;
	buffer_printf(out, "  %-*s [PMU] type %u", NAME_COLUMNS, pmu->name, pmu->type);
	if (pmu->cpus.count) {
		buffer_printf(out, "; %s, on CPUs ", pmu_kinds[pmu->kind]);
		cpu_set_format(&pmu->cpus, out);
	}
	for (size_t i = 0; i < found->terms.count; i++)
		buffer_printf(out, "%s%s", i ? ", " : "; terms: ", found->terms.items[i]);
	buffer_append_text(out, "\n");
}

void event_listing_text(const struct event_search *found, struct buffer *out)
{
	for (size_t i = 0; i < found->events.count; i++)
		append_event(&found->events.items[i], out);
	for (size_t i = 0; i < found->pmus.count; i++)
		append_pmu(&found->pmus.items[i], out);
}

static json_t *event_document(const struct catalog_entry *entry)
{
	json_t *event = json_pack("{so ss}", "name", document_text(entry->name), "kind",
				  catalog_kind_name(entry->kind));
	if (entry->alias)
		document_set(&event, "alias", document_text(entry->alias));
	if (entry->pmu) {
		document_set(&event, "pmu", document_text(entry->pmu));
		document_set(&event, "terms", document_text(entry->terms));
		document_set(&event, "scale",
			     isfinite(entry->scale) ? json_real(entry->scale) : json_null());
	}
	if (entry->unit)
		document_set(&event, "unit", document_text(entry->unit));
	return event;
}

static json_t *cpus_document(const struct cpu_set *cpus)
{
	SCOPED(buffer) struct buffer list = { 0 };
	cpu_set_format(cpus, &list);
	return list.failed ? NULL : document_sized_text((struct bytes){ list.data, list.size });
}

static json_t *pmu_document(const struct found_pmu *found)
{
	const struct pmu *pmu = found->pmu;
	json_t *object = json_pack("{so so ss}", "name", document_text(pmu->name), "type",
				   document_uint(pmu->type), "kind", pmu_kinds[pmu->kind]);
	if (pmu->cpus.count)
		document_set(&object, "cpus", cpus_document(&pmu->cpus));
	json_t *terms = json_array();
	for (size_t i = 0; i < found->terms.count; i++)
		document_push(&terms, document_text(found->terms.items[i]));
	document_set(&object, "terms", terms);
	return object;
}

void event_listing_json(const struct event_search *found, struct buffer *out)
{
	json_t *events = json_array(), *pmus = json_array();
	for (size_t i = 0; i < found->events.count; i++)
		document_push(&events, event_document(&found->events.items[i]));
	for (size_t i = 0; i < found->pmus.count; i++)
		document_push(&pmus, pmu_document(&found->pmus.items[i]));
	document_append(out, NULL, json_pack("{so so}", "events", events, "pmus", pmus));
	buffer_append_text(out, "\n");
}
