#include "format/event_names.h"

#include "base/scoped.h"
#include "base/text.h"
#include "format/limits.h"
#include "format/tracing_data.h"

/* The events of one type and config. */
struct kind {
	const char *name;    /* or NULL */
	uint32_t last_event; /* or NO_INDEX */
};

struct event_names {
	ARRAY(struct kind) kinds;
	struct map kind_by_config;
	ARRAY(uint32_t) earlier_of_kind; /* by event: the previous of its kind, or NO_INDEX */

	ARRAY(struct event_description) descriptions;
	struct map description_by_id;
};

void event_names_free(struct event_names *names)
{
	if (!names)
		return;
	free(names->kinds.items);
	map_free(&names->kind_by_config);
	free(names->earlier_of_kind.items);
	free(names->descriptions.items);
	map_free(&names->description_by_id);
	free(names);
}

static bool set_name(struct event_list *events, struct event *event, struct bytes name,
		     struct error *err)
{
	SCOPED(buffer) struct buffer copy = { 0 };
	buffer_append(&copy, name.data, MIN(name.size, LIMIT_EVENT_NAME + 1));
	const char *text = buffer_text(&copy);
	return copy.failed ? FAIL_MEMORY(err) : event_set_name(events, event, text, err);
}

/* NULL on failure. */
static struct kind *kind_of(struct event_names *names, uint32_t type, uint64_t config,
			    struct error *err)
{
	uint64_t key = hash_u64(type) ^ config;
	uint32_t index = map_get(&names->kind_by_config, key);
	if (index != NO_INDEX)
		return &names->kinds.items[index];
	if (names->kinds.count >= 2 * LIMIT_EVENTS) {
		error_set(err, STATUS_UNSUPPORTED, NO_OFFSET,
			  "more event names than the limit of %d", 2 * LIMIT_EVENTS);
		return NULL;
	}
	index = (uint32_t)names->kinds.count;
	if (!ARRAY_PUSH(&names->kinds, (struct kind){ NULL, NO_INDEX }) ||
	    !map_put(&names->kind_by_config, key, index)) {
		error_set_no_memory(err);
		return NULL;
	}
	return &names->kinds.items[index];
}

static bool same_kind(const struct attr *a, const struct attr *b)
{
	return a->type == b->type && a->config == b->config;
}

/* Some writers list an event's ids only in its description. */
static bool describe(struct event_list *events, struct event *event,
		     const struct event_description *description, struct error *err)
{
	size_t missing = event->ids.count ? 0 : description->ids.count;
	for (size_t i = 0; i < missing; i++)
		if (!event_list_add_id(events, event, words_at(description->ids, i), err))
			return false;
	return set_name(events, event, description->name, err);
}

static const struct event_description *description_of(const struct event_names *names,
						      const struct event *event)
{
	uint32_t index = NO_INDEX;
	if (event->ids.count)
		index = map_get(&names->description_by_id, event->ids.items[0]);
	if (index < names->descriptions.count)
		return &names->descriptions.items[index];
	if (event->index < names->descriptions.count &&
	    same_kind(&names->descriptions.items[event->index].attr, &event->attr))
		return &names->descriptions.items[event->index];
	return NULL;
}

static bool welcome(struct recording *recording, struct event *event, struct error *err)
{
	struct event_names *names = recording->event_names;
	struct kind *kind = kind_of(names, event->attr.type, event->attr.config, err);
	if (!kind)
		return false;
	if (!ARRAY_PUSH(&names->earlier_of_kind, kind->last_event))
		return FAIL_MEMORY(err);
	kind->last_event = event->index;

	const struct event_description *description = description_of(names, event);
	if (description && !describe(&recording->events, event, description, err))
		return false;
	return !kind->name || !event->name_is_derived ||
	       event_set_name(&recording->events, event, kind->name, err);
}

bool event_names_catch_up(struct recording *recording, struct error *err)
{
	if (!recording->event_names)
		recording->event_names = calloc(1, sizeof *recording->event_names);
	if (!recording->event_names)
		return FAIL_MEMORY(err);
	for (size_t i = recording->event_names->earlier_of_kind.count;
	     i < recording->events.all.count; i++)
		if (!welcome(recording, recording->events.all.items[i], err))
			return false;
	return true;
}

/* A kind that has a name already keeps it. */
static bool name_kind(struct recording *recording, uint32_t type, uint64_t config,
		      struct bytes name, struct error *err)
{
	if (!event_names_catch_up(recording, err))
		return false;
	struct event_names *names = recording->event_names;
	struct kind *kind = kind_of(names, type, config, err);
	if (!kind)
		return false;
	if (kind->name || !name.size)
		return true;
	kind->name = arena_text(&recording->arena, (const char *)name.data, name.size);
	if (!kind->name)
		return FAIL_MEMORY(err);
	for (uint32_t i = kind->last_event; i != NO_INDEX; i = names->earlier_of_kind.items[i]) {
		struct event *event = recording->events.all.items[i];
		if (event->name_is_derived &&
		    !event_set_name(&recording->events, event, kind->name, err))
			return false;
	}
	return true;
}

/*
 * An entry has a config but no type, and cycles and cpu-clock have the same config. So only the
 * names of tracepoints, which have a colon, are taken.
 */
