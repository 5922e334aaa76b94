#include "convert/info_facts.h"

#include "base/json.h"
#include "base/scoped.h"
#include "convert/features_json.h"
#include "profile/event_match.h"

static void put_overview(const struct info_facts *facts, struct buffer *out)
{
	const struct pass *pass = facts->pass;
	const struct profile_facts *profile = facts->profile;
	json_put_text(out, "file", pass->name);
	json_put_text(out, "layout", facts->layout);
	json_put_uint(out, "version", pass->recording->version);
	json_put_bool(out, "big_endian", pass->recording->big_endian);
	json_put_bool(out, "compressed", facts->is_compressed);
	json_put_bool(out, "pack", reader_pack(pass->reader));
	json_put_uint(out, "samples", profile->sample_records);
	json_put_uint(out, "lost_samples", loss_total(&profile->loss));
	json_put_uint(out, "filtered_samples", profile->loss.filtered);
	json_put_uint(out, "throttles", profile->loss.throttles);
	json_put_uint(out, "cut_samples", profile->quality.cut);
	json_put_uint(out, "unnamed_samples", profile->quality.unnamed);
	json_put_uint(out, "aux_trace_bytes", pass->census.trace_bytes);
	if (profile->first_time) {
		json_put_uint(out, "first_time", profile->first_time);
		json_put_uint(out, "duration_ns", pass->summary.duration_ns);
	} else {
		json_put_null(out, "first_time");
		json_put_null(out, "duration_ns");
	}
	json_open_object(out, "labels");
	labels_put_json(out, pass->input->labels, pass->input->label_count);
	json_close_object(out);
}

static void put_events(const struct info_facts *facts, struct buffer *out)
{
	const struct event_list *events = &facts->pass->recording->events;
	SCOPED(buffer) struct buffer scratch = { 0 };
	json_open_array(out, "events");
	for (size_t i = 0; i < events->all.count; i++) {
		const struct event_facts *event = &facts->events[i];
		json_open_object(out, NULL);
		json_put_text(out, "name", event->event->name);
		json_put_text(out, "common_name",
			      event_common_name(events, event->event, &scratch));
		out->failed |= scratch.failed;
		json_put_uint(out, "samples", event->samples);
		json_put_uint(out, "weight", event->weight);
		if (event->is_counted)
			json_put_uint(out, "count", event->count);
		json_put_attr(out, "attr", &event->event->attr);
		json_close_object(out);
	}
	json_close_array(out);
}

static void put_hotspots(const struct hotspots *hotspots, struct buffer *out)
{
	json_open_array(out, "processes");
	for (size_t i = 0; i < hotspots->processes.count; i++) {
		const struct hot_process *process = &hotspots->processes.items[i];
		json_open_object(out, NULL);
		json_put_int(out, "pid", process->pid);
		json_put_text(out, "comm", process->comm);
		json_put_uint(out, "samples", process->samples);
		json_close_object(out);
	}
	json_close_array(out);

	json_open_array(out, "hottest_functions");
	for (size_t i = 0; i < hotspots->functions.count; i++) {
		const struct hot_function *function = &hotspots->functions.items[i];
		json_open_object(out, NULL);
		json_put_text(out, "name", function->name);
		json_put_uint(out, "self", function->self);
		json_put_uint(out, "total", function->total);
		json_close_object(out);
	}
	json_close_array(out);
}

static void put_advice(struct buffer *out, const char *text, const char *remedy)
{
	json_put_text(out, "message", text);
	if (remedy)
		json_put_text(out, "remedy", remedy);
}

static void put_modules(const struct quality *quality, struct buffer *out)
{
	json_open_array(out, "modules_without_symbols");
	for (size_t i = 0; i < quality->modules.count; i++) {
		const struct troubled_module *module = &quality->modules.items[i];
		json_open_object(out, NULL);
		json_put_text(out, "path", module->path);
		json_put_uint(out, "samples", module->samples);
		json_put_bool(out, "unverified", notice_is(&module->problem, PROBLEM_UNVERIFIED));
		put_advice(out, module->problem.text, module->problem.remedy);
		json_close_object(out);
	}
	json_close_array(out);
}

static void put_problem(void *context, const struct notice *problem)
{
	struct buffer *out = context;
	json_open_object(out, NULL);
	json_put_text(out, "name", problem->name);
	json_put_text(out, "level", problem->level == NOTICE_WARNING ? "warning" : "note");
	put_advice(out, problem->text, problem->remedy);
	json_close_object(out);
}

bool info_append_json(const struct info_facts *facts, struct buffer *out, struct error *err)
{
	const struct census *census = &facts->pass->census;
	json_open_object(out, NULL);
	put_overview(facts, out);
	put_events(facts, out);
	put_hotspots(&facts->hotspots, out);
	put_modules(&facts->profile->quality, out);

	json_open_array(out, "problems");
	if (!info_diagnose(facts, (struct notifier){ put_problem, NULL, out }, err))
		return false;
	json_close_array(out);

	json_open_object(out, "records");
	for (size_t i = 0; i < census->types.count; i++) {
		char scratch[24];
		json_put_uint(out, info_type_name(census->types.items[i].type, scratch),
			      census->types.items[i].count);
	}
	json_close_object(out);
	json_put_features(out, "features", facts->pass->recording);
	buffer_append_text(out, "}\n");
	return true;
}
