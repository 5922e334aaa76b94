#include "convert/info_facts.h"

#include "base/scoped.h"
#include "base/text.h"
#include "convert/features_json.h"
#include "profile/event_match.h"
#include "profile/waits.h"

static json_t *instant_json(struct clock_data clock, uint64_t time)
{
	int64_t instant = info_instant(clock, time);
	return instant ? json_integer(instant) : json_null();
}

static json_t *run_json(const struct info_run *run)
{
	SCOPED(buffer) struct buffer id = { 0 };
	text_append_hex(&id, (struct bytes){ run->first.id, sizeof run->first.id });
	const char *text = buffer_text(&id);
	json_t *object = id.failed ? NULL : json_object();
	document_set(&object, "id", document_text(text));
	document_set(&object, "files", document_uint(run->file_count));
	document_set(&object, "first_number", document_uint(run->first.number));
	document_set(&object, "last_number",
		     document_uint(MAX(run->first.number, run->last_number)));
	return object;
}

static json_t *overview_json(const struct info_facts *facts)
{
	const struct census *census = &facts->profile->census;
	json_t *object = json_object();
	document_set(&object, "file", document_text(facts->name));
	document_set(&object, "layout", document_text(info_layout(facts)));
	document_set(&object, "version", document_uint(facts->recording->version));
	document_set(&object, "big_endian", json_boolean(facts->recording->big_endian));
	document_set(&object, "compressed", json_boolean(info_is_compressed(facts)));
	document_set(&object, "pack", json_boolean(facts->is_in_pack));
	document_set(&object, "samples", document_uint(census->samples));
	document_set(&object, "lost_samples", document_uint(loss_total(&census->loss)));
	document_set(&object, "filtered_samples", document_uint(census->loss.filtered));
	document_set(&object, "throttles", document_uint(census->loss.throttles));
	document_set(&object, "cut_samples", document_uint(facts->quality->cut));
	document_set(&object, "unnamed_samples", document_uint(facts->quality->unnamed));
	document_set(&object, "aux_trace_bytes", document_uint(facts->profile->census.trace_bytes));
	document_set(&object, "first_time",
		     census->first_time ? document_uint(census->first_time) : json_null());
	document_set(&object, "duration_ns",
		     census->first_time ? document_uint(census->last_time - census->first_time)
					: json_null());
	document_set(&object, "start_wall_ns",
		     instant_json(facts->first_clock, census->first_time));
	document_set(&object, "end_wall_ns", instant_json(facts->last_clock, census->last_time));
	document_set(&object, "run",
		     facts->run.first.present ? run_json(&facts->run) : json_null());
	return object;
}

static json_t *labels_json(const struct label *labels, size_t count)
{
	json_t *object = json_object();
	for (size_t i = 0; i < count; i++)
		document_set(&object, labels[i].key, document_text(labels[i].value));
	return object;
}

static json_t *event_json(const struct event_list *events, const struct event_facts *event)
{
	SCOPED(buffer) struct buffer scratch = { 0 };
	const char *common_name = event_common_name(events, event->event, &scratch);
	json_t *object = scratch.failed ? NULL : json_object();
	document_set(&object, "name", document_text(event->event->name));
	document_set(&object, "common_name", document_text(common_name));
	document_set(&object, "samples", document_uint(event->samples));
	document_set(&object, "weight", document_uint(event->weight));
	if (event->is_counted)
		document_set(&object, "count", document_uint(event->count));
	if (event_slot(event->event) >= UNLISTED_EVENTS)
		document_set(&object, "attr", attr_json(&event->event->attr));
	return object;
}

static json_t *events_json(const struct info_facts *facts)
{
	const struct event_list *events = &facts->recording->events;
	size_t count;
	struct event_facts *totals = info_events(facts, &count);
	json_t *array = totals ? json_array() : NULL;
	for (size_t i = 0; totals && i < count; i++)
		document_push(&array, event_json(events, &totals[i]));
	free(totals);
	return array;
}

static json_t *processes_json(const struct hotspots *hotspots)
{
	json_t *array = json_array();
	for (size_t i = 0; i < hotspots->processes.count; i++) {
		const struct hot_process *process = &hotspots->processes.items[i];
		json_t *object = json_object();
		document_set(&object, "pid", json_integer(process->pid));
		document_set(&object, "comm", document_text(process->comm));
		document_set(&object, "samples", document_uint(process->samples));
		document_push(&array, object);
	}
	return array;
}

