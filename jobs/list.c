#include "jobs/list.h"

#include "base/json.h"
#include "capture/events/event_catalog.h"
#include "capture/events/refusal.h"

#include <fnmatch.h>

static const struct {
	const char *name, *short_name, *title;
} kinds[] = {
	[CATALOG_HARDWARE] = { "hardware", "hw", "Hardware event" },
	[CATALOG_SOFTWARE] = { "software", "sw", "Software event" },
	[CATALOG_TOOL] = { "tool", "tool", "Tool event" },
	[CATALOG_CACHE] = { "cache", "hwcache", "Hardware cache event" },
	[CATALOG_PMU] = { "pmu", "pmu", "Kernel PMU event" },
	[CATALOG_TRACEPOINT] = { "tracepoint", "tracepoints", "Tracepoint event" },
};

static const char *const pmu_kinds[] = {
	[PMU_ORDINARY] = "ordinary",
	[PMU_CORE] = "core",
	[PMU_UNCORE] = "uncore",
};

/* -1 if the word names no kind. */
static int kind_named(const char *word)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (!strcmp(word, kinds[i].name) || !strcmp(word, kinds[i].short_name))
			return (int)i;
	return -1;
}

static bool name_matches(const char *filter, const char *name)
{
	return name && (strcasestr(name, filter) || !fnmatch(filter, name, FNM_CASEFOLD));
}

static bool is_wanted(const struct list_job *job, const struct catalog_entry *entry)
{
	for (char *const *filter = job->filters; *filter; filter++) {
		int kind = kind_named(*filter);
		if (kind >= 0 ? kind == (int)entry->kind
			      : name_matches(*filter, entry->name) ||
					name_matches(*filter, entry->alias))
			return true;
	}
	return !*job->filters;
}

static bool add_tracepoints(const struct list_job *job, struct event_catalog *catalog,
			    struct error *err)
{
	bool may_match = !*job->filters, asked_for = false;
	for (char *const *filter = job->filters; *filter; filter++) {
		asked_for |= kind_named(*filter) == CATALOG_TRACEPOINT || strchr(*filter, ':');
		may_match |= asked_for || kind_named(*filter) < 0;
	}
	if (!may_match || event_catalog_add_tracepoints(catalog, job->system, err))
		return true;
	if (asked_for || !refusal_is(err, REFUSED_TRACEFS))
		return false;
	notify(job->notifier, NOTICE_NOTE, "%s\n%s", err->message, err->hint);
	return true;
}

/* Only the kernel knows which generic events the hardware has, so this opens one to see. */
static bool probe(const struct list_job *job, const char *name, bool *supported, struct error *err)
{
	SCOPED(event_specs) struct event_specs specs = { 0 };
	SCOPED(cpu_set) struct cpu_set online = { 0 };
	if (!event_specs_parse(&specs, job->system, name, err) ||
	    !cpu_set_read(&online, job->system, "online", err) ||
	    !event_specs_place(&specs, job->system, &online, err))
		return false;
	struct event_opener opener = { job->system };
	*supported = false;
	for (size_t i = 0; i < specs.count && !*supported; i++) {
		struct event_spec *spec = &specs.items[i];
		if (!spec->cpus.count)
			continue;
		spec->attr.disabled = 1;
		struct event_place place = { .cpu = spec->cpus.items[0], .group_fd = -1 };
		SCOPED(fd) int fd = event_open(&opener, spec, place, err);
		*supported = fd >= 0;
		if (fd < 0 && !refusal_is(err, REFUSED_UNSUPPORTED) &&
		    !refusal_is(err, REFUSED_NO_PMU))
			return false;
	}
	return true;
}

static bool keep_offered(const struct list_job *job, struct event_catalog *catalog,
			 struct error *err)
{
	size_t kept = 0;
	bool may_probe = true;
	for (size_t i = 0; i < catalog->count; i++) {
		const struct catalog_entry *entry = &catalog->items[i];
		if (!is_wanted(job, entry))
			continue;
		bool supported = entry->kind != CATALOG_HARDWARE && entry->kind != CATALOG_CACHE;
		if (!supported && may_probe && !probe(job, entry->name, &supported, err)) {
			if (!err->name)
				return false;
			may_probe = false;
			notify(job->notifier, NOTICE_WARNING,
			       "hardware events are left out: %s\n%s", err->message, err->hint);
		}
		if (supported)
			catalog->items[kept++] = *entry;
	}
	catalog->count = kept;
	return true;
}

