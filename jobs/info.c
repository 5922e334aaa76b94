#include "jobs/info.h"

#include "base/scoped.h"
#include "convert/info_facts.h"
#include "jobs/groups.h"
#include "jobs/summarize.h"

enum {
	MOST_FUNCTIONS = 10,
};

struct description {
	const struct reading_plan *plan;
	struct notice_log *log;
	enum info_form form;
	struct output *out;
};

static struct info_run run_of(const struct group *group)
{
	return (struct info_run){ group->files[0].facts.run.present ? group->files[0].facts.run
								    : group->opened.recording->run,
				  group->files[group->file_count - 1].facts.run.number,
				  group->file_count };
}

/* The time of day may have been set during a run, so each end goes by its own file. */
static void find_clocks(const struct group *group, struct info_facts *facts)
{
	facts->first_clock = facts->last_clock = recording_clock(group->opened.recording);
	bool is_first = true;
	for (size_t i = 0; i < group->file_count; i++) {
		const struct surveyed_file *file = &group->files[i].facts;
		if (!file->first)
			continue;
		facts->first_clock = is_first ? file->clock : facts->first_clock;
		facts->last_clock = file->clock;
		is_first = false;
	}
}

static bool describe(void *context, struct group *group, struct error *err)
{
	const struct description *job = context;
	const struct input_options *input = job->plan->input;
	struct profile *profile = &group->profile;
	SCOPED(quality) struct quality quality = { 0 };
	struct hotspots hotspots = { 0 };
	if (!input_has_chosen_event(&group->opened, &profile->census, err))
		return false;
	if (!profile->summary.events.count && day_range_is_set(&input->filter.days))
		reading_plan_tell_of_no_samples(job->plan, input->notifier);
	if (!notice_log_finish(job->log, err) ||
	    !quality_assess(profile, ALL_EVENTS, &quality, err) ||
	    !summarize_shape(input, (struct summary *[]){ &profile->summary }, 1, err))
		return false;

	struct info_facts facts = { .name = group->opened.name,
				    .recording = group->opened.recording,
				    .run = run_of(group),
				    .is_in_pack = reader_pack(group->opened.reader),
				    .is_filtered = filter_is_set(&input->filter) ||
						   input->shape.patterns.count,
				    .labels = input->labels,
				    .label_count = input->label_count,
				    .log = job->log,
				    .profile = profile,
				    .quality = &quality,
				    .hotspots = &hotspots };
	find_clocks(group, &facts);
	struct buffer *out = &job->out->buffer;
	bool ok = hotspots_find(&profile->summary, MOST_FUNCTIONS, &hotspots, err) &&
		  (job->form == INFO_JSON
			   ? info_append_json(&facts, out, err)
			   : info_append_text(&facts, job->form == INFO_TEXT_IN_FULL, out, err));
	hotspots_free(&hotspots);
	return ok;
}

bool info_write(const struct input_options *input, enum info_form form, struct output *out,
		struct error *err)
{
	struct notice_log log;
	notice_log_init(&log, input->notifier);
	struct input_options logged = *input;
	logged.notifier = &log.notifier;
	logged.needs_census = true;
	SCOPED(reading_plan) struct reading_plan plan = { 0 };
	struct description job = { &plan, &log, form, out };
	struct group_reader reader = { .detail = { .tids = true, .in_order = true },
				       .take = describe,
				       .context = &job };
	bool ok = reading_plan_make(&plan, &logged, err) &&
		  reading_plan_has_one_group(&plan, "info", err) &&
		  groups_read(&plan, &reader, err);
	notice_log_free(&log);
	return ok;
}
