#include "convert/firefox/markers.h"

#include "base/scoped.h"
#include "profile/waits.h"

#include <stdio.h>

enum {
	PHASE_INSTANT = 0,
	PHASE_INTERVAL = 1,
	TYPE_SIZE = 32,
};

struct marker {
	uint64_t start, end; /* only an interval has an end */
	uint32_t name, stack;
	enum firefox_category category;
	const void *source; /* a tracepoint's timeline_sample, or a life_event */
};

struct marker_list {
	ARRAY(struct marker);
};

static const struct {
	const char *name;
	enum firefox_category category;
} wait_kinds[TIME_KINDS] = {
	[TIME_WAITING] = { "Waiting", CATEGORY_WAITING },
	[TIME_BLOCKED] = { "Blocked", CATEGORY_BLOCKED },
	[TIME_PREEMPTED] = { "Preempted", CATEGORY_PREEMPTED },
};

/* The name of such a marker, and of its schema. */
static const char *const life_kinds[LIFE_EVENT_KINDS] = {
	[LIFE_FORK] = "Fork",
	[LIFE_EXEC] = "Exec",
	[LIFE_RENAME] = "Rename",
};

/* The viewer treats some types in ways of their own, so this is not the event's name. */
static const char *type_of_event(uint32_t slot, char type[static TYPE_SIZE])
{
	snprintf(type, TYPE_SIZE, "Tracepoint%u", slot - UNLISTED_EVENTS);
	return type;
}

/* Schemas, which say how the viewer shows each type of marker. */

static void open_schema(struct buffer *out, const char *type, const char *label, bool is_in_track)
{
	json_open_object(out, NULL);
	json_put_text(out, "name", type);
	json_put_text(out, "tableLabel", label);
	json_put_text(out, "chartLabel", label);
	json_open_array(out, "display");
	json_put_text(out, NULL, "marker-chart");
	json_put_text(out, NULL, "marker-table");
	if (is_in_track)
		json_put_text(out, NULL, "timeline-overview");
	json_close_array(out);
	json_open_array(out, "fields");
}

static void put_field(struct buffer *out, const char *key, const char *label, const char *format)
{
	json_open_object(out, NULL);
	json_put_text(out, "key", key);
	json_put_text(out, "label", label);
	json_put_text(out, "format", format);
	json_put_bool(out, "searchable", true);
	json_close_object(out);
}

static void close_schema(struct buffer *out)
{
	json_close_array(out);
	json_close_object(out);
}

static void put_own_schemas(struct buffer *out)
{
	open_schema(out, "Wait", "{marker.data.function}", true);
	put_field(out, "function", "Asked for by", "unique-string");
	close_schema(out);

	open_schema(out, life_kinds[LIFE_FORK], "{marker.data.child} {marker.data.tid}", true);
	put_field(out, "child", "Started", "string");
	put_field(out, "pid", "Its pid", "string");
	put_field(out, "tid", "Its tid", "string");
	close_schema(out);

	for (enum life_event_kind kind = LIFE_EXEC; kind <= LIFE_RENAME; kind++) {
		open_schema(out, life_kinds[kind], "{marker.data.to}", kind == LIFE_EXEC);
		put_field(out, "from", "Name before", "string");
		put_field(out, "to", "Name after", "string");
		close_schema(out);
	}
}

static bool put_event_schema(struct firefox_markers *markers, uint32_t slot, struct error *err)
{
	struct tracepoint_keys keys;
	if (!tracepoints_keys(markers->tracepoints, event_in_slot(markers->events, slot),
			      TRACEPOINT_MARKER, &keys, err))
		return false;
	SCOPED(buffer) struct buffer label = { 0 };
	for (size_t i = 0; i < keys.count; i++)
		buffer_printf(&label, "%s%s={marker.data.%s}", i ? " " : "", keys.items[i],
			      keys.items[i]);
	char type[TYPE_SIZE];
	struct buffer *out = &markers->schemas;
	open_schema(out, type_of_event(slot, type), buffer_text(&label), false);
	put_field(out, "cpu", "CPU", "integer");
	for (size_t i = 0; i < keys.count; i++)
		put_field(out, keys.items[i], keys.items[i], "string");
	close_schema(out);
	return !label.failed || FAIL_MEMORY(err);
}