static void print_event(const struct catalog_entry *entry, struct buffer *out)
{
	int width = (int)(strlen(entry->name) + (entry->alias ? strlen(entry->alias) + 4 : 0));
	buffer_printf(out, "  %s%s%s%*s [%s]", entry->name, entry->alias ? " OR " : "",
		      entry->alias ? entry->alias : "", MAX(50 - width, 0), "",
		      kinds[entry->kind].title);
	if (entry->terms)
		buffer_printf(out, " %s", entry->terms);
	if (entry->unit)
		buffer_printf(out, " (%s)", entry->unit);
	buffer_append_text(out, "\n");
}

static void put_event(const struct catalog_entry *entry, struct buffer *out)
{
	json_open_object(out, NULL);
	json_put_text(out, "name", entry->name);
	json_put_text(out, "kind", kinds[entry->kind].name);
	if (entry->alias)
		json_put_text(out, "alias", entry->alias);
	if (entry->pmu) {
		json_put_text(out, "pmu", entry->pmu);
		json_put_text(out, "terms", entry->terms);
		json_put_double(out, "scale", entry->scale);
	}
	if (entry->unit)
		json_put_text(out, "unit", entry->unit);
	json_close_object(out);
}

static void print_pmu(const struct pmu *pmu, const char *cpus, const struct folder *terms,
		      struct buffer *out)
{
	buffer_printf(out, "  %-50s [PMU] type %u", pmu->name, pmu->type);
	if (*cpus)
		buffer_printf(out, "; %s, on CPUs %s", pmu_kinds[pmu->kind], cpus);
	for (size_t i = 0; i < terms->count; i++)
		buffer_printf(out, "%s%s", i ? ", " : "; terms: ", terms->items[i]);
	buffer_append_text(out, "\n");
}

static void put_pmu(const struct pmu *pmu, const char *cpus, const struct folder *terms,
		    struct buffer *out)
{
	json_open_object(out, NULL);
	json_put_text(out, "name", pmu->name);
	json_put_uint(out, "type", pmu->type);
	json_put_text(out, "kind", pmu_kinds[pmu->kind]);
	if (*cpus)
		json_put_text(out, "cpus", cpus);
	json_open_array(out, "terms");
	for (size_t i = 0; i < terms->count; i++)
		json_put_text(out, NULL, terms->items[i]);
	json_close_array(out);
	json_close_object(out);
}

static bool list_pmus(const struct list_job *job, const struct pmu_list *pmus, struct buffer *out,
		      struct error *err)
{
	for (size_t i = 0; i < pmus->count; i++) {
		const struct pmu *pmu = &pmus->items[i];
		if (!is_wanted(job, &(struct catalog_entry){ CATALOG_PMU, pmu->name }))
			continue;
		SCOPED(folder) struct folder terms = { 0 };
		SCOPED(buffer) struct buffer cpus = { 0 };
		if (!pmu_list_folder(job->system, pmu, "format", &terms, err))
			return false;
		cpu_set_format(&pmu->cpus, &cpus);
		(job->json ? put_pmu : print_pmu)(pmu, buffer_text(&cpus), &terms, out);
		if (cpus.failed)
			return FAIL_MEMORY(err);
	}
	return true;
}

bool list_machine_events(const struct list_job *job, struct output *out, struct error *err)
{
	SCOPED(pmu_list) struct pmu_list pmus = { 0 };
	SCOPED(event_catalog) struct event_catalog catalog = { 0 };
	if (!pmu_list_read(&pmus, job->system, err) ||
	    !event_catalog_add_named(&catalog, job->system, &pmus, err) ||
	    !add_tracepoints(job, &catalog, err) || !keep_offered(job, &catalog, err))
		return false;

	struct buffer *text = &out->buffer;
	if (job->json)
		buffer_append_text(text, "{\"events\":[");
	for (size_t i = 0; i < catalog.count; i++)
		(job->json ? put_event : print_event)(&catalog.items[i], text);
	if (job->json)
		buffer_append_text(text, "],\"pmus\":[");
	if (!list_pmus(job, &pmus, text, err))
		return false;
	if (job->json)
		buffer_append_text(text, "]}\n");
	if (!text->size)
		notify(job->notifier, NOTICE_NOTE, "this machine offers no such event");
	return true;
}
