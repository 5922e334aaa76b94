#include "jobs/summarize.h"

#include "base/scoped.h"
#include "jobs/conversion.h"
#include "jobs/groups.h"
#include "profile/code_files.h"
#include "profile/summary_builder.h"
#include "profile/summary_shape.h"

#include <inttypes.h>

enum {
	MOST_LISTED_EVENTS = 8,
};

/* The event that `model` has first, if there is one; else the summary's own first. */
static uint32_t converted_event(const struct summary *summary, const struct summary *model)
{
	return model && model->events.count
		       ? summary_find_event(summary, model->events.items[0].name)
		       : 0;
}

static struct image_cache *lasting_images(const struct input_options *input)
{
	return input->code_files ? input->code_files->images : NULL;
}

struct lone_reading {
	struct summary_detail detail;
	const struct summary *compared; /* the summary that this one will stand beside, or NULL */
	struct run *run;
};

static bool take_lone(void *context, struct group *group, struct error *err)
{
	const struct lone_reading *lone = context;
	struct profile *profile = &group->profile;
	if (!input_has_chosen_event(&group->opened, &profile->census, err) ||
	    (lone->compared && !summary_align_events(&profile->summary, lone->compared, err)))
		return false;
	uint32_t event = converted_event(&profile->summary, lone->compared);
	event = !lone->detail.one_event ? ALL_EVENTS : event == NO_INDEX ? 0 : event;
	/* The diagnosis goes first: the files that are opened for their code must not change it. */
	if (!conversion_diagnose(&group->opened, profile, event, err) ||
	    !code_files_add(group->input.code_files, profile, err))
		return false;
	struct run *run = lone->run;
	run->summary = profile->summary;
	profile->summary = (struct summary){ 0 };
	run->samples = profile->census.samples;
	run->lost = loss_total(&profile->census.loss);
	run->throttles = profile->census.loss.throttles;
	run->first_time = profile->census.first_time;
	run->last_time = profile->census.last_time;
	run->is_salvaged = reader_has_salvaged(group->opened.reader);
	run->has_command_line = group->opened.recording->command_line.count;
	return true;
}

/* Of a plan with one group. `images` may be NULL. */
static bool read_lone(const struct reading_plan *plan, struct lone_reading lone,
		      struct image_cache *images, struct error *err)
{
	struct group_reader reader = { lone.detail, images, .take = take_lone, .context = &lone };
	return groups_read(plan, &reader, err);
}

static bool summarize_one(const struct reading_plan *plan, struct summary_detail detail,
			  const struct summary *compared, struct summary *summary,
			  struct error *err)
{
	struct run run = { 0 };
	bool ok = read_lone(plan, (struct lone_reading){ detail, compared, &run },
			    lasting_images(plan->input), err);
	*summary = run.summary;
	return ok;
}

static struct input_options one_of_several(const struct input_options *input,
					   const char *const *path)
{
	struct input_options one = *input;
	one.paths = path;
	one.path_count = 1;
	one.is_one_of_several = true;
	return one;
}

struct fleet {
	const struct input_options *input;
	struct summary_detail detail;
	struct summary_builder merged;
	size_t lacking_event;
	struct error lacking_event_error;
};

static void note_other_event(const struct opened_input *opened, const struct summary_event *own,
			     const struct summary_event *first, const struct notifier *notifier)
{
	if (own->holds_waits != first->holds_waits && own->counts_nanoseconds &&
	    first->counts_nanoseconds)
		notify(notifier, NOTICE_WARNING,
		       "%s is left out: its event is %s, not %s\n"
		       "--event with a clock that both have converts only their running time",
		       opened->name, own->name, first->name);
	else
		notify(notifier, NOTICE_WARNING,
		       "%s is left out: it has samples of %s, but none of %s\n"
		       "record all with the same event, or convert them apart",
		       opened->name, own->name, first->name);
}

static bool merge_group(void *context, struct group *group, struct error *err)
{
	struct fleet *fleet = context;
	struct summary *merged = fleet->merged.summary, *summary = &group->profile.summary;
	if (!input_has_chosen_event(&group->opened, &group->profile.census,
				    &fleet->lacking_event_error)) {
		fleet->lacking_event++;
		merged->recordings_left_out += group->file_count;
		if (input_asks_for_wall(fleet->input)) {
			notify(fleet->input->notifier, NOTICE_WARNING, "%s is left out: %s",
			       group->opened.name, fleet->lacking_event_error.message);
			return true;
		}
	}
	if (!summary_align_events(summary, merged, err))
		return false;
	uint32_t event = converted_event(summary, merged);
	bool is_left_out = fleet->detail.one_event && summary->events.count && event == NO_INDEX;
	if (!conversion_diagnose(&group->opened, &group->profile,
				 is_left_out		   ? NO_EVENT
				 : fleet->detail.one_event ? event
							   : ALL_EVENTS,
				 err))
		return false;
	if (is_left_out) {
		merged->recordings_left_out += group->file_count;
		note_other_event(&group->opened, summary->events.items, merged->events.items,
				 fleet->input->notifier);
	}
	return code_files_add(fleet->input->code_files, &group->profile, err) &&
	       summary_merge(&fleet->merged, summary, NULL, err);
}