static bool add_name(struct firefox_tables *tables, const char *name, uint32_t *number,
		     struct error *err)
{
	*number = intern_add_text(&tables->rows[TABLE_STRINGS], name);
	return *number != NO_INDEX || FAIL_MEMORY(err);
}

bool firefox_markers_init(struct firefox_markers *markers, const struct timeline *timeline,
			  const struct recording *recording, const struct notifier *notifier,
			  struct firefox_tables *tables, struct error *err)
{
	size_t slots = timeline->profile->tallies.count;
	markers->events = &recording->events;
	if (!(markers->event_names = calloc(slots + 1, sizeof *markers->event_names)))
		return FAIL_MEMORY(err);
	bool ok = (markers->tracepoints = tracepoints_new(recording, notifier, err));
	for (size_t i = TIME_WAITING; ok && i < TIME_KINDS; i++)
		ok = add_name(tables, wait_kinds[i].name, &markers->wait_names[i], err);
	for (size_t i = 0; ok && i < LIFE_EVENT_KINDS; i++)
		ok = add_name(tables, life_kinds[i], &markers->life_names[i], err);

	json_open_array(&markers->schemas, NULL);
	put_own_schemas(&markers->schemas);
	for (uint32_t slot = 0; ok && slot < slots; slot++)
		if (timeline->is_traced[slot])
			ok = add_name(tables, event_in_slot(markers->events, slot)->name,
				      &markers->event_names[slot], err) &&
			     put_event_schema(markers, slot, err);
	json_close_array(&markers->schemas);
	return ok && (!markers->schemas.failed || FAIL_MEMORY(err));
}

void drop_firefox_markers(struct firefox_markers *markers)
{
	tracepoints_free(markers->tracepoints);
	free(markers->event_names);
	buffer_free(&markers->schemas);
}

/* A track's markers. */

static bool lacks_stack(const struct summary *summary, const struct timeline_sample *sample)
{
	struct location_list callers = summary->callers.items[sample->callers];
	uint32_t outermost = callers.count ? callers.items[0] : sample->leaf;
	return summary->locations.items[outermost].kind == LOCATION_NO_STACK;
}

/* A long wait comes as several spans, and its stack may have been read only during a later one. */
static bool list_waits(const struct firefox_markers *markers, const struct track_writer *writer,
		       struct marker_list *list)
{
	const struct timeline *timeline = writer->timeline;
	for (size_t i = 0; i < writer->track->samples.count; i++) {
		uint32_t number = writer->track->samples.items[i].number;
		const struct timeline_sample *sample = &timeline->samples.items[number];
		if (!sample_is_interval(sample))
			continue;
		struct marker wait = { sample_start(sample), sample->time,
				       markers->wait_names[sample->kind],
				       writer->tables->all->sample_stacks[number],
				       wait_kinds[sample->kind].category };
		struct marker *last = list->count ? &list->items[list->count - 1] : NULL;
		if (last && last->end == wait.start && last->category == wait.category) {
			last->end = wait.end;
			if (!lacks_stack(&timeline->profile->summary, sample))
				last->stack = wait.stack;
		} else if (!ARRAY_PUSH(list, wait)) {
			return false;
		}
	}
	return true;
}

static bool list_instants(const struct firefox_markers *markers, const struct track_writer *writer,
			  struct marker_list *list)
{
	const struct timeline *timeline = writer->timeline;
	const struct track *track = writer->track;
	for (size_t i = 0; i < track->samples.count; i++) {
		uint32_t number = track->samples.items[i].number;
		const struct timeline_sample *sample = &timeline->samples.items[number];
		if (sample->trace &&
		    !ARRAY_PUSH(list, (struct marker){ shown_time(writer, sample), 0,
						       markers->event_names[sample->event],
						       writer->tables->all->sample_stacks[number],
						       CATEGORY_TRACEPOINT, sample }))
			return false;
	}
	for (size_t i = 0; i < track->events.count; i++) {
		const struct life_event *event =
			&timeline->lives->events.items[track->events.items[i].number];
		if (!ARRAY_PUSH(list,
				(struct marker){ event->time, 0, markers->life_names[event->kind],
						 NO_INDEX, CATEGORY_THREAD, event }))
			return false;
	}
	return true;
}

