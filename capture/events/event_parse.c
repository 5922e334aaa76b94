/* The lists and groups of perf's event syntax. event_expand.c reads the events in them. */
#include "capture/events/event_expand.h"
#include "capture/events/event_filter.h"

struct parser {
	struct event_specs *specs;
	const struct capture_system *system;
	const struct pmu_list *pmus;
	const char *list, *rest;
	struct event_filters filters;
	size_t position;
};

static bool fail_syntax(const struct parser *parser, const char *expected, struct error *err)
{
	if (!*parser->rest)
		return FAIL(err, STATUS_USAGE, "bad event list '%s': expected %s at its end",
			    parser->list, expected);
	return FAIL(err, STATUS_USAGE, "bad event list '%s': expected %s before '%s'", parser->list,
		    expected, parser->rest);
}

static bool take(struct parser *parser, char wanted)
{
	parser->rest += strspn(parser->rest, " \t\n");
	bool found = *parser->rest == wanted;
	parser->rest += found;
	return found;
}

/* `offset` is where the event was written in the list. */
static bool add_filters(const struct parser *parser, size_t offset, struct event_spec *spec,
			struct error *err)
{
	for (size_t i = 0; i < parser->filters.count; i++) {
		const struct event_filter *filter = &parser->filters.items[i];
		if (offset >= filter->start && offset < filter->end &&
		    !event_filter_add(spec, filter->expression, err))
			return false;
	}
	return true;
}

static bool parse_event(struct parser *parser, struct event_specs *into,
			const char *group_modifiers, struct error *err)
{
	parser->rest += strspn(parser->rest, " \t\n");
	size_t length = event_text_length(parser->rest), first = into->count;
	while (length && strchr(" \t\n", parser->rest[length - 1]))
		length--;
	if (!length)
		return fail_syntax(parser, "an event", err);
	char *text = strndup(parser->rest, length);
	if (!text)
		return FAIL_MEMORY(err);
	size_t offset = (size_t)(parser->rest - parser->list);
	parser->rest += length;

	bool ok = event_expand(into, parser->system, parser->pmus, text, group_modifiers, err);
	if (!ok && err->status != STATUS_SYSTEM) {
		struct error cause = *err;
		error_set(err, cause.status, NO_OFFSET, "bad event '%s': %s", text, cause.message);
		error_hint(err, "%s", cause.hint);
	}
	free(text);
	for (size_t i = first; i < into->count; i++) {
		into->items[i].position = parser->position;
		ok = ok && add_filters(parser, offset, &into->items[i], err);
	}
	parser->position++;
	return ok;
}

static bool has_copies(const struct event_specs *members, size_t index)
{
	size_t family = members->items[index].family;
	return family != index ||
	       (index + 1 < members->count && members->items[index + 1].family == family);
}

/* Adds a group of the members that can run beside `pmu`, or of all if that is NULL. */
static bool add_group(struct event_specs *specs, const struct event_specs *members, const char *pmu,
		      size_t first_family, struct error *err)
{
	size_t leader = specs->count;
	const char *core = NULL;
	for (size_t i = 0; i < members->count; i++) {
		const struct event_spec *member = &members->items[i];
		if (pmu && (has_copies(members, i) || member->kind == PMU_CORE) &&
		    strcmp(member->pmu, pmu) != 0)
			continue;
		if (member->tool)
			return FAIL(err, STATUS_USAGE, "%s can't be in a group", member->name);
		if (member->kind == PMU_CORE && core && strcmp(core, member->pmu) != 0)
			return FAIL(err, STATUS_USAGE, "a group can't mix events of %s and %s",
				    core, member->pmu);
		if (member->kind == PMU_CORE)
			core = member->pmu;

		struct event_spec *copy = event_specs_add_copy(specs, member);
		if (!copy)
			return FAIL_MEMORY(err);
		copy->leader = leader;
		copy->family += first_family;
		/* The kernel takes these from the leader, and refuses them in a member. */
		if (specs->count - 1 != leader)
			copy->attr.pinned = copy->attr.exclusive = 0;
	}
	return true;
}

