#include "jobs/summarize.h"

#include "base/scoped.h"
#include "base/wide.h"
#include "base/work_queue.h"
#include "jobs/conversion.h"
#include "profile/code_files.h"
#include "profile/summary_builder.h"
#include "profile/summary_shape.h"

#include <inttypes.h>

enum {
	MOST_LISTED_EVENTS = 8,
	PROGRESS_STEPS = 1000,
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

/* After the diagnosis, which the files that this opens must not change. */
static bool keep_code(const struct input_options *input, const struct profile *profile,
		      struct error *err)
{
	return !input->code_files || code_files_add(input->code_files, profile, err);
}

/* `compared` is the summary that this one will stand beside. It and `images` may be NULL. */
static bool read_one(const struct input_options *input, struct summary_detail detail,
		     struct image_cache *images, const struct summary *compared, struct run *run,
		     struct error *err)
{
	SCOPED(opened_input) struct opened_input opened = { 0 };
	SCOPED(profile) struct profile profile = { 0 };
	if (!input_open(&opened, input, input_reader_options(input, 0), images, err) ||
	    !conversion_run(&opened, detail, NULL, &profile, err) ||
	    !input_has_chosen_event(&opened, &profile.census, err) ||
	    (compared && !summary_align_events(&profile.summary, compared, err)))
		return false;
	uint32_t event = converted_event(&profile.summary, compared);
	event = !detail.one_event ? ALL_EVENTS : event == NO_INDEX ? 0 : event;
	if (!conversion_diagnose(&opened, &profile, event, err) || !keep_code(input, &profile, err))
		return false;
	run->summary = profile.summary;
	profile.summary = (struct summary){ 0 };
	run->samples = profile.census.samples;
	run->lost = loss_total(&profile.census.loss);
	run->throttles = profile.census.loss.throttles;
	run->first_time = profile.census.first_time;
	run->last_time = profile.census.last_time;
	run->is_salvaged = reader_has_salvaged(opened.reader);
	run->has_command_line = opened.recording->command_line.count;
	return true;
}

static bool summarize_one(const struct input_options *input, struct summary_detail detail,
			  const struct summary *compared, struct summary *summary,
			  struct error *err)
{
	struct run run = { 0 };
	bool ok = read_one(input, detail, lasting_images(input), compared, &run, err);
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

/*
 * Whichever thread finishes first, recordings are merged and diagnosed in the order given. Notices
 * from reading, such as what --salvage dropped, come at once and name their file.
 */
struct fleet {
	const struct input_options *input;
	struct summary_detail detail;
	struct image_cache *images;
	struct summary_builder merged;
	_Atomic size_t merged_count;
	size_t lacking_event;
	struct error lacking_event_error;
};

struct member {
	struct task task;
	struct fleet *fleet;
	size_t index;
	struct notifier notifier;
	struct input_options input; /* with that notifier, and its share of the jobs */
	struct opened_input opened;
	struct profile profile;
};

static void pass_on_notice(void *context, const struct notice *notice)
{
	const struct member *member = context;
	notify_of(member->fleet->input->notifier, notice);
}

/* The recording that is merged next stands for how far all have come. */
static void pass_on_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
	const struct member *member = context;
	const struct input_options *input = member->fleet->input;
	if (member->fleet->merged_count == member->index)
		notify_progress(input->notifier, stage,
				member->index * PROGRESS_STEPS +
					(total ? scale_u64(done, PROGRESS_STEPS, total) : 0),
				input->path_count * PROGRESS_STEPS);
}

static bool convert_member(struct task *task, unsigned worker, struct error *err)
{
	(void)worker;
	struct member *member = (struct member *)task;
	return input_open(&member->opened, &member->input,
			  input_reader_options(&member->input, member->index),
			  member->fleet->images, err) &&
	       conversion_run(&member->opened, member->fleet->detail, NULL, &member->profile, err);
}

static void start_member(struct fleet *fleet, size_t index, struct member *member)
{
	*member = (struct member){ .task.run = convert_member,
				   .fleet = fleet,
				   .index = index,
				   .notifier = { pass_on_notice, pass_on_progress, member },
				   .input = *fleet->input };
	member->input.notifier = &member->notifier;
	member->input.jobs = (unsigned)MAX(input_jobs(fleet->input) / fleet->input->path_count, 1);
}

static void end_member(struct member *member)
{
	drop_profile(&member->profile);
	drop_opened_input(&member->opened);
	*member = (struct member){ 0 };
}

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

static bool merge_member(struct fleet *fleet, struct member *member, struct error *err)
{
	const struct summary *merged = fleet->merged.summary;
	struct summary *summary = &member->profile.summary;
	if (!member->task.ok) {
		*err = member->task.error;
		return false;
	}
	if (!input_has_chosen_event(&member->opened, &member->profile.census,
				    &fleet->lacking_event_error)) {
		fleet->lacking_event++;
		fleet->merged.summary->recordings_left_out++;
		if (input_asks_for_wall(fleet->input)) {
			notify(fleet->input->notifier, NOTICE_WARNING, "%s is left out: %s",
			       member->opened.name, fleet->lacking_event_error.message);
			return true;
		}
	}
	if (!summary_align_events(summary, merged, err))
		return false;
	uint32_t event = converted_event(summary, merged);
	bool is_left_out = fleet->detail.one_event && summary->events.count && event == NO_INDEX;
	if (!conversion_diagnose(&member->opened, &member->profile,
				 is_left_out		   ? NO_EVENT
				 : fleet->detail.one_event ? event
							   : ALL_EVENTS,
				 err))
		return false;
	fleet->merged.summary->recordings_left_out += is_left_out;
	if (is_left_out)
		note_other_event(&member->opened, summary->events.items, merged->events.items,
				 fleet->input->notifier);
	return keep_code(fleet->input, &member->profile, err) &&
	       summary_merge(&fleet->merged, summary, err);
}

static bool merge_members(struct fleet *fleet, struct error *err)
{
	unsigned jobs = input_jobs(fleet->input);
	/* One more than the threads, so that none is idle while the owner merges. */
	size_t count = fleet->input->path_count, window = jobs + (jobs > 1);
	struct member *members = calloc(window, sizeof *members);
	struct work_queue *queue = members ? work_queue_new(jobs, err) : NULL;
	bool ok = queue || FAIL_MEMORY(err);
	for (size_t started = 0; ok && fleet->merged_count < count; fleet->merged_count++) {
		for (; started < MIN(count, fleet->merged_count + window); started++) {
			start_member(fleet, started, &members[started % window]);
			work_queue_add(queue, &members[started % window].task);
		}
		struct member *member = (struct member *)work_queue_take(queue);
		ok = merge_member(fleet, member, err);
		end_member(member);
	}
	work_queue_free(queue);
	for (size_t i = 0; members && i < window; i++)
		end_member(&members[i]);
	free(members);
	return ok;
}

static bool summarize_many(const struct input_options *input, struct summary_detail detail,
			   struct summary *summary, struct error *err)
{
	struct image_cache *own = input->code_files ? NULL : image_cache_new(&input->symbols, err);
	struct fleet fleet = { input, detail, own ? own : lasting_images(input), { summary } };
	bool ok = fleet.images && merge_members(&fleet, err) &&
		  summary_builder_finish(&fleet.merged, err);
	if (ok && fleet.lacking_event == input->path_count) {
		*err = fleet.lacking_event_error;
		ok = false;
	}
	summary_builder_free(&fleet.merged);
	image_cache_free(own);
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
	if (!(input->path_count == 1 ? summarize_one(input, detail, NULL, summary, err)
				     : summarize_many(input, detail, summary, err)))
		return false;
	return !detail.one_event || keep_first_event(input, summary, err);
}

bool summarize_base(const struct input_options *input, const char *base,
		    struct summary_detail detail, const struct summary *compared,
		    struct summary *summary, struct error *err)
{
	struct input_options base_input = one_of_several(input, &base);
	if (!summarize_one(&base_input, detail, compared, summary, err))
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
	if (!read_one(&run_input, (struct summary_detail){ .one_event = true }, images, compared,
		      run, err))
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