static json_t *offers_json(struct info_offers offers)
{
	json_t *array = json_array();
	if (offers.waits)
		document_push(&array, json_string(WAITS_EVENT_NAME));
	if (offers.wall)
		document_push(&array, json_string(WALL_EVENT_NAME));
	return array;
}

static json_t *threads_json(const struct thread_shares *threads)
{
	json_t *array = json_array();
	for (size_t i = 0; i < threads->count; i++) {
		const struct thread_share *thread = &threads->items[i];
		json_t *object = json_object();
		document_set(&object, "pid", json_integer(thread->pid));
		document_set(&object, "tid", json_integer(thread->tid));
		document_set(&object, "comm", document_text(thread->comm));
		document_set(&object, "running_ns", document_uint(thread->running));
		document_set(&object, "blocked_ns", document_uint(thread->blocked));
		document_set(&object, "preempted_ns", document_uint(thread->preempted));
		if (thread->unknown)
			document_set(&object, "unknown_ns", document_uint(thread->unknown));
		if (thread->waits_in)
			document_set(&object, "blocked_most_in", document_text(thread->waits_in));
		document_push(&array, object);
	}
	return array;
}

static json_t *functions_json(const struct hotspots *hotspots, bool is_wall)
{
	json_t *array = json_array();
	for (size_t i = 0; i < hotspots->functions.count; i++) {
		const struct ranked *function = &hotspots->functions.items[i];
		json_t *object = json_object();
		document_set(&object, "name", document_text(function->name));
		document_set(&object, "self", document_uint(function->self));
		document_set(&object, "total", document_uint(function->total));
		if (is_wall)
			document_set(&object, "waiting", document_uint(function->waiting));
		document_push(&array, object);
	}
	return array;
}

static void set_advice(json_t **object, const struct notice *notice)
{
	document_set(object, "message", document_text(notice->text));
	if (notice->remedy)
		document_set(object, "remedy", document_text(notice->remedy));
}

static json_t *modules_json(const struct quality *quality)
{
	json_t *array = json_array();
	for (size_t i = 0; i < quality->modules.count; i++) {
		const struct troubled_module *module = &quality->modules.items[i];
		json_t *object = json_object();
		document_set(&object, "path", document_text(module->path));
		document_set(&object, "samples", document_uint(module->samples));
		document_set(&object, "self_share",
			     json_real((double)module->self_weight / (double)quality->weight));
		document_set(&object, "unverified",
			     json_boolean(notice_is(&module->problem, PROBLEM_UNVERIFIED)));
		set_advice(&object, &module->problem);
		document_push(&array, object);
	}
	return array;
}

static void push_problem(void *array, const struct notice *problem)
{
	json_t *object = json_object();
	document_set(&object, "name", document_text(problem->name));
	document_set(&object, "level",
		     json_string(problem->level == NOTICE_WARNING ? "warning" : "note"));
	set_advice(&object, problem);
	document_push(array, object);
}

static json_t *census_json(const struct census *census)
{
	json_t *object = json_object();
	for (size_t i = 0; i < census->types.count; i++) {
		char scratch[24];
		document_set(&object, info_type_name(census->types.items[i].type, scratch),
			     document_uint(census->types.items[i].count));
	}
	return object;
}

bool info_append_json(const struct info_facts *facts, struct buffer *out, struct error *err)
{
	json_t *problems = json_array();
	if (!info_diagnose(facts, (struct notifier){ push_problem, NULL, &problems }, err)) {
		json_decref(problems);
		return false;
	}
	json_t *info = overview_json(facts);
	document_set(&info, "labels", labels_json(facts->labels, facts->label_count));
	document_set(&info, "events", events_json(facts));
	struct info_offers offers = info_offers(facts);
	if (offers.waits || offers.wall)
		document_set(&info, "derived_events", offers_json(offers));
	document_set(&info, "processes", processes_json(facts->hotspots));
	if (info_shows_wall(facts))
		document_set(&info, "threads", threads_json(&facts->hotspots->threads));
	document_set(&info, "hottest_functions",
		     functions_json(facts->hotspots, info_shows_wall(facts)));
	document_set(&info, "modules_without_symbols", modules_json(facts->quality));
	document_set(&info, "problems", problems);
	document_set(&info, "records", census_json(&facts->profile->census));
	document_set(&info, "features", features_json(facts->recording));
	document_append(out, NULL, info);
	buffer_append_text(out, "\n");
	return !out->failed || FAIL_MEMORY(err);
}