static bool is_first_copy_on_its_pmu(const struct event_specs *members, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (has_copies(members, i) &&
		    !strcmp(members->items[i].pmu, members->items[index].pmu))
			return false;
	return has_copies(members, index);
}

/* A group can't span PMUs, so there is one for each PMU that its members were copied to. */
static bool add_groups(struct event_specs *specs, const struct event_specs *members,
		       struct error *err)
{
	size_t first = specs->count;
	for (size_t i = 0; i < members->count; i++)
		if (has_copies(members, i) && is_first_copy_on_its_pmu(members, i) &&
		    !add_group(specs, members, members->items[i].pmu, first, err))
			return false;
	if (specs->count == first)
		return add_group(specs, members, NULL, first, err);

	for (size_t i = 0; i < members->count; i++) {
		bool placed = false;
		for (size_t j = first; j < specs->count; j++)
			placed |= specs->items[j].family == first + members->items[i].family;
		if (!placed)
			return FAIL(err, STATUS_USAGE,
				    "%s can't be in a group with other PMUs' events",
				    members->items[i].name);
	}
	return true;
}

/* What follows the closing brace of the group whose members start at `rest`. */
static char *copy_group_modifiers(const char *rest)
{
	while (*(rest += event_text_length(rest)) == ',')
		rest++;
	if (rest[0] != '}' || rest[1] != ':')
		return strdup("");
	return strndup(rest + 2, strcspn(rest + 2, ", \t\n"));
}

static bool parse_group(struct parser *parser, struct error *err)
{
	SCOPED(event_specs) struct event_specs members = { 0 };
	char *modifiers = copy_group_modifiers(parser->rest);
	if (!modifiers)
		return FAIL_MEMORY(err);
	bool ok;
	do
		ok = parse_event(parser, &members, modifiers, err);
	while (ok && take(parser, ','));
	ok = ok && (take(parser, '}') || fail_syntax(parser, "'}'", err));
	if (ok && *parser->rest == ':')
		parser->rest += 1 + strlen(modifiers);
	free(modifiers);
	return ok && add_groups(parser->specs, &members, err);
}

static bool parse_list(struct parser *parser, struct error *err)
{
	do {
		/* A group may have a name, which nothing shows. */
		size_t name_length = strcspn(parser->rest, ",/:{}");
		if (parser->rest[name_length] == '{')
			parser->rest += name_length;
		if (take(parser, '{') ? !parse_group(parser, err)
				      : !parse_event(parser, parser->specs, "", err))
			return false;
	} while (take(parser, ','));
	return !*parser->rest || fail_syntax(parser, "','", err);
}

bool event_specs_parse(struct event_specs *specs, const struct capture_system *system,
		       const char *list, struct error *err)
{
	return event_specs_parse_filtered(specs, system, list, (struct event_filters){ 0 }, err);
}

bool event_specs_parse_filtered(struct event_specs *specs, const struct capture_system *system,
				const char *list, struct event_filters filters, struct error *err)
{
	SCOPED(pmu_list) struct pmu_list pmus = { 0 };
	struct parser parser = { specs, system, &pmus, list, list, filters };
	size_t before = specs->count;
	for (size_t i = 0; i < before; i++)
		parser.position = MAX(parser.position, specs->items[i].position + 1);
	if (pmu_list_read(&pmus, system, err) && parse_list(&parser, err))
		return true;
	event_specs_truncate(specs, before);
	return false;
}

bool event_specs_add_default(struct event_specs *specs, const struct capture_system *system,
			     struct error *err)
{
	size_t first = specs->count;
	if (!event_specs_parse(specs, system, "cycles", err))
		return false;
	for (size_t i = first; i < specs->count; i++)
		specs->items[i].may_use_clock = specs->items[i].is_default = true;
	return true;
}
