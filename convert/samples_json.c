#include "convert/samples_json.h"

#include "base/json.h"
#include "base/notice_log.h"
#include "base/parallel.h"
#include "base/scoped.h"
#include "base/text.h"
#include "convert/sample_order.h"
#include "convert/tracepoint.h"
#include "profile/frame_labels.h"

#include <stdlib.h>
#include <time.h>

/* What follows a frame's address, rendered once: `","symbol":"main","dso":"app"},`. */
struct frame_text {
	const uint8_t *text;
	uint32_t size;
	uint32_t name : 31; /* the shaper's */
	bool is_last : 1;   /* of its location */
};

/* What one worker has rendered of the locations in its stack table. */
struct json_worker {
	struct tracepoints *tracepoints;
	ARRAY(uint32_t) first_frame; /* of each location */
	ARRAY(struct frame_text) frames;
	struct intern texts;
	struct buffer scratch;
	const char *last_comm, *last_event;
	struct buffer comm_and_event;
	struct shaper shaper;	   /* without options unless stacks are shaped */
	ARRAY(uint64_t) addresses; /* of the stack that is being shaped */
};

struct samples_json {
	struct samples_json_options options;
	struct output *out;
	bool has_headers, has_samples;
	struct buffer labels;
	struct pattern_uses uses;
	struct sample_order order;

	/* Of the recording at hand. */
	const struct recording *recording;
	struct json_worker *workers[MOST_JOBS];
	struct notice_log notices; /* so that what several workers notice is told once */
};

struct samples_json *samples_json_new(const struct samples_json_options *options,
				      struct output *out, struct error *err)
{
	struct samples_json *json = calloc(1, sizeof *json);
	if (!json) {
		error_set_no_memory(err);
		return NULL;
	}
	json->options = *options;
	json->out = out;
	json->order.ends_with_separator = options->lines;
	if (options->label_count) {
		buffer_append_text(&json->labels, ",\"labels\":{");
		labels_put_json(&json->labels, options->labels, options->label_count);
		json_close_object(&json->labels);
	}
	if (!json->labels.failed)
		return json;
	samples_json_free(json);
	error_set_no_memory(err);
	return NULL;
}

void samples_json_free(struct samples_json *json)
{
	if (!json)
		return;
	buffer_free(&json->labels);
	sample_order_free(&json->order);
	free(json);
}

static void put_capture_time(struct buffer *out, const struct clock_data *clock)
{
	uint64_t stated = clock->present ? clock->wall_ns / 1000000000 : 0;
	time_t seconds = (time_t)stated;
	struct tm parts;
	char text[32] = "";
	if ((uint64_t)seconds == stated && gmtime_r(&seconds, &parts))
		strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts);
	json_put_text(out, "captured-on", text);
}

/* perf's readers count on these keys, so what the recording lacks is empty, not left out. */
static void put_feature_text(struct buffer *out, const char *key, const char *text)
{
	json_put_text(out, key, text ? text : "");
}

/* Not before the first sample: a stream tells of itself in its first records. */
static void begin_document(struct samples_json *json)
{
	const struct recording *recording = json->recording;
	struct buffer *out = &json->out->buffer;
	if (json->options.lines || json->has_headers)
		return;
	json->has_headers = true;
	buffer_append_text(out, "{\"linux-perf-json-version\":1,\n");
	json_open_object(out, "headers");
	json_put_uint(out, "header-version", recording->version - 1);
	put_capture_time(out, &recording->clock);
	json_put_uint(out, "data-offset", recording->data_offset);
	json_put_uint(out, "data-size", recording->data_size);
	json_put_uint(out, "feat-offset", recording->data_offset + recording->data_size);
	put_feature_text(out, "hostname", recording->hostname);
	put_feature_text(out, "os-release", recording->os_release);
	put_feature_text(out, "arch", recording->arch);
	put_feature_text(out, "cpu-desc", recording->cpu_description);
	put_feature_text(out, "cpuid", recording->cpuid);
	json_put_uint(out, "nrcpus-online", recording->cpus_online);
	json_put_uint(out, "nrcpus-avail", recording->cpus_available);
	if (recording->clock.present) {
		json_put_uint(out, "clockid", recording->clock.clockid);
		json_put_uint(out, "clock-time", recording->clock.clock_ns);
		json_put_uint(out, "real-time", recording->clock.wall_ns);
	}
	put_feature_text(out, "perf-version", recording->perf_version);
	json_open_array(out, "cmdline");
	for (size_t i = 0; i < recording->command_line.count; i++)
		json_put_text(out, NULL, recording->command_line.items[i]);
	json_close_array(out);
	buffer_append(out, json->labels.data, json->labels.size);
	buffer_append_text(out, "},\n\"samples\":[");
}