bool recording_add_event_type(struct recording *recording, uint64_t config, struct bytes name,
			      struct error *err)
{
	name = fixed_text(name.data, name.size);
	if (!name.size || !memchr(name.data, ':', name.size))
		return true;
	return name_kind(recording, EVENT_TRACEPOINT, config, name, err);
}

/* The event that a description is about, or NULL if that has not come yet. */
static struct event *event_of(const struct recording *recording, uint32_t index)
{
	const struct event_names *names = recording->event_names;
	const struct event_description *description = &names->descriptions.items[index];
	const struct event *listed = NULL;
	if (description->ids.count)
		listed = event_list_find(&recording->events, words_at(description->ids, 0));
	if (listed)
		return recording->events.all.items[listed->index];
	if (index >= recording->events.all.count)
		return NULL;
	struct event *event = recording->events.all.items[index];
	return same_kind(&event->attr, &description->attr) ? event : NULL;
}

bool event_names_from_descriptions(struct recording *recording, struct cursor *c, struct error *err)
{
	uint32_t attr_size;
	uint32_t count = read_event_descriptions(c, &attr_size);
	if (count > LIMIT_EVENTS)
		return FAIL(err, STATUS_UNSUPPORTED, "more events than the limit of %d",
			    LIMIT_EVENTS);
	if (!event_names_catch_up(recording, err))
		return false;

	struct event_names *names = recording->event_names;
	names->descriptions.count = 0;
	map_free(&names->description_by_id);
	for (uint32_t i = 0; i < count; i++) {
		struct event_description entry;
		read_event_description(c, attr_size, &entry);
		if (!ARRAY_PUSH(&names->descriptions, entry) ||
		    (entry.ids.count &&
		     !map_put(&names->description_by_id, words_at(entry.ids, 0), i)))
			return FAIL_MEMORY(err);
		struct event *event = event_of(recording, i);
		if (event && !describe(&recording->events, event, &entry, err))
			return false;
	}
	return true;
}

bool event_names_from_tracing_data(struct recording *recording, struct bytes section,
				   struct error *err)
{
	SCOPED(buffer) struct buffer name = { 0 };
	struct tracing_data data;
	tracing_data_open(&data, section);
	for (struct tracepoint_format format; tracing_data_next(&data, &format);) {
		if (!format.name.size)
			continue;
		name.size = 0;
		buffer_append(&name, format.system, strnlen(format.system, LIMIT_EVENT_NAME / 4));
		buffer_append(&name, ":", 1);
		buffer_append(&name, format.name.data, MIN(format.name.size, LIMIT_EVENT_NAME / 4));
		if (name.failed)
			return FAIL_MEMORY(err);
		if (!name_kind(recording, EVENT_TRACEPOINT, format.id,
			       (struct bytes){ name.data, name.size }, err))
			return false;
	}
	return true;
}

/* Takes the number after the last comma off `line`. */
static bool take_last_number(char *line, uint64_t *number)
{
	char *comma = strrchr(line, ',');
	if (!comma)
		return false;
	*comma = 0;
	return text_to_u64(comma + 1, 10, number);
}

/* Events that differ only in modifiers keep their derived names, which tell them apart. */
static bool name_simpleperf_event(struct recording *recording, size_t index, char *line,
				  struct error *err)
{
	uint64_t type, config;
	if (!take_last_number(line, &config) || !take_last_number(line, &type))
		return true;
	const struct event_list *events = &recording->events;
	if (type > EVENT_BREAKPOINT && index < events->all.count &&
	    events->all.items[index]->attr.type == type)
		config = events->all.items[index]->attr.config; /* with the trace's options */

	const struct event_names *names = recording->event_names;
	const struct kind *kind = kind_of(recording->event_names, (uint32_t)type, config, err);
	if (!kind)
		return false;
	if (type != EVENT_TRACEPOINT && kind->last_event != NO_INDEX &&
	    names->earlier_of_kind.items[kind->last_event] != NO_INDEX)
		return true;
	struct bytes name = { (const uint8_t *)line, strnlen(line, LIMIT_EVENT_NAME) };
	return name_kind(recording, (uint32_t)type, config, name, err);
}

/* A line of "name,type,config" for each event. */
static bool read_event_type_info(struct recording *recording, const char *info, struct error *err)
{
	SCOPED(buffer) struct buffer copy = { 0 };
	buffer_append(&copy, info, strlen(info) + 1);
	if (copy.failed)
		return FAIL_MEMORY(err);
	bool ok = event_names_catch_up(recording, err);
	char *rest = (char *)copy.data;
	for (size_t index = 0; ok && rest; index++)
		ok = name_simpleperf_event(recording, index, strsep(&rest, "\n"), err);
	return ok;
}

bool event_names_from_simpleperf(struct recording *recording, struct cursor *c, struct error *err)
{
	while (cursor_left(c)) {
		const char *key = cursor_string(c, "key");
		const char *value = cursor_string(c, "value");
		recording->traces_off_cpu |= !strcmp(key, "trace_offcpu") && !strcmp(value, "true");
		if (!strcmp(key, "event_type_info") && !read_event_type_info(recording, value, err))
			return false;
	}
	return true;
}
