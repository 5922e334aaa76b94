#include "jobs/conversion.h"

#include "base/scoped.h"
#include "convert/diagnosis.h"
#include "profile/pipeline.h"
#include "profile/summary_sink.h"

enum {
	RECORDS_BETWEEN_PROGRESS = 1024,
};

static void pause_pipeline(void *pipeline)
{
	pipeline_pause(pipeline);
}

/* In a directory, only the reader knows which file a record is in, and only until it moves on. */
static bool check_in_place(const struct opened_input *opened, const struct raw_record *raw,
			   struct error *err)
{
	struct record record;
	if (record_decode(raw, opened->recording->big_endian, &record, err))
		return true;
	reader_blame(opened->reader, err);
	return false;
}

static bool feed(const struct opened_input *opened, struct pipeline *pipeline, struct error *err)
{
	bool is_directory = opened->recording->layout == LAYOUT_DIRECTORY;
	struct raw_record raw;
	enum reader_step step;
	for (uint64_t count = 0; (step = reader_next(opened->reader, &raw, err)) == READER_RECORD;
	     count++) {
		if ((is_directory && !check_in_place(opened, &raw, err)) ||
		    !pipeline_add(pipeline, &raw, reader_block(opened->reader), err))
			return false;
		if (count % RECORDS_BETWEEN_PROGRESS == 0) {
			uint64_t done, total;
			reader_position(opened->reader, &done, &total);
			notify_progress(opened->input->notifier, "reading", done, total);
		}
	}
	return step == READER_END;
}

bool conversion_run(const struct opened_input *opened, struct summary_detail detail,
		    const struct sink *sink, struct profile *profile, struct error *err)
{
	SCOPED(summary_sink) struct summary_sink summing = { opened->recording, profile, detail };
	struct sink sinks[] = { summary_sink_of(&summing), sink ? *sink : (struct sink){ 0 } };
	struct pipeline_options options = { .recording = opened->recording,
					    .modules = opened->modules,
					    .filter = &opened->input->filter,
					    .sinks = sinks,
					    .sink_count = sink ? 2 : 1,
					    .jobs = input_jobs(opened->input),
					    .census = &profile->census };
	struct pipeline *pipeline = pipeline_new(&options, err);
	if (!pipeline)
		return false;
	reader_before_change(opened->reader, pause_pipeline, pipeline);
	bool ok = (opened->input->skips_samples || feed(opened, pipeline, err)) &&
		  pipeline_finish(pipeline, err);
	reader_before_change(opened->reader, NULL, NULL);
	if (!ok && pipeline_find_first_damage(pipeline, err))
		reader_blame(opened->reader, err);
	if (!ok)
		error_in_file(err, opened->name);
	pipeline_free(pipeline);
	return ok;
}

static void name_the_file(void *context, const struct notice *notice)
{
	const struct opened_input *opened = context;
	struct notice named = *notice;
	if (opened->input->is_one_of_several)
		named.file = opened->name;
	notify_of(opened->input->notifier, &named);
}

bool conversion_diagnose(const struct opened_input *opened, const struct profile *profile,
			 uint32_t event, struct error *err)
{
	SCOPED(quality) struct quality quality = { 0 };
	struct notifier notifier = { name_the_file, NULL, (void *)opened };
	if (event == NO_EVENT)
		return diagnose(opened->recording, &profile->census, NULL, DIAGNOSE_WHAT_MATTERS,
				&notifier, err);
	return quality_assess(profile, event, &quality, err) &&
	       diagnose(opened->recording, &profile->census, &quality, DIAGNOSE_WHAT_MATTERS,
			&notifier, err);
}

bool flaw_limit_allows(struct flaw_limit *limit, const struct notice *notice, unsigned most)
{
	static const char *const kinds[COUNT_OF(limit->told)] = { "unnamed", "cut", "no_stacks",
								  "unmapped", "stackless" };
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		if (notice_is(notice, kinds[i]) && limit->told[i]++ >= most) {
			limit->untold++;
			return false;
		}
	}
	return true;
}