static bool summarize_many(const struct reading_plan *plan, struct summary_detail detail,
			   struct summary *summary, struct error *err)
{
	struct fleet fleet = { plan->input, detail, { summary } };
	struct group_reader reader = { detail, lasting_images(plan->input), .take = merge_group,
				       .context = &fleet };
	bool ok = groups_read(plan, &reader, err) && summary_builder_finish(&fleet.merged, err);
	if (ok && fleet.lacking_event == plan->group_count) {
		*err = fleet.lacking_event_error;
		ok = false;
	}
	summary->has_shared_axis = day_range_is_set(&plan->input->filter.days);
	summary_builder_free(&fleet.merged);
	return ok;
}

bool summarize_note_choice(const struct notifier *notifier, const struct summary_event *events,
			   size_t count, struct error *err)
{
	if (count < 2)
		return true;
	SCOPED(buffer) struct buffer others = { 0 };
	for (size_t i = 1; i < MIN(count, MOST_LISTED_EVENTS + 1); i++)
		buffer_printf(&others, "%s%s (%" PRIu64 " samples)", i > 1 ? ", " : "",
			      events[i].name, events[i].samples);
	const char *list = buffer_text(&others);
	if (others.failed)
		return FAIL_MEMORY(err);
	notify(notifier, NOTICE_NOTE,
	       "converting the event %s, and leaving out %s%s\n"
	       "--event NAME chooses another",
	       events[0].name, list, count > MOST_LISTED_EVENTS + 1 ? " and more" : "");
	return true;
}

static bool keep_first_event(const struct input_options *input, struct summary *summary,
			     struct error *err)
{
	if (!summarize_note_choice(input->notifier, summary->events.items, summary->events.count,
				   err))
		return false;
	if (summary->events.count > 1)
		summary_keep_event(summary, 0);
	return true;
}

bool summarize(const struct input_options *input, struct summary_detail detail,
	       struct summary *summary, struct error *err)
{
	SCOPED(reading_plan) struct reading_plan plan = { 0 };
	if (!reading_plan_make(&plan, input, err) ||
	    !(plan.group_count == 1 ? summarize_one(&plan, detail, NULL, summary, err)
				    : summarize_many(&plan, detail, summary, err)))
		return false;
	summary->recordings_left_out += input->path_count - plan.count;
	if (detail.time)
		reading_plan_tell_of_axis(&plan, input->notifier);
	return !detail.one_event || keep_first_event(input, summary, err);
}

bool summarize_base(const struct input_options *input, const char *base,
		    struct summary_detail detail, const struct summary *compared,
		    struct summary *summary, struct error *err)
{
	struct input_options base_input = one_of_several(input, &base);
	SCOPED(reading_plan) struct reading_plan plan = { 0 };
	if (!reading_plan_make(&plan, &base_input, err) ||
	    !summarize_one(&plan, detail, compared, summary, err))
		return false;
	if (!detail.one_event || !summary->events.count)
		return true;

	uint32_t same = compared->events.count ? converted_event(summary, compared) : NO_INDEX;
	if (same == NO_INDEX && compared->events.count)
		notify(input->notifier, NOTICE_WARNING,
		       "%s has no samples of %s, so that is compared with its %s\n"
		       "the two columns may not be in the same unit",
		       base, compared->events.items[0].name, summary->events.items[0].name);
	if (same == NO_INDEX)
		return keep_first_event(&base_input, summary, err);
	summary_keep_event(summary, same);
	return true;
}

bool summarize_run(const struct input_options *input, const char *path, struct image_cache *images,
		   const struct run *model, struct run *run, struct error *err)
{
	struct input_options run_input = one_of_several(input, &path);
	const struct summary *compared = model ? &model->summary : NULL;
	struct lone_reading lone = { { .one_event = true }, compared, run };
	SCOPED(reading_plan) struct reading_plan plan = { 0 };
	if (!reading_plan_make(&plan, &run_input, err) || !read_lone(&plan, lone, images, err))
		return false;
	if (!model)
		return keep_first_event(input, &run->summary, err);
	uint32_t same = converted_event(&run->summary, compared);
	if (run->summary.events.count)
		summary_keep_event(&run->summary, same == NO_INDEX ? 0 : same);
	return true;
}

bool summarize_shape(const struct input_options *input, struct summary *const *summaries,
		     size_t count, struct error *err)
{
	return summaries_shape(summaries, count, &input->shape, NULL, input->notifier, err);
}
