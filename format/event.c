#include "format/event.h"

#include "base/scoped.h"
#include "format/limits.h"
#include "format/record.h"

static void event_free(struct event *event)
{
	for (size_t i = 0; i < event->former_names.count; i++)
		free(event->former_names.items[i]);
	free(event->former_names.items);
	free(event->ids.items);
	free(event->name);
	free(event);
}

void event_list_free(struct event_list *events)
{
	for (size_t i = 0; i < events->all.count; i++)
		event_free(events->all.items[i]);
	free(events->all.items);
	map_free(&events->by_id);
	free(events->namesakes.items);
	map_free(&events->first_namesake);
	*events = (struct event_list){ 0 };
}

static uint16_t size_of_fields(uint64_t sample_type, uint64_t fields)
{
	return 8 * __builtin_popcountll(sample_type & fields);
}

static void plan_sample(struct event *event)
{
	uint64_t type = event->attr.sample_type;
	uint64_t before_time = SAMPLE_IDENTIFIER | SAMPLE_IP | SAMPLE_TID;
	if (type & SAMPLE_TID)
		event->pid_position =
			RECORD_HEADER_SIZE + size_of_fields(type, SAMPLE_IDENTIFIER | SAMPLE_IP);
	if (type & SAMPLE_TIME)
		event->time_position = RECORD_HEADER_SIZE + size_of_fields(type, before_time);
	if (type & SAMPLE_CALLCHAIN && !(type & SAMPLE_READ))
		event->chain_position =
			RECORD_HEADER_SIZE +
			size_of_fields(type, before_time | SAMPLE_TIME | SAMPLE_ADDR | SAMPLE_ID |
						     SAMPLE_STREAM_ID | SAMPLE_CPU | SAMPLE_PERIOD);
	if (type & SAMPLE_IDENTIFIER)
		event->id_position = RECORD_HEADER_SIZE;
	else if (type & SAMPLE_ID)
		event->id_position = RECORD_HEADER_SIZE +
				     size_of_fields(type, before_time | SAMPLE_TIME | SAMPLE_ADDR);
	if (!(type & ~(uint64_t)SAMPLE_SIMPLE_FIELDS))
		event->simple_size = size_of_fields(type, SAMPLE_SIMPLE_FIELDS);
}

static void plan_trailer(struct event *event)
{
	uint64_t type = event->attr.flags & ATTR_SAMPLE_ID_ALL ? event->attr.sample_type : 0;
	uint64_t from_id = SAMPLE_ID | SAMPLE_STREAM_ID | SAMPLE_CPU | SAMPLE_IDENTIFIER;
	event->trailer_size = size_of_fields(type, SAMPLE_TID | SAMPLE_TIME | from_id);
	if (type & SAMPLE_TIME)
		event->trailer_time_position = size_of_fields(type, SAMPLE_TIME | from_id);
	if (type & SAMPLE_IDENTIFIER)
		event->trailer_id_position = 8;
	else if (type & SAMPLE_ID)
		event->trailer_id_position = size_of_fields(type, from_id);
}

static struct event *event_new(const struct attr *attr, uint32_t index)
{
	SCOPED(buffer) struct buffer name = { 0 };
	attr_derive_name(attr, &name);
	const char *text = buffer_text(&name);
	struct event *event = name.failed ? NULL : calloc(1, sizeof *event);
	if (!event)
		return NULL;
	event->name = strdup(text);
	if (!event->name) {
		free(event);
		return NULL;
	}
	event->attr = *attr;
	event->index = index;
	event->name_is_derived = true;
	plan_sample(event);
	plan_trailer(event);
	return event;
}

static uint64_t hash_terms(const char *terms)
{
	return hash_bytes(terms, strlen(terms), 0);
}

uint32_t event_list_namesakes(const struct event_list *events, const char *terms)
{
	return map_get(&events->first_namesake, hash_terms(terms));
}

static bool index_name(struct event_list *events, const struct event *event, struct error *err)
{
	const char *terms = strchr(event->name, '/');
	if (!terms)
		return true;
	uint32_t index = (uint32_t)events->namesakes.count;
	struct namesake namesake = { event, event_list_namesakes(events, terms) };
	return (ARRAY_PUSH(&events->namesakes, namesake) &&
		map_put(&events->first_namesake, hash_terms(terms), index)) ||
	       FAIL_MEMORY(err);
}