void samples_json_finish(struct samples_json *json)
{
	if (!json->options.lines)
		buffer_append_text(&json->out->buffer, "\n]}\n");
	shape_warn_of_patterns(json->options.shape, json->uses, json->options.notifier);
}

static bool keep_frame(struct json_worker *worker, uint32_t name, bool is_last)
{
	struct buffer *text = &worker->scratch;
	buffer_append_text(text, "},");
	uint32_t kept =
		text->failed ? NO_INDEX : intern_add(&worker->texts, text->data, text->size);
	return kept != NO_INDEX &&
	       ARRAY_PUSH(&worker->frames,
			  (struct frame_text){ worker->texts.entries.items[kept].data,
					       (uint32_t)text->size, name & INT32_MAX, is_last });
}

static void put_unnamed_function(struct buffer *out, const struct location *location)
{
	SCOPED(buffer) struct buffer label = { 0 };
	label_append_unnamed(&label, module_info(location->module)->name,
			     location->function_address);
	json_put_text(out, "symbol", buffer_text(&label));
	out->failed |= label.failed;
}

/* By the name that a flame graph has for the frame. NO_INDEX when memory runs out. */
static uint32_t name_for_shaper(struct json_worker *worker, const struct location *location,
				const struct source_frame *frame)
{
	struct buffer *text = &worker->scratch;
	text->size = 0;
	label_append_plain(text, frame, location->kind,
			   location->module ? module_info(location->module)->name : "",
			   location->function_address);
	const char *name = buffer_text(text);
	return text->failed ? NO_INDEX
			    : shaper_add_name(&worker->shaper, name,
					      location_marker_name(location->kind));
}

static bool render_location(struct json_worker *worker, const struct stack_table *table,
			    const struct location *location)
{
	struct buffer *text = &worker->scratch;
	if (!ARRAY_PUSH(&worker->first_frame, (uint32_t)worker->frames.count))
		return false;
	uint32_t count = MAX(location->frame_count, 1);
	for (uint32_t i = 0; i < count; i++) {
		const struct source_frame *frame =
			location->frame_count ? &table->frames.items[location->first_frame + i]
					      : NULL;
		const struct shape_options *shape = worker->shaper.options;
		uint32_t name = shape ? name_for_shaper(worker, location, frame) : 0;
		if (name > INT32_MAX)
			return false;
		text->size = 0;
		buffer_append_text(text, "\"");
		if (frame && shape && shape->shortens_names)
			json_put_text(text, "symbol", shaper_shown_name(&worker->shaper, name));
		else if (frame)
			json_put_text(text, "symbol", frame->function);
		else if (location->function_address)
			put_unnamed_function(text, location);
		if (location_marker_name(location->kind))
			json_put_text(text, "symbol", location_marker_name(location->kind));
		if (location->kind == LOCATION_TRUNCATED)
			json_put_bool(text, "truncated", true);
		if (location->module)
			json_put_text(text, "dso", module_info(location->module)->name);
		if (i + 1 < count)
			json_put_bool(text, "inlined", true);
		if (frame && frame->file)
			json_put_text(text, "file", frame->file);
		if (frame && frame->line)
			json_put_uint(text, "line", frame->line);
		if (!keep_frame(worker, name, i + 1 == count))
			return false;
	}
	return true;
}

