#include "capture/events/event_expand.h"

#include "base/text.h"
#include "capture/events/event_catalog.h"
#include "capture/events/event_terms.h"
#include "capture/events/generic_events.h"
#include "capture/events/tracepoint.h"

#include <ctype.h>
#include <fnmatch.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <stdlib.h>

#define BREAKPOINT_PREFIX "mem:"

struct expansion {
	struct event_specs *specs;
	const struct capture_system *system;
	const struct pmu_list *pmus;
	size_t first; /* of the events added */

	/* The parts of NAME[/TERMS/][:MODIFIERS]. */
	char *name;
	const char *terms; /* NULL without slashes */
	const char *modifiers;
	const char *all_modifiers; /* with the group's */
};

/* The length of the name before /TERMS/. In mem:ADDRESS/LENGTH the slash is part of the name. */
static size_t name_length(const char *text)
{
	size_t length = strcspn(text, ",/{}");
	if (text_starts_with(text, BREAKPOINT_PREFIX) && text[length] == '/' &&
	    isdigit((unsigned char)text[length + 1]))
		length += 1 + strcspn(text + length + 1, ",/{}");
	return length;
}

static size_t terms_length(const char *terms)
{
	size_t length = 0;
	for (bool quoted = false; terms[length] && (quoted || terms[length] != '/'); length++)
		quoted ^= terms[length] == '\'';
	return length;
}

size_t event_text_length(const char *list)
{
	size_t length = name_length(list);
	if (list[length] == '/')
		length += 1 + terms_length(list + length + 1);
	return length + strcspn(list + length, ",{}");
}

static bool split(struct expansion *event, char *text, struct error *err)
{
	event->name = text;
	event->modifiers = "";
	char *slash = text + name_length(text);
	if (*slash == '/') {
		char *end = slash + 1 + terms_length(slash + 1);
		if (!*end)
			return FAIL(err, STATUS_USAGE, "its terms lack the closing '/'");
		*slash = *end = 0;
		event->terms = slash + 1;
		event->modifiers = end + 1 + (end[1] == ':');
		return true;
	}
	char *colon = strrchr(text, ':');
	if (!colon)
		return true;
	*colon = 0;
	/* After a generic event or SYSTEM:EVENT, even unknown letters are meant as modifiers. */
	struct generic_event generic;
	if (are_modifiers(colon + 1) || generic_event_find(text, &generic) ||
	    (strchr(text, ':') && !text_starts_with(text, BREAKPOINT_PREFIX)))
		event->modifiers = colon + 1;
	else
		*colon = ':';
	return true;
}

/* Spells the event as NAME[/TERMS/]MODIFIERS, or with `pmu` as PMU/NAME,TERMS/MODIFIERS. */
static char *spell(const struct expansion *event, const char *name, const char *pmu)
{
	const char *terms = event->terms ? event->terms : "", *modifiers = event->modifiers;
	char *text;
	int length;
	if (pmu)
		length = asprintf(&text, "%s/%s%s%s/%s", pmu, name, *name && *terms ? "," : "",
				  terms, modifiers);
	else if (event->terms)
		length = asprintf(&text, "%s/%s/%s", name, terms, modifiers);
	else
		length = asprintf(&text, "%s%s%s", name, *modifiers ? ":" : "", modifiers);
	return length < 0 ? NULL : text;
}

/* Takes over `name` as the event's, unless a name= term has set one. */
static bool finish(const struct expansion *event, struct event_spec *spec, const char *family,
		   char *name, struct error *err)
{
	spec->family_name = spec->name ? strdup(spec->name) : spell(event, family, NULL);
	if (spec->name)
		free(name);
	else
		spec->name = name;
	if (!spec->name || !spec->family_name)
		return FAIL_MEMORY(err);
	return event_apply_modifiers(spec, event->all_modifiers, err);
}

static struct event_spec *add(const struct expansion *event, uint32_t type, uint64_t config,
			      const struct pmu *pmu, struct error *err)
{
	struct event_spec *spec = event_specs_add(event->specs, type, config);
	if (!spec) {
		error_set_no_memory(err);
		return NULL;
	}
	if (pmu)
		spec->family = event->first;
	return !pmu || event_bind_to_pmu(spec, pmu, err) ? spec : NULL;
}

static bool apply_written_terms(const struct expansion *event, struct event_spec *spec,
				const struct pmu *pmu, struct error *err)
{
	return !event->terms || event_apply_terms(spec, event->system, pmu, event->terms, err);
}

static bool finish_plain(const struct expansion *event, struct event_spec *spec, const char *name,
			 struct error *err)
{
	return apply_written_terms(event, spec, NULL, err) &&
	       finish(event, spec, name, spell(event, name, NULL), err);
}

