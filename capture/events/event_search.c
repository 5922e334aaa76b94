#include "capture/events/event_search.h"

#include "capture/events/event_open.h"
#include "capture/events/refusal.h"

#include <fnmatch.h>

struct query {
	char *const *filters;
	const struct capture_system *system;
	const struct notifier *notifier;
};

static const struct {
	const char *name, *short_name;
} kinds[] = {
	[CATALOG_HARDWARE] = { "hardware", "hw" },
	[CATALOG_SOFTWARE] = { "software", "sw" },
	[CATALOG_TOOL] = { "tool", "tool" },
	[CATALOG_CACHE] = { "cache", "hwcache" },
	[CATALOG_PMU] = { "pmu", "pmu" },
	[CATALOG_TRACEPOINT] = { "tracepoint", "tracepoints" },
};

const char *catalog_kind_name(enum catalog_kind kind)
{
	return kinds[kind].name;
}

void drop_event_search(struct event_search *found)
{
	for (size_t i = 0; i < found->pmus.count; i++)
		drop_folder(&found->pmus.items[i].terms);
	free(found->pmus.items);
	drop_event_catalog(&found->events);
	pmu_list_free(&found->all_pmus);
}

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

static bool is_wanted(const struct query *query, const struct catalog_entry *entry)
{
	for (char *const *filter = query->filters; *filter; filter++) {
		int kind = kind_named(*filter);
		if (kind >= 0 ? kind == (int)entry->kind
			      : name_matches(*filter, entry->name) ||
					name_matches(*filter, entry->alias))
			return true;
	}
	return !*query->filters;
}

static bool add_tracepoints(const struct query *query, struct event_catalog *catalog,
			    struct error *err)
{
	bool may_match = !*query->filters, asked_for = false;
	for (char *const *filter = query->filters; *filter; filter++) {
		asked_for |= kind_named(*filter) == CATALOG_TRACEPOINT || strchr(*filter, ':');
		may_match |= asked_for || kind_named(*filter) < 0;
	}
	if (!may_match || event_catalog_add_tracepoints(catalog, query->system, err))
		return true;
	if (asked_for || !refusal_is(err, REFUSED_TRACEFS))
		return false;
	notify(query->notifier, NOTICE_NOTE, "%s\n%s", err->message, err->hint);
	return true;
}

/* Only the kernel knows which generic events the hardware has, so this opens one to see. */
static bool probe(const struct query *query, const char *name, bool *supported, struct error *err)
{
	SCOPED(event_specs) struct event_specs specs = { 0 };
	SCOPED(cpu_set) struct cpu_set online = { 0 };
	if (!event_specs_parse(&specs, query->system, name, err) ||
	    !cpu_set_read(&online, query->system, "online", err) ||
	    !event_specs_place(&specs, query->system, &online, err))
		return false;
	struct event_opener opener = { query->system };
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

static bool keep_offered(const struct query *query, struct event_catalog *catalog,
			 struct error *err)
{
	size_t kept = 0;
	bool may_probe = true;
	for (size_t i = 0; i < catalog->count; i++) {
		const struct catalog_entry *entry = &catalog->items[i];
		if (!is_wanted(query, entry))
			continue;
		bool supported = entry->kind != CATALOG_HARDWARE && entry->kind != CATALOG_CACHE;
		if (!supported && may_probe && !probe(query, entry->name, &supported, err)) {
			if (!err->name)
				return false;
			may_probe = false;
			notify(query->notifier, NOTICE_WARNING,
			       "hardware events are left out: %s\n%s", err->message, err->hint);
		}
		if (supported)
			catalog->items[kept++] = *entry;
	}
	catalog->count = kept;
	return true;
}

static bool find_pmus(const struct query *query, struct event_search *found, struct error *err)
{
	for (size_t i = 0; i < found->all_pmus.count; i++) {
		const struct pmu *pmu = &found->all_pmus.items[i];
		if (!is_wanted(query, &(struct catalog_entry){ CATALOG_PMU, pmu->name }))
			continue;
		if (!ARRAY_PUSH(&found->pmus, (struct found_pmu){ pmu }))
			return FAIL_MEMORY(err);
		struct folder *terms = &found->pmus.items[found->pmus.count - 1].terms;
		if (!pmu_list_folder(query->system, pmu, "format", terms, err))
			return false;
	}
	return true;
}

bool event_search_run(struct event_search *found, char *const *filters,
		      const struct capture_system *system, const struct notifier *notifier,
		      struct error *err)
{
	const struct query query = { filters, system, notifier };
	return pmu_list_read(&found->all_pmus, system, err) &&
	       event_catalog_add_named(&found->events, system, &found->all_pmus, err) &&
	       add_tracepoints(&query, &found->events, err) &&
	       keep_offered(&query, &found->events, err) && find_pmus(&query, found, err);
}