static enum event_role role_of(const struct event *event)
{
	const struct attr *attr = &event->attr;
	if (attr->type == EVENT_TRACEPOINT && !strcmp(event->name, "sched:sched_switch"))
		return ROLE_SWITCHES;
	if (attr->type != EVENT_SOFTWARE)
		return ROLE_NONE;
	if (attr->config == SOFTWARE_BPF_OUTPUT)
		return !strcmp(event->name, WAITS_EVENT_NAME)	    ? ROLE_WAITS
		       : !strcmp(event->name, UNSAMPLED_EVENT_NAME) ? ROLE_UNSAMPLED
								    : ROLE_NONE;
	/* Sampled by frequency and without a period, a sample weighs 1. */
	bool has_period =
		attr->sample_type & (SAMPLE_PERIOD | SAMPLE_READ) || !(attr->flags & ATTR_FREQ);
	return attr->config <= SOFTWARE_TASK_CLOCK && has_period ? ROLE_CLOCK
	       : attr->config == SOFTWARE_CONTEXT_SWITCHES	 ? ROLE_SWITCHES
								 : ROLE_NONE;
}

static void give_role(struct event_list *events, struct event *event)
{
	event->role = role_of(event);
	if (!events->first_of_role[event->role])
		events->first_of_role[event->role] = event;
	if (!strcmp(event->name, WALL_EVENT_NAME))
		events->first_of_role[ROLE_NAMED_WALL] = event;
}

struct event *event_list_add(struct event_list *events, const struct attr *attr, struct words ids,
			     struct error *err)
{
	if (events->all.count >= LIMIT_EVENTS) {
		error_set(err, STATUS_UNSUPPORTED, NO_OFFSET, "more events than the limit of %d",
			  LIMIT_EVENTS);
		return NULL;
	}
	struct event *event = NULL;
	if (ARRAY_RESERVE(&events->all, events->all.count + 1))
		event = event_new(attr, (uint32_t)events->all.count);
	if (!event) {
		error_set_no_memory(err);
		return NULL;
	}

	events->all.items[events->all.count++] = event;
	give_role(events, event);
	events->id_positions |= BIT(event->id_position / 8) & ~1U;
	events->trailer_id_positions |= BIT(event->trailer_id_position / 8) & ~1U;
	if (!attr_is_dummy(attr)) {
		events->sampling_count++;
		events->last_sampling = event;
	}
	for (size_t i = 0; i < ids.count; i++)
		if (!event_list_add_id(events, event, words_at(ids, i), err))
			return NULL;
	return index_name(events, event, err) ? event : NULL;
}

bool event_list_add_id(struct event_list *events, struct event *event, uint64_t id,
		       struct error *err)
{
	if (events->id_count >= LIMIT_EVENT_IDS)
		return FAIL(err, STATUS_UNSUPPORTED, "more event ids than the limit of %d",
			    LIMIT_EVENT_IDS);
	if (!ARRAY_PUSH(&event->ids, id))
		return FAIL_MEMORY(err);
	events->id_count++;
	if (map_get(&events->by_id, id) == NO_INDEX && !map_put(&events->by_id, id, event->index))
		return FAIL_MEMORY(err);
	return true;
}

bool event_set_name(struct event_list *events, struct event *event, const char *name,
		    struct error *err)
{
	if (!*name)
		return true;
	if (strcmp(event->name, name) != 0) {
		if (strlen(name) > LIMIT_EVENT_NAME)
			return FAIL(err, STATUS_UNSUPPORTED,
				    "an event's name is longer than the limit of %d bytes",
				    LIMIT_EVENT_NAME);
		if (event->former_names.count >= LIMIT_EVENT_RENAMES)
			return FAIL(err, STATUS_UNSUPPORTED,
				    "an event is renamed more often than the limit of %d times",
				    LIMIT_EVENT_RENAMES);
		char *copy = strdup(name);
		if (!copy || !ARRAY_PUSH(&event->former_names, event->name)) {
			free(copy);
			return FAIL_MEMORY(err);
		}
		event->name = copy;
		give_role(events, event);
		if (!index_name(events, event, err))
			return false;
	}
	event->name_is_derived = false;
	return true;
}