static bool add_on_each_core(const struct expansion *event, const struct generic_event *generic,
			     struct error *err)
{
	for (size_t i = 0; i < event->pmus->count; i++) {
		const struct pmu *pmu = &event->pmus->items[i];
		if (pmu->kind != PMU_CORE)
			continue;
		bool raw = generic->type == PERF_TYPE_RAW;
		uint64_t pmu_bits = raw ? 0 : (uint64_t)pmu->type << CONFIG_PMU_SHIFT;
		struct event_spec *spec = add(event, raw ? pmu->type : generic->type,
					      generic->config | pmu_bits, pmu, err);
		if (!spec || !apply_written_terms(event, spec, NULL, err) ||
		    !finish(event, spec, event->name, spell(event, event->name, pmu->name), err))
			return false;
	}
	return true;
}

static bool add_generic(const struct expansion *event, const struct generic_event *generic,
			struct error *err)
{
	if (type_needs_core_pmu(generic->type) && pmu_list_is_hybrid(event->pmus))
		return add_on_each_core(event, generic, err);
	struct event_spec *spec = add(event, generic->type, generic->config, NULL, err);
	if (!spec)
		return false;
	spec->tool = generic->tool;
	if (generic->tool) {
		spec->unit = strdup("ns");
	} else if (generic->type == PERF_TYPE_SOFTWARE &&
		   generic->config <= PERF_COUNT_SW_TASK_CLOCK) {
		spec->scale = 1e-6;
		spec->unit = strdup("msec");
	} else {
		return finish_plain(event, spec, event->name, err);
	}
	return spec->unit ? finish_plain(event, spec, event->name, err) : FAIL_MEMORY(err);
}

static bool parse_access(const char *letters, uint32_t *access)
{
	*access = (strchr(letters, 'r') ? HW_BREAKPOINT_R : 0) |
		  (strchr(letters, 'w') ? HW_BREAKPOINT_W : 0) |
		  (strchr(letters, 'x') ? HW_BREAKPOINT_X : 0);
	return *access && !letters[strspn(letters, "rwx")];
}

static bool add_breakpoint(const struct expansion *event, struct error *err)
{
	char parts[128], *letters = parts;
	snprintf(parts, sizeof parts, "%s", event->name + strlen(BREAKPOINT_PREFIX));
	char *length_text = strsep(&letters, ":");
	const char *address_text = strsep(&length_text, "/");

	uint64_t address, length = 0;
	uint32_t access = HW_BREAKPOINT_RW;
	if (!text_to_u64(address_text, 0, &address) ||
	    (length_text && (!text_to_u64(length_text, 10, &length) || !length)) ||
	    (letters && !parse_access(letters, &access)))
		return FAIL(err, STATUS_USAGE,
			    "a breakpoint is written mem:ADDRESS[/LENGTH][:rwx]");
	if (!length)
		length = access == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
#ifdef __aarch64__
	if (access == HW_BREAKPOINT_X && !length_text)
		length = HW_BREAKPOINT_LEN_4;
#endif

	struct event_spec *spec = add(event, PERF_TYPE_BREAKPOINT, 0, NULL, err);
	if (!spec)
		return false;
	spec->attr.bp_addr = address;
	spec->attr.bp_len = length;
	spec->attr.bp_type = access;
	return finish_plain(event, spec, event->name, err);
}

static bool add_tracepoint(void *context, const char *name, uint64_t id, struct error *err)
{
	const struct expansion *event = context;
	struct event_spec *spec = add(event, PERF_TYPE_TRACEPOINT, id, NULL, err);
	if (!spec)
		return false;
	/* The kernel reports these with the registers of the program that made the call. */
	spec->may_trace_kernel = !text_starts_with(name, "syscalls:");
	return finish_plain(event, spec, name, err);
}

static bool add_tracepoints(struct expansion *event, struct error *err)
{
	char *colon = strchr(event->name, ':');
	*colon = 0;
	bool ok =
		tracepoint_each(event->system, event->name, colon + 1, add_tracepoint, event, err);
	*colon = ':';
	return ok;
}

/* `imc` and `uncore_imc` both mean uncore_imc_0, uncore_imc_1 and so on. */
static bool names_pmu(const char *written, const char *pmu)
{
	if (!fnmatch(written, pmu, 0))
		return true;
	if (!text_starts_with(pmu, written) && text_starts_with(pmu, "uncore_"))
		pmu += strlen("uncore_");
	if (!text_starts_with(pmu, written))
		return false;
	const char *suffix = pmu + strlen(written);
	return !*suffix || (suffix[0] == '_' && !suffix[1 + strspn(suffix + 1, "0123456789")]);
}

