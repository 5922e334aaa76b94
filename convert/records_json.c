#include "convert/records_json.h"

#include "convert/features_json.h"
#include "convert/records_json_bodies.h"
#include "convert/tracepoint.h"

#include <stdlib.h>

struct records_json {
	const struct recording *recording;
	struct tracepoints *tracepoints;
};

struct records_json *records_json_new(const struct recording *recording, struct error *err)
{
	struct records_json *json = calloc(1, sizeof *json);
	if (!json) {
		error_set_no_memory(err);
		return NULL;
	}
	json->recording = recording;
	json->tracepoints = tracepoints_new(recording, NULL, err);
	if (json->tracepoints)
		return json;
	free(json);
	return NULL;
}

void records_json_free(struct records_json *json)
{
	if (json)
		tracepoints_free(json->tracepoints);
	free(json);
}

static bool end_line(struct buffer *out, struct error *err)
{
	buffer_append(out, "}\n", 2);
	return !out->failed || FAIL_MEMORY(err);
}

bool records_json_header(struct records_json *json, struct buffer *out, struct error *err)
{
	static const char *const layouts[] = {
		[LAYOUT_FILE] = "file",
		[LAYOUT_PIPE] = "pipe",
		[LAYOUT_DIRECTORY] = "directory",
	};
	const struct recording *recording = json->recording;
	json_open_object(out, NULL);
	json_put_text(out, "type", "FILE_HEADER");
	json_put_text(out, "layout", layouts[recording->layout]);
	json_put_uint(out, "version", recording->version);
	json_put_bool(out, "big_endian", recording->big_endian);
	json_put_uint(out, "data_offset", recording->data_offset);
	json_put_uint(out, "data_size", recording->data_size);
	json_open_array(out, "events");
	for (size_t i = 0; i < recording->events.all.count; i++) {
		const struct event *event = recording->events.all.items[i];
		json_open_object(out, NULL);
		json_put_text(out, "name", event->name);
		document_append(out, "attr", attr_json(&event->attr));
		put_numbers(out, "ids", words_of(event->ids.items, event->ids.count));
		json_close_object(out);
	}
	json_close_array(out);
	document_append(out, "features", features_json(recording));
	return end_line(out, err);
}

static void put_trailer(struct buffer *out, const struct record *record)
{
	const struct record_trailer *trailer = &record->trailer;
	uint64_t fields = record->raw.event->attr.sample_type;
	json_open_object(out, "sample_id");
	if (fields & SAMPLE_TID) {
		json_put_int(out, "pid", trailer->pid);
		json_put_int(out, "tid", trailer->tid);
	}
	if (fields & SAMPLE_TIME)
		json_put_uint(out, "time", trailer->time);
	if (fields & (SAMPLE_ID | SAMPLE_IDENTIFIER))
		json_put_uint(out, "id", trailer->id);
	if (fields & SAMPLE_STREAM_ID)
		json_put_uint(out, "stream_id", trailer->stream_id);
	if (fields & SAMPLE_CPU)
		json_put_int(out, "cpu", trailer->cpu);
	json_close_object(out);
}

static void put_unknown(struct buffer *out, const struct raw_record *raw)
{
	json_put_uint(out, "type_number", raw->type);
	json_put_uint(out, "size", raw->size);
	json_put_hex(
		out, "data",
		(struct bytes){ raw->data + RECORD_HEADER_SIZE, raw->size - RECORD_HEADER_SIZE });
}

bool records_json_record(struct records_json *json, const struct record *record, struct buffer *out,
			 struct error *err)
{
	const struct raw_record *raw = &record->raw;
	body_writer *put_body = body_writer_of(raw->type);
	json_open_object(out, NULL);
	json_put_text(out, "type", put_body ? record_type_name(raw->type) : "UNKNOWN");
	json_put_uint(out, "misc", raw->misc);
	if (put_body && (raw->type < RECORD_FIRST_TOOL_TYPE || raw->type == RECORD_BUILD_ID))
		json_put_text(out, "mode", cpu_mode_name(raw->misc & MISC_CPU_MODE));

	if (put_body)
		put_body(&(struct record_line){ out, json->recording }, record);
	else
		put_unknown(out, raw);

	if (raw->type == RECORD_SAMPLE) {
		if (!tracepoints_append(json->tracepoints, raw->event, record->sample.raw,
					TRACEPOINT_TYPED, out, err))
			return false;
	} else if (raw->event && raw->event->trailer_size) {
		put_trailer(out, record);
	}
	return end_line(out, err);
}
