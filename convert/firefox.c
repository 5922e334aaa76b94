#include "convert/firefox.h"

#include "base/scoped.h"
#include "convert/firefox/markers.h"
#include "convert/firefox/meta.h"
#include "convert/firefox/samples.h"

#include <stdio.h>

/* Without a breakpadId, no symbol server is asked about a library. */
static void put_libraries(struct json_stream *stream, const struct summary *summary)
{
	struct buffer *out = &stream->text;
	json_open_array(out, "libs");
	for (size_t i = 0; i < summary->modules.count; i++) {
		const struct summary_module *module = &summary->modules.items[i];
		json_open_object(out, NULL);
		json_put_text(out, "name", module->name);
		json_put_text(out, "path", module->path);
		json_put_text(out, "debugName", module->name);
		json_put_text(out, "debugPath", module->path);
		json_put_text(out, "arch", "");
		json_put_text(out, "breakpadId", "");
		if (module->build_id.size)
			json_put_hex(
				out, "codeId",
				(struct bytes){ module->build_id.bytes, module->build_id.size });
		else
			json_put_null(out, "codeId");
		json_close_object(out);
		json_stream_drain(stream);
	}
	json_close_array(out);
}

/* The viewer needs unique ids, so the second thread to have 70 is "70.1". */
static void put_id(struct buffer *out, const char *key, int32_t id, uint32_t reuses)
{
	char text[32];
	snprintf(text, sizeof text, reuses ? "%d.%u" : "%d", id, reuses);
	json_put_text(out, key, text);
}

static void put_identity(const struct track_writer *writer)
{
	struct buffer *out = &writer->stream->text;
	const struct track *track = writer->track;
	const struct thread_life *life = track->life;
	const struct thread_lives *lives = writer->timeline->lives;
	const struct process_life *process = &lives->processes.items[life->process];
	json_put_text(out, "name", life->name);
	json_put_text(out, "processName", lives->threads.items[process->named_after].name);
	put_id(out, "pid", life->pid, process->reuses);
	if (life->reuses)
		put_id(out, "tid", life->tid, life->reuses);
	else
		json_put_int(out, "tid", life->tid);
	json_put_bool(out, "isMainThread", life->pid == life->tid);
	put_time(writer, "registerTime", track->start, "0");
	put_time(writer, "unregisterTime", track->end, "null");
	put_time(writer, "processStartupTime", track->process_start, "0");
	put_time(writer, "processShutdownTime", track->process_end, "null");
	json_put_text(out, "processType", "default");
	json_put_literal(out, "pausedRanges", "[]");
	json_put_bool(out, "showMarkersInTimeline", true);
}

static bool put_threads(struct track_writer writer, struct firefox_markers *markers,
			struct error *err)
{
	struct buffer *out = &writer.stream->text;
	json_open_array(out, "threads");
	for (size_t i = 0; i < writer.timeline->tracks.count && !writer.stream->has_failed; i++) {
		writer.track = &writer.timeline->tracks.items[i];
		json_open_object(out, NULL);
		put_identity(&writer);
		if (!firefox_put_samples(&writer, err) ||
		    !firefox_put_markers(markers, &writer, err))
			return false;
		thread_tables_put(writer.tables, writer.stream);
		json_close_object(out);
		json_stream_drain(writer.stream);
	}
	json_close_array(out);
	return true;
}

bool firefox_write(const struct timeline *timeline, const struct recording *recording,
		   const struct firefox_options *options, struct output *out, struct error *err)
{
	SCOPED(firefox_tables) struct firefox_tables tables = { 0 };
	SCOPED(firefox_markers) struct firefox_markers markers = { 0 };
	SCOPED(thread_tables) struct thread_tables of_thread = { 0 };
	if (!firefox_tables_build(&tables, timeline, err) ||
	    !firefox_markers_init(&markers, timeline, recording, &options->log->notifier, &tables,
				  err) ||
	    !thread_tables_init(&of_thread, &tables, err) || !notice_log_finish(options->log, err))
		return false;

	SCOPED(json_stream) struct json_stream stream = { 0 };
	json_stream_open(&stream, out, options->is_gzipped);
	json_open_object(&stream.text, NULL);
	/* Perfetto knows the format by its first key. */
	firefox_put_meta(&stream.text, timeline, recording, options, &markers.schemas);
	put_libraries(&stream, &timeline->profile->summary);
	if (!put_threads((struct track_writer){ timeline, NULL, &of_thread, &stream }, &markers,
			 err))
		return false;
	buffer_append_text(&stream.text, "}\n");
	return json_stream_finish(&stream, err);
}