static bool add_on_named_pmus(const struct expansion *event, struct error *err)
{
	const struct pmu *exact = pmu_list_find(event->pmus, event->name);
	for (size_t i = 0; i < event->pmus->count; i++) {
		const struct pmu *pmu = &event->pmus->items[i];
		if (exact ? pmu != exact : !names_pmu(event->name, pmu->name))
			continue;
		struct event_spec *spec = add(event, pmu->type, 0, pmu, err);
		if (!spec || !apply_written_terms(event, spec, pmu, err) ||
		    !finish(event, spec, event->name, spell(event, "", pmu->name), err))
			return false;
	}
	return true;
}

/* A bare name from sysfs means that event of every PMU that has it. */
static bool add_sysfs_events(const struct expansion *event, struct error *err)
{
	SCOPED(buffer) struct buffer text = { 0 };
	for (size_t i = 0; is_pmu_event_file(event->name) && i < event->pmus->count; i++) {
		const struct pmu *pmu = &event->pmus->items[i];
		bool found;
		if (!pmu_read_file(event->system, pmu, "events", event->name, &text, &found, err))
			return false;
		if (!found)
			continue;
		text.size = 0;
		buffer_printf(&text, "%s,%s", event->name, event->terms ? event->terms : "");
		const char *terms = buffer_text(&text);
		if (text.failed)
			return FAIL_MEMORY(err);
		struct event_spec *spec = add(event, pmu->type, 0, pmu, err);
		if (!spec || !event_apply_terms(spec, event->system, pmu, terms, err) ||
		    !finish(event, spec, event->name, spell(event, event->name, pmu->name), err))
			return false;
	}
	return true;
}

static bool fail_unknown(const struct expansion *event, struct error *err)
{
	SCOPED(event_catalog) struct event_catalog catalog = { 0 };
	bool is_tracepoint = strchr(event->name, ':');
	if (is_tracepoint ? !event_catalog_add_tracepoints(&catalog, event->system, err)
			  : !event_catalog_add_named(&catalog, event->system, event->pmus, err))
		return false;

	struct suggestion suggestion = { .typed = event->name };
	for (size_t i = 0; event->terms && i < event->pmus->count; i++)
		suggestion_offer(&suggestion, event->pmus->items[i].name);
	for (size_t i = 0; i < catalog.count; i++) {
		suggestion_offer(&suggestion, catalog.items[i].name);
		if (catalog.items[i].alias)
			suggestion_offer(&suggestion, catalog.items[i].alias);
	}
	error_set(err, STATUS_USAGE, NO_OFFSET, "this machine has no %s of that name",
		  is_tracepoint	 ? "tracepoint"
		  : event->terms ? "PMU or event"
				 : "event");
	if (suggestion.best)
		error_hint(err, "did you mean '%s'?", suggestion.best);
	else if (!is_tracepoint && strchr(event->name, '.'))
		error_hint(err, "vendors' event names are not built in; write the code, such as "
				"cpu/event=0xc0,umask=0/, which 'perf list --details' shows");
	else
		error_hint(err, "'pconv list' shows the events of this machine");
	return false;
}

static bool add_events(struct expansion *event, struct error *err)
{
	struct generic_event generic;
	if (text_starts_with(event->name, BREAKPOINT_PREFIX))
		return add_breakpoint(event, err);
	if (strchr(event->name, ':'))
		return add_tracepoints(event, err);
	if (!pmu_list_find(event->pmus, event->name) && generic_event_find(event->name, &generic))
		return add_generic(event, &generic, err);
	if (event->terms && !add_on_named_pmus(event, err))
		return false;
	return event->specs->count > event->first || add_sysfs_events(event, err);
}

bool event_expand(struct event_specs *specs, const struct capture_system *system,
		  const struct pmu_list *pmus, const char *text, const char *group_modifiers,
		  struct error *err)
{
	SCOPED(buffer) struct buffer copy = { 0 };
	SCOPED(buffer) struct buffer modifiers = { 0 };
	struct expansion event = { specs, system, pmus, specs->count };
	buffer_append(&copy, text, strlen(text) + 1);
	if (copy.failed)
		return FAIL_MEMORY(err);
	if (!split(&event, (char *)copy.data, err))
		return false;
	if (!*event.name)
		return FAIL(err, STATUS_USAGE, "it has no name");
	buffer_printf(&modifiers, "%s%s", event.modifiers, group_modifiers);
	event.all_modifiers = buffer_text(&modifiers);
	if (modifiers.failed)
		return FAIL_MEMORY(err);
	return add_events(&event, err) && (specs->count > event.first || fail_unknown(&event, err));
}