static inline void put_frame(struct buffer *out, uint64_t address, const struct frame_text *frame)
{
	static const char opening[] = "{\"ip\":\"0x";
	uint8_t *room = buffer_reserve(out, sizeof opening + HEX_ROOM + frame->size);
	if (!room)
		return;
	uint8_t *end = store_hex(mempcpy(room, opening, sizeof opening - 1), address);
	memcpy(end, frame->text, frame->size);
	out->size += (size_t)(end - room) + frame->size;
}

static void put_whole_stack(const struct json_worker *worker, const struct stack_table *table,
			    const struct resolved_sample *sample, struct buffer *out)
{
	const struct frame_text *frames = worker->frames.items;
	const uint32_t *first_frame = worker->first_frame.items;
	for (struct frame_walk walk = frame_walk_start(table, sample); frame_walk_next(&walk);) {
		const struct frame_text *frame = &frames[first_frame[walk.location]];
		do
			put_frame(out, walk.address, frame);
		while (!frame++->is_last);
	}
}

static void put_shaped_stack(const struct json_worker *worker, struct buffer *out)
{
	for (size_t i = worker->shaper.stack.count; i--;) {
		struct shaped_frame frame = worker->shaper.stack.items[i];
		put_frame(out, worker->addresses.items[frame.place],
			  &worker->frames.items[frame.part]);
	}
}

static void put_chain(const struct json_worker *worker, const struct stack_table *table,
		      const struct resolved_sample *sample, struct buffer *out)
{
	buffer_append_text(out, ",\"callchain\":[");
	if (worker->shaper.options)
		put_shaped_stack(worker, out);
	else
		put_whole_stack(worker, table, sample, out);
	if (!out->failed && out->data[out->size - 1] == ',')
		out->size--;
	buffer_append_text(out, "]");
}

/* A frame's place is in `addresses`, and its part in `frames`. */
static bool load_stack(struct json_worker *worker, const struct stack_table *table,
		       const struct resolved_sample *sample)
{
	struct shaper *shaper = &worker->shaper;
	shaper->stack.count = worker->addresses.count = 0;
	for (struct frame_walk walk = frame_walk_start(table, sample); frame_walk_next(&walk);) {
		uint32_t place = (uint32_t)worker->addresses.count;
		uint32_t part = worker->first_frame.items[walk.location];
		if (!ARRAY_PUSH(&worker->addresses, walk.address))
			return false;
		do {
			struct shaped_frame frame = { worker->frames.items[part].name, place,
						      part };
			if (!ARRAY_PUSH(&shaper->stack, frame))
				return false;
		} while (!worker->frames.items[part++].is_last);
	}
	struct shaped_frame *frames = shaper->stack.items;
	for (size_t i = 0, j = shaper->stack.count; i + 1 < j--; i++) {
		struct shaped_frame inner = frames[i];
		frames[i] = frames[j];
		frames[j] = inner;
	}
	return true;
}

static void put_comm_and_event(struct json_worker *worker, const struct resolved_sample *sample,
			       struct buffer *out)
{
	struct buffer *text = &worker->comm_and_event;
	if (sample->comm != worker->last_comm || sample->event->name != worker->last_event) {
		worker->last_comm = sample->comm;
		worker->last_event = sample->event->name;
		text->size = 0;
		buffer_append_text(text, ",");
		json_put_text(text, "comm", sample->comm);
		json_put_text(text, "event", sample->event->name);
	}
	buffer_append(out, text->data, text->size);
	out->failed |= text->failed;
}

