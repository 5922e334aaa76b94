#include "convert/samples_json.h"

#include "base/json.h"
#include "base/text.h"
#include "convert/tracepoint.h"

#include <stdlib.h>
#include <time.h>

/* What follows a frame's address, rendered once: `","symbol":"main","dso":"app"},`. */
struct frame_text {
	const uint8_t *text;
	uint32_t size;
	bool is_last; /* of its location */
};

struct samples_json {
	struct samples_json_options options;
	struct output *out;
	bool has_headers, has_samples;
	struct buffer labels, scratch;

	/* Of the recording at hand. */
	const struct recording *recording;
	struct tracepoints *tracepoints;
	ARRAY(uint32_t) first_frame; /* of each location */
	ARRAY(struct frame_text) frames;
	struct intern texts;
	const char *last_comm;
	const struct event *last_event;
	struct buffer comm_and_event;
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
	if (options->label_count) {
		buffer_append_text(&json->labels, ",\"labels\":{");
		labels_put_json(&json->labels, options->labels, options->label_count);
		json_close_object(&json->labels);
	}
	return json;
}

void samples_json_free(struct samples_json *json)
{
	if (!json)
		return;
	tracepoints_free(json->tracepoints);
	intern_free(&json->texts);
	free(json->first_frame.items);
	free(json->frames.items);
	buffer_free(&json->labels);
	buffer_free(&json->scratch);
	buffer_free(&json->comm_and_event);
	free(json);
}

static void put_capture_time(struct buffer *out, const struct clock_data *clock)
{
	time_t seconds = clock->present ? (time_t)(clock->wall_ns / 1000000000) : 0;
	struct tm parts;
	char text[32] = "";
	if (gmtime_r(&seconds, &parts))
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

bool samples_json_begin(struct samples_json *json, const struct recording *recording,
			struct error *err)
{
	json->recording = recording;
	if (json->labels.failed)
		return FAIL_MEMORY(err);
	return (json->tracepoints = tracepoints_new(recording, json->options.notifier, err));
}

void samples_json_end(struct samples_json *json)
{
	begin_document(json);
	tracepoints_free(json->tracepoints);
	json->tracepoints = NULL;
	json->first_frame.count = json->frames.count = 0;
	json->last_comm = NULL;
}

void samples_json_finish(struct samples_json *json)
{
	if (!json->options.lines)
		buffer_append_text(&json->out->buffer, "\n]}\n");
}

static bool keep_frame(struct samples_json *json, bool is_last)
{
	struct buffer *text = &json->scratch;
	buffer_append_text(text, "},");
	uint32_t kept = text->failed ? NO_INDEX : intern_add(&json->texts, text->data, text->size);
	return kept != NO_INDEX &&
	       ARRAY_PUSH(&json->frames, (struct frame_text){ json->texts.entries.items[kept].data,
							      (uint32_t)text->size, is_last });
}

static bool render_location(struct samples_json *json, const struct summary *summary,
			    const struct summary_location *location)
{
	struct buffer *text = &json->scratch;
	if (!ARRAY_PUSH(&json->first_frame, (uint32_t)json->frames.count))
		return false;
	uint32_t count = MAX(location->frame_count, 1);
	for (uint32_t i = 0; i < count; i++) {
		const struct source_frame *frame =
			location->frame_count ? &summary->frames.items[location->first_frame + i]
					      : NULL;
		text->size = 0;
		buffer_append_text(text, "\"");
		if (frame)
			json_put_text(text, "symbol", frame->function);
		if (location->kind == LOCATION_TRUNCATED) {
			json_put_text(text, "symbol", "[truncated]");
			json_put_bool(text, "truncated", true);
		}
		if (location->module != NO_INDEX)
			json_put_text(text, "dso", summary->modules.items[location->module].name);
		if (i + 1 < count)
			json_put_bool(text, "inlined", true);
		if (frame && frame->file)
			json_put_text(text, "file", frame->file);
		if (frame && frame->line)
			json_put_uint(text, "line", frame->line);
		if (!keep_frame(json, i + 1 == count))
			return false;
	}
	return true;
}

static void put_frames(struct buffer *out, uint64_t address, const struct frame_text *frame)
{
	static const char opening[] = "{\"ip\":\"0x";
	do {
		uint8_t *room = buffer_reserve(out, sizeof opening + HEX_ROOM + frame->size);
		if (!room)
			return;
		uint8_t *end = store_hex(mempcpy(room, opening, sizeof opening - 1), address);
		memcpy(end, frame->text, frame->size);
		out->size += (size_t)(end - room) + frame->size;
	} while (!frame++->is_last);
}

static void put_chain(struct samples_json *json, const struct profile_sample *sample)
{
	struct buffer *out = &json->out->buffer;
	const struct stack_node *stacks = sample->summary->stacks.items;
	uint32_t stack = sample->stack;
	buffer_append_text(out, ",\"callchain\":[");
	for (size_t i = 0; i < sample->chain.count; i++) {
		uint64_t address = words_at(sample->chain, i);
		if (address >= CHAIN_FIRST_MARKER)
			continue;
		put_frames(out, address,
			   &json->frames.items[json->first_frame.items[stacks[stack].location]]);
		stack = stacks[stack].parent;
	}
	if (!out->failed)
		out->data[out->size - 1] = ']'; /* over the last frame's comma */
}

static void put_comm_and_event(struct samples_json *json, const struct profile_sample *sample)
{
	struct buffer *text = &json->comm_and_event;
	if (sample->comm != json->last_comm || sample->event != json->last_event) {
		json->last_comm = sample->comm;
		json->last_event = sample->event;
		text->size = 0;
		buffer_append_text(text, ",");
		json_put_text(text, "comm", sample->comm);
		json_put_text(text, "event", sample->event->name);
	}
	buffer_append(&json->out->buffer, text->data, text->size);
}

bool samples_json_add(void *context, const struct profile_sample *sample, struct error *err)
{
	struct samples_json *json = context;
	const struct summary *summary = sample->summary;
	while (json->first_frame.count < summary->locations.count)
		if (!render_location(json, summary,
				     &summary->locations.items[json->first_frame.count]))
			return FAIL_MEMORY(err);

	struct buffer *out = &json->out->buffer;
	const struct sample *fields = &sample->record->sample;
	const struct event *sampled = sample->record->raw.event;
	begin_document(json);
	if (!json->options.lines)
		buffer_append_text(out, json->has_samples ? ",\n" : "\n");
	json->has_samples = true;
	buffer_append_text(out, "{\"timestamp\":");
	buffer_append_signed(out,
			     sampled->attr.sample_type & SAMPLE_TIME ? (int64_t)fields->time : -1);
	json_put_int(out, "pid", fields->pid);
	json_put_int(out, "tid", fields->tid);
	if (sampled->attr.sample_type & SAMPLE_CPU)
		json_put_int(out, "cpu", fields->cpu);
	put_comm_and_event(json, sample);
	json_put_uint(out, "period", sample->weight);
	if (json->options.lines)
		buffer_append(out, json->labels.data, json->labels.size);
	put_chain(json, sample);
	if (sample->event == sampled && fields->raw.size &&
	    !tracepoints_append(json->tracepoints, sampled, fields->raw, TRACEPOINT_PERF, out, err))
		return false;
	buffer_append_text(out, json->options.lines ? "}\n" : "}");
	return json->comm_and_event.failed ? FAIL_MEMORY(err) : output_drain(json->out, err);
}
