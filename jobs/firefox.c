#include "jobs/firefox.h"

#include "base/scoped.h"
#include "base/text.h"
#include "convert/firefox.h"
#include "jobs/conversion.h"
#include "jobs/groups.h"
#include "jobs/summarize.h"
#include "profile/timeline_shape.h"

/* Tracepoints are not left out, since they become markers. */
static bool note_left_out(const struct notifier *notifier, const struct timeline *timeline,
			  struct error *err)
{
	const struct profile *profile = timeline->profile;
	size_t count = profile->summary.events.count, listed = 0;
	struct summary_event *events = calloc(count + 1, sizeof *events);
	if (!events)
		return FAIL_MEMORY(err);
	for (size_t slot = 0; slot < profile->tallies.count; slot++) {
		uint32_t event = profile->tallies.items[slot].in_summary;
		if (event != NO_INDEX && (!event || !timeline->is_traced[slot]))
			events[event] = profile->summary.events.items[event];
	}
	for (size_t i = 0; i < count; i++)
		if (events[i].name)
			events[listed++] = events[i];
	bool ok = summarize_note_choice(notifier, events, listed, err);
	free(events);
	return ok;
}

static void note_what_is_missing(const struct notifier *notifier, const struct timeline *timeline)
{
	if (timeline->untimed_samples)
		notify(notifier, NOTICE_WARNING,
		       "samples without a time are put at the end of their tracks: %zu\n"
		       "the totals are right, but not those of a range of time",
		       timeline->untimed_samples);
	if (!timeline->tracks.count)
		notify(notifier, NOTICE_WARNING,
		       "the timeline has no threads, and the viewer will not open it");
}

struct timeline_job {
	const struct reading_plan *plan;
	struct firefox_options options;
	struct output *out;
	struct timeline_sink keeping;
	struct timeline timeline;
};

static void drop_timeline_job(struct timeline_job *job)
{
	drop_timeline(&job->timeline);
	drop_timeline_sink(&job->keeping);
}

static struct sink begin_file(void *context, const struct planned_file *file,
			      const struct recording *recording)
{
	(void)recording;
	struct timeline_job *job = context;
	if (!file->starts_group || !file->ends_group)
		thread_lives_begin_file(&job->keeping.lives, file->facts.run.start);
	return timeline_sink_of(&job->keeping);
}

static bool take_file(void *context, const struct profile *profile,
		      const struct renumbering *numbers, struct error *err)
{
	struct timeline_job *job = context;
	return timeline_sink_join(&job->keeping, profile, numbers, &job->timeline.samples, err);
}

static bool write_timeline(void *context, struct group *group, struct error *err)
{
	struct timeline_job *job = context;
	const struct input_options *input = &group->input;
	struct profile *profile = &group->profile;
	struct timeline *timeline = &job->timeline;
	if (!input_has_chosen_event(&group->opened, &profile->census, err) ||
	    !conversion_diagnose(&group->opened, profile, 0, err) ||
	    !timeline_shape(&timeline->samples, profile, &input->shape, input->notifier, err) ||
	    !timeline_build(timeline, &job->keeping, profile, &input->filter, err) ||
	    !note_left_out(input->notifier, timeline, err))
		return false;
	note_what_is_missing(input->notifier, timeline);
	reading_plan_tell_of_axis(job->plan, input->notifier);
	job->options.title = text_base_name(group->opened.name);
	return firefox_write(timeline, group->opened.recording, &job->options, job->out, err);
}

static bool convert_logged(struct input_options input, const struct firefox_options *options,
			   struct output *out, struct error *err)
{
	input.notifier = input.symbols.notifier = &options->log->notifier;
	input.symbols.lines = input.symbols.inlines;
	input.filter.keeps_tracepoints = true;
	SCOPED(reading_plan) struct reading_plan plan = { 0 };
	SCOPED(timeline_job) struct timeline_job job = { &plan, *options, out };
	struct group_reader reader = { .detail = { .tids = shape_is_set(&input.shape),
						   .in_order = true,
						   .renumberings = true,
						   .first = wait_request_of(input.filter.event) },
				       .begin_file = begin_file,
				       .take_file = take_file,
				       .take = write_timeline,
				       .context = &job };
	return reading_plan_make(&plan, &input, err) &&
	       reading_plan_has_one_group(&plan, "to-firefox", err) &&
	       groups_read(&plan, &reader, err);
}

bool convert_to_firefox(const struct input_options *input, bool is_gzipped, struct output *out,
			struct error *err)
{
	/* Whoever opens the profile may not have seen the warnings. */
	struct notice_log log;
	notice_log_init(&log, input->notifier);
	struct firefox_options options = { NULL, is_gzipped, input->labels, input->label_count,
					   &log };
	bool ok = convert_logged(*input, &options, out, err);
	notice_log_free(&log);
	return ok;
}