static bool render_sample(const struct samples_json *json, const struct sample_group *group,
			  const struct resolved_sample *sample, struct error *err)
{
	struct json_worker *worker = json->workers[group->worker];
	struct buffer *out = group->output;
	const struct sample *fields = &sample->record->sample;
	const struct event *sampled = sample->record->raw.event;
	if (worker->shaper.options && !load_stack(worker, group->table, sample))
		return FAIL_MEMORY(err);
	if (worker->shaper.options && !shaper_select(&worker->shaper))
		return true;
	if (worker->shaper.common)
		shaper_drop_rare(&worker->shaper, sample->comm);
	if (!json->options.lines)
		buffer_append_text(out, ",\n");
	buffer_append_text(out, "{\"timestamp\":");
	bool has_time = sampled->attr.sample_type & SAMPLE_TIME &&
			(!sample->kind || is_possible_time(fields->time));
	buffer_append_signed(out, has_time ? (int64_t)fields->time : -1);
	json_put_int(out, "pid", fields->pid);
	json_put_int(out, "tid", fields->tid);
	if (sampled->attr.sample_type & SAMPLE_CPU)
		json_put_int(out, "cpu", fields->cpu);
	put_comm_and_event(worker, sample, out);
	json_put_uint(out, "period", sample->weight);
	if (json->options.lines)
		buffer_append(out, json->labels.data, json->labels.size);
	put_chain(worker, group->table, sample, out);
	if (sample->event == sampled && fields->raw.size &&
	    !tracepoints_append(worker->tracepoints, sampled, fields->raw, TRACEPOINT_PERF, out,
				err))
		return false;
	buffer_append_text(out, json->options.lines ? "}\n" : "}");
	return true;
}

static bool take(void *context, const struct sample_group *group, struct error *err)
{
	struct samples_json *json = context;
	struct json_worker *worker = json->workers[group->worker];
	if (!worker && !(worker = json->workers[group->worker] = calloc(1, sizeof *worker)))
		return FAIL_MEMORY(err);
	if (!worker->tracepoints &&
	    !(worker->tracepoints = tracepoints_new(json->recording, &json->notices.notifier, err)))
		return false;
	worker->shaper.options = shape_is_set(json->options.shape) ? json->options.shape : NULL;
	worker->shaper.common = json->options.common;
	const struct stack_table *table = group->table;
	while (worker->first_frame.count < table->locations.count)
		if (!render_location(worker, table,
				     &table->locations.items[worker->first_frame.count]))
			return FAIL_MEMORY(err);
	for (size_t i = 0; i < group->count; i++)
		if (!render_sample(json, group, &group->samples[i], err))
			return false;
	return true;
}

static bool put_ready(struct samples_json *json, struct bytes output, struct error *err)
{
	if (!output.size)
		return true;
	size_t skipped = !json->options.lines && !json->has_samples; /* the first sample's comma */
	json->has_samples = true;
	begin_document(json);
	return output_append(json->out,
			     (struct bytes){ output.data + skipped, output.size - skipped }, err);
}

static bool put(void *context, struct bytes output, struct error *err)
{
	struct samples_json *json = context;
	return (sample_order_add(&json->order, output, &output) || FAIL_MEMORY(err)) &&
	       put_ready(json, output, err);
}

struct sink samples_json_begin(struct samples_json *json, const struct recording *recording,
			       uint64_t hold_from)
{
	json->order.hold_from = hold_from;
	json->recording = recording;
	notice_log_init(&json->notices, NULL);
	return (struct sink){ .resolution = RESOLVE_NAMES,
			      .needs_order = true,
			      .take = take,
			      .put = put,
			      .context = json };
}

static void free_worker(struct json_worker *worker)
{
	if (!worker)
		return;
	tracepoints_free(worker->tracepoints);
	free(worker->first_frame.items);
	free(worker->frames.items);
	intern_free(&worker->texts);
	buffer_free(&worker->scratch);
	buffer_free(&worker->comm_and_event);
	shaper_free(&worker->shaper);
	free(worker->addresses.items);
	free(worker);
}

bool samples_json_end(struct samples_json *json, struct error *err)
{
	begin_document(json);
	for (size_t i = 0; i < COUNT_OF(json->workers); i++) {
		if (json->workers[i])
			pattern_uses_add(&json->uses, json->workers[i]->shaper.uses);
		free_worker(json->workers[i]);
		json->workers[i] = NULL;
	}
	struct bytes rest;
	bool ok = notice_log_finish(&json->notices, err) &&
		  (sample_order_end_file(&json->order, &rest) || FAIL_MEMORY(err)) &&
		  put_ready(json, rest, err);
	for (size_t i = 0; i < json->notices.notices.count; i++)
		notify_of(json->options.notifier, &json->notices.notices.items[i]);
	notice_log_free(&json->notices);
	return ok;
}
