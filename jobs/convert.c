#include "jobs/convert.h"

#include "base/scoped.h"
#include "convert/diagnosis.h"
#include "convert/records_json.h"
#include "convert/samples_json.h"
#include "jobs/conversion.h"
#include "jobs/groups.h"
#include "jobs/summarize.h"
#include "profile/summary_shape.h"

#include <inttypes.h>

enum {
	RECORDS_BETWEEN_PROGRESS = 1024,
	MOST_USUAL_FOLDED_BYTES = 100 * 1000 * 1000,
};

static void note_large_output(const struct input_options *input, const struct output *out)
{
	const struct shape_options *shape = &input->shape;
	uint64_t size = out->written + out->buffer.size;
	if (size <= MOST_USUAL_FOLDED_BYTES || (shape->shortens_names && shape->least_share))
		return;
	notify(input->notifier, NOTICE_NOTE,
	       "the output has %" PRIu64 " MB, which flamegraph.pl is slow to read\n"
	       "--short-names --min-share 0.01 leaves out what is too small to see in its graph",
	       size / 1000000);
}

bool convert_to_folded(const struct input_options *input, struct folded_options options,
		       const char *base, struct output *out, struct error *err)
{
	struct input_options main_input = *input;
	main_input.symbols.lines = options.style.lines;
	main_input.is_one_of_several = base;
	main_input.shape.has_tree_by_thread = true;
	main_input.shape.weighs_samples = options.count_samples;
	options.jobs = input_jobs(input);
	options.labels = input->labels;
	options.label_count = input->label_count;
	struct summary_detail detail = { .pids = options.pids,
					 .tids = options.tids,
					 .addresses = options.style.addresses,
					 .one_event = true };

	struct summary after = { 0 }, before = { 0 };
	bool ok = summarize(&main_input, detail, &after, err);
	if (ok && options.count_samples && after.events.count && after.events.items[0].holds_waits)
		notify(input->notifier, NOTICE_WARNING,
		       "--weight samples counts a wait as one, however long it is");
	ok = ok && (!base || summarize_base(&main_input, base, detail, &after, &before, err)) &&
	     summarize_shape(&main_input, (struct summary *[]){ &after, &before }, 2, err) &&
	     folded_write(&after, base ? &before : NULL, &options, out, err);
	if (ok)
		note_large_output(input, out);
	summary_free(&after);
	summary_free(&before);
	return ok;
}

struct streaming {
	const struct reading_plan *plan;
	struct samples_json *json;
	size_t lacking_event;
};

/* A few samples of a run's file may be earlier than the last ones of the file before. */
static uint64_t earliest_after(const struct planned_file *file)
{
	for (; !file->ends_group; file++)
		if (file[1].facts.first)
			return file[1].facts.first;
	return UINT64_MAX;
}

static struct sink begin_samples(void *context, const struct planned_file *file,
				 const struct recording *recording)
{
	const struct streaming *streaming = context;
	return samples_json_begin(streaming->json, recording, earliest_after(file));
}

static bool end_samples(void *context, struct error *err)
{
	const struct streaming *streaming = context;
	return samples_json_end(streaming->json, err);
}

static bool judge_samples(void *context, struct group *group, struct error *err)
{
	struct streaming *streaming = context;
	return (input_has_chosen_event(&group->opened, &group->profile.census, err) ||
		(!input_asks_for_wall(&group->input) &&
		 ++streaming->lacking_event < streaming->plan->group_count)) &&
	       conversion_diagnose(&group->opened, &group->profile, ALL_EVENTS, err);
}

static bool stream_samples(struct input_options input, struct samples_json *json, struct error *err)
{
	input.symbols.lines = input.symbols.inlines;
	SCOPED(reading_plan) struct reading_plan plan = { 0 };
	struct streaming streaming = { &plan, json };
	struct group_reader reader = { .begin_file = begin_samples,
				       .end_file = end_samples,
				       .take = judge_samples,
				       .context = &streaming };
	return reading_plan_make(&plan, &input, err) && groups_read(&plan, &reader, err);
}

/* A frame's share is known only at the end, so this reads all once before the samples are written.
 */
static bool find_common_frames(struct input_options input, struct common_frames *common,
			       struct error *err)
{
	for (size_t i = 0; i < input.path_count; i++) {
		if (input_can_be_read_twice(input.paths[i]))
			continue;
		error_set(err, STATUS_USAGE, NO_OFFSET,
			  "with --min-share, to-json reads twice, and %s can be read only once",
			  input_name(&input, i));
		error_hint(err, "save the recording in a file first");
		return false;
	}
	input.notifier = input.symbols.notifier = NULL;
	struct summary summary = { 0 };
	bool ok = summarize(&input, (struct summary_detail){ 0 }, &summary, err) &&
		  summaries_find_common((struct summary *[]){ &summary }, 1, &input.shape, common,
					err);
	summary_free(&summary);
	return ok;
}

bool convert_to_json(const struct input_options *input, bool lines, struct output *out,
		     struct error *err)
{
	struct common_frames common = { 0 };
	struct samples_json_options options = {
		lines,		 input->labels, input->label_count,
		input->notifier, &input->shape, input->shape.least_share ? &common : NULL
	};
	struct samples_json *json = !options.common || find_common_frames(*input, &common, err)
					    ? samples_json_new(&options, out, err)
					    : NULL;
	bool ok = json && stream_samples(*input, json, err);
	if (ok)
		samples_json_finish(json);
	samples_json_free(json);
	common_frames_free(&common);
	return ok;
}

static bool stream_records(struct reader *reader, struct records_json *json,
			   const struct notifier *notifier, struct output *out, struct error *err)
{
	struct loss loss = { 0 };
	uint64_t samples = 0;
	struct raw_record raw;
	struct record record;
	enum reader_step step;
	for (uint64_t count = 0; (step = reader_next(reader, &raw, err)) == READER_RECORD;
	     count++) {
		if (!record_decode(&raw, reader_recording(reader)->big_endian, &record, err)) {
			reader_blame(reader, err);
			return false;
		}
		if (!records_json_record(json, &record, &out->buffer, err) ||
		    !output_drain(out, err))
			return false;
		loss_add(&loss, &record);
		samples += raw.type == RECORD_SAMPLE;
		if (count % RECORDS_BETWEEN_PROGRESS == 0) {
			uint64_t done, total;
			reader_position(reader, &done, &total);
			notify_progress(notifier, "reading", done, total);
		}
	}
	if (step == READER_END)
		diagnose_loss(&loss, samples, (struct loss_details){ 0 }, notifier);
	return step == READER_END;
}

bool convert_to_records(const struct input_options *input, struct output *out, struct error *err)
{
	bool ok = true;
	for (size_t i = 0; ok && i < input->path_count; i++) {
		struct reader_options options = input_reader_options(input, i);
		struct reader *reader = reader_open(&options, err);
		struct records_json *json =
			reader ? records_json_new(reader_recording(reader), err) : NULL;
		ok = json && records_json_header(json, &out->buffer, err) &&
		     stream_records(reader, json, input->notifier, out, err);
		if (!ok)
			error_in_file(err, input_name(input, i));
		records_json_free(json);
		reader_free(reader);
	}
	return ok;
}
