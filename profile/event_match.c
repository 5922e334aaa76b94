#include "profile/event_match.h"

#include "base/scoped.h"
#include "base/text.h"

enum {
	MOST_LISTED = 20,
};

/* The "/cycles/u" of "cpu_core/cycles/u", if the PMU is that of one kind of core; else NULL. */
static const char *after_core_pmu(const struct event *event)
{
	static const char *const prefixes[] = { "cpu_", "armv", "apple_" };
	const char *rest = strchr(event->name, '/');
	if (!rest || !strchr(rest + 1, '/'))
		return NULL;
	bool generic = event->attr.type == EVENT_HARDWARE || event->attr.type == EVENT_HW_CACHE;
	bool is_core = generic && event->attr.config >> 32;
	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		is_core |= text_starts_with(event->name, prefixes[i]);
	return is_core ? rest : NULL;
}

const char *event_common_name(const struct event_list *events, const struct event *event,
			      struct buffer *scratch)
{
	const char *rest = after_core_pmu(event);
	uint32_t at = rest ? event_list_namesakes(events, rest) : NO_INDEX;
	for (; at != NO_INDEX; at = events->namesakes.items[at].next) {
		const struct event *other = events->namesakes.items[at].event;
		const char *others_rest = after_core_pmu(other);
		if (!others_rest || strcmp(rest, others_rest) != 0 ||
		    !strcmp(event->name, other->name))
			continue;
		const char *modifiers = strrchr(rest, '/') + 1;
		scratch->size = 0;
		buffer_append(scratch, rest + 1, (size_t)(modifiers - rest) - 2);
		modifiers += *modifiers == ':';
		buffer_printf(scratch, "%s%s", *modifiers ? ":" : "", modifiers);
		return buffer_text(scratch);
	}
	return event->name;
}

static const char modifier_letters[] = ":ukhGHIpPSDeWbR";

static bool is_with_modifiers(const char *name, const char *bare)
{
	if (!bare[0] || !text_starts_with(name, bare))
		return false;
	const char *rest = name + strlen(bare);
	return (rest[0] == ':' || rest[-1] == '/') && !rest[strspn(rest, modifier_letters)];
}

bool event_answers_to(const struct event_list *events, const struct event *event,
		      const char *wanted, struct buffer *scratch)
{
	const char *common = event_common_name(events, event, scratch);
	if (!strcmp(event->name, wanted) || !strcmp(common, wanted))
		return true;
	if (!is_with_modifiers(event->name, wanted) && !is_with_modifiers(common, wanted))
		return false;
	for (size_t i = 0; i < events->all.count; i++)
		if (!strcmp(event_common_name(events, events->all.items[i], scratch), wanted))
			return false;
	return true;
}

bool event_match_any(const struct event_list *events, const char *wanted, struct error *err)
{
	SCOPED(buffer) struct buffer scratch = { 0 };
	SCOPED(buffer) struct buffer list = { 0 };
	for (size_t i = 0; i < events->all.count; i++) {
		if (event_answers_to(events, events->all.items[i], wanted, &scratch))
			return true;
		if (i <= MOST_LISTED)
			buffer_printf(&list, "%s%s", i ? ", " : "",
				      i < MOST_LISTED ? events->all.items[i]->name : "...");
	}
	if (scratch.failed)
		return FAIL_MEMORY(err);
	error_set(err, STATUS_USAGE, NO_OFFSET, "there is no event '%s'", wanted);
	error_hint(err, "the events are: %s", buffer_text(&list));
	return false;
}

bool event_counts_nanoseconds(const struct event *event)
{
	return event->role >= ROLE_CLOCK;
}

/* Gives the length before the modifiers, and those that choose what is counted, as a set. */
static size_t split_modifiers(const char *name, unsigned *modes)
{
	static const char choosing[] = "ukhGI";
	size_t length = strlen(name), stem = length;
	while (stem && name[stem - 1] != ':' && name[stem - 1] != '/')
		stem--;
	*modes = 0;
	if (!stem || name[stem + strspn(name + stem, modifier_letters)])
		return length;
	for (unsigned i = 0; choosing[i]; i++)
		*modes |= strchr(name + stem, choosing[i]) ? 1U << i : 0;
	return stem - (name[stem - 1] == ':');
}

bool events_measure_the_same(const char *name, const char *other)
{
	unsigned modes, other_modes;
	size_t stem = split_modifiers(name, &modes);
	return stem == split_modifiers(other, &other_modes) && !strncmp(name, other, stem) &&
	       modes == other_modes;
}