static void put_life_data(const struct track_writer *writer, const struct life_event *event)
{
	struct buffer *out = &writer->stream->text;
	json_put_text(out, "type", life_kinds[event->kind]);
	if (event->kind == LIFE_FORK) {
		const struct thread_life *all = writer->timeline->lives->threads.items;
		const struct thread_life *child = &all[event->child];
		json_put_text(out, "child",
			      child->process == all[event->life].process ? "thread" : "process");
		json_put_int(out, "pid", child->pid);
		json_put_int(out, "tid", child->tid);
		return;
	}
	if (event->name_before)
		json_put_text(out, "from", event->name_before);
	json_put_text(out, "to", event->name);
}

static void put_wait_data(const struct track_writer *writer, uint32_t stack)
{
	json_put_text(&writer->stream->text, "type", "Wait");
	uint32_t waiter = firefox_waiter(writer->tables->all, stack);
	if (waiter != NO_INDEX)
		json_put_uint(&writer->stream->text, "function",
			      thread_tables_use(writer->tables, TABLE_STRINGS, waiter));
}

static bool put_trace_data(struct firefox_markers *markers, const struct timeline_sample *sample,
			   struct buffer *out, struct error *err)
{
	const struct trace_data *trace = sample->trace;
	char type[TYPE_SIZE];
	json_put_text(out, "type", type_of_event(sample->event, type));
	if (trace->cpu >= 0)
		json_put_int(out, "cpu", trace->cpu);
	return tracepoints_append(
		markers->tracepoints, event_in_slot(markers->events, sample->event),
		(struct bytes){ trace->bytes, trace->size }, TRACEPOINT_MARKER, out, err);
}

static bool put_data(struct firefox_markers *markers, const struct track_writer *writer,
		     const struct marker *marker, struct error *err)
{
	struct buffer *out = &writer->stream->text;
	json_open_object(out, NULL);
	if (marker->end)
		put_wait_data(writer, marker->stack);
	else if (marker->category == CATEGORY_THREAD)
		put_life_data(writer, marker->source);
	else if (!put_trace_data(markers, marker->source, out, err))
		return false;
	if (marker->stack != NO_INDEX) {
		json_open_object(out, "cause");
		put_stack(writer, "stack", marker->stack);
		json_close_object(out);
	}
	json_close_object(out);
	return true;
}

static bool put_columns(struct firefox_markers *markers, const struct track_writer *writer,
			const struct marker_list *list, struct error *err)
{
	enum {
		NAME,
		START,
		END,
		PHASE,
		CATEGORY,
		DATA,
		COLUMNS
	};
	static const char *const keys[COLUMNS] = { "name",  "startTime", "endTime",
						   "phase", "category",	 "data" };
	struct buffer *out = &writer->stream->text;
	json_open_object(out, "markers");
	json_put_uint(out, "length", list->count);
	for (size_t column = 0; column < COLUMNS; column++) {
		json_open_array(out, keys[column]);
		for (size_t i = 0; i < list->count; i++) {
			const struct marker *marker = &list->items[i];
			if (column == NAME)
				json_put_uint(out, NULL,
					      thread_tables_use(writer->tables, TABLE_STRINGS,
								marker->name));
			else if (column == START)
				put_time(writer, NULL, marker->start, "0");
			else if (column == END)
				put_time(writer, NULL, marker->end, "null");
			else if (column == PHASE)
				json_put_uint(out, NULL,
					      marker->end ? PHASE_INTERVAL : PHASE_INSTANT);
			else if (column == CATEGORY)
				json_put_uint(out, NULL, marker->category);
			else if (!put_data(markers, writer, marker, err))
				return false;
			json_stream_drain(writer->stream);
		}
		json_close_array(out);
	}
	json_close_object(out);
	return true;
}

bool firefox_put_markers(struct firefox_markers *markers, const struct track_writer *writer,
			 struct error *err)
{
	struct marker_list list = { 0 };
	bool ok = ((list_waits(markers, writer, &list) && list_instants(markers, writer, &list)) ||
		   FAIL_MEMORY(err)) &&
		  put_columns(markers, writer, &list, err);
	free(list.items);
	return ok;
}
