#include "jobs/groups.h"

#include "base/wide.h"
#include "base/work_queue.h"
#include "jobs/conversion.h"
#include "profile/code_files.h"
#include "profile/profile_join.h"

enum {
	PROGRESS_STEPS = 1000,
	MOST_TOLD_OF_A_FLAW = 3, /* recordings */
};

/*
 * Whichever thread finishes first, files are joined and groups taken in the plan's order. Notices
 * from reading, such as what --salvage dropped, come at once and name their file.
 */
struct reading {
	const struct reading_plan *plan;
	const struct group_reader *reader;
	struct image_cache *images;
	_Atomic size_t done; /* files */

	struct group group;
	struct profile_join join;
	struct buffer name;

	struct notifier notifier; /* of the groups */
	struct flaw_limit flaws;
	bool has_samples;
};

struct member {
	struct task task;
	struct reading *reading;
	const struct planned_file *file;
	struct notifier notifier;
	struct input_options input; /* with that notifier, and its share of the jobs */
	struct opened_input opened;
	struct profile profile;
};

/* One file. */

static void pass_on_notice(void *context, const struct notice *notice)
{
	const struct member *member = context;
	notify_of(member->reading->plan->input->notifier, notice);
}

/* The file that is joined next stands for how far all have come. */
static void pass_on_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
	const struct member *member = context;
	const struct reading_plan *plan = member->reading->plan;
	size_t index = (size_t)(member->file - plan->items);
	if (plan->count == 1)
		notify_progress(plan->input->notifier, stage, done, total);
	else if (member->reading->done == index)
		notify_progress(plan->input->notifier, stage,
				index * PROGRESS_STEPS +
					(total ? scale_u64(done, PROGRESS_STEPS, total) : 0),
				plan->count * PROGRESS_STEPS);
}

static bool convert_member(struct task *task, unsigned worker, struct error *err)
{
	(void)worker;
	struct member *member = (struct member *)task;
	const struct group_reader *reader = member->reading->reader;
	struct summary_detail detail = reader->detail;
	detail.axis = member->file->axis;
	if (!input_open(&member->opened, &member->input, input_reader_options(&member->input, 0),
			member->reading->images, err))
		return false;
	if (!reader->begin_file)
		return conversion_run(&member->opened, detail, NULL, &member->profile, err);
	struct sink sink =
		reader->begin_file(reader->context, member->file, member->opened.recording);
	struct error later;
	bool ok = conversion_run(&member->opened, detail, &sink, &member->profile, err);
	return (!reader->end_file || reader->end_file(reader->context, ok ? err : &later)) && ok;
}

static void start_member(struct reading *reading, size_t index, struct member *member)
{
	const struct reading_plan *plan = reading->plan;
	*member = (struct member){ .task.run = convert_member,
				   .reading = reading,
				   .file = &plan->items[index],
				   .notifier = { pass_on_notice, pass_on_progress, member },
				   .input = reading_plan_options(plan, &plan->items[index]) };
	member->input.notifier = &member->notifier;
	if (!reading->reader->begin_file)
		member->input.jobs =
			(unsigned)MAX(input_jobs(plan->input) / MAX(plan->count, 1), 1);
}

static void end_member(struct member *member)
{
	drop_profile(&member->profile);
	drop_opened_input(&member->opened);
	*member = (struct member){ 0 };
}

/* One group. */

/* Under a range, or as a piece of a run, a recording is empty in the ordinary course of things. */
static void tell_of_group(void *context, const struct notice *notice)
{
	struct reading *reading = context;
	const struct reading_plan *plan = reading->plan;
	bool has_range = day_range_is_set(&plan->input->filter.days);
	const struct planned_file *file = reading->group.files;
	bool is_last = file + reading->group.file_count == plan->items + plan->count;
	if (notice_is(notice, "no_samples") && (has_range || file->facts.run.present)) {
		if (reading->has_samples || !is_last)
			return;
		if (has_range) {
			reading_plan_tell_of_no_samples(plan, plan->input->notifier);
			return;
		}
	}
	if (flaw_limit_allows(&reading->flaws, notice, MOST_TOLD_OF_A_FLAW))
		notify_of(plan->input->notifier, notice);
}

static void start_group(struct reading *reading, const struct planned_file *file)
{
	const struct reading_plan *plan = reading->plan;
	struct group *group = &reading->group;
	*group = (struct group){ reading_plan_options(plan, file), .files = file, .file_count = 1 };
	while (!file[group->file_count - 1].ends_group)
		group->file_count++;
	group->input.filter.to = file[group->file_count - 1].to;
	group->input.is_one_of_several |= plan->group_count > 1;
	group->input.notifier = &reading->notifier;
	reading->join.profile = &group->profile;
}

static void end_group(struct reading *reading)
{
	profile_join_free(&reading->join);
	drop_profile(&reading->group.profile);
	drop_opened_input(&reading->group.opened);
	reading->join = (struct profile_join){ 0 };
	reading->group = (struct group){ 0 };
}

static bool has_same_events(const struct event_list *a, const struct event_list *b)
{
	for (size_t i = 0; i < MIN(a->all.count, b->all.count); i++)
		if (a->all.items[i]->attr.type != b->all.items[i]->attr.type ||
		    a->all.items[i]->attr.config != b->all.items[i]->attr.config)
			return false;
	return a->all.count == b->all.count;
}

/* The group keeps the first recording that describes itself, as an unfinished one does not. */
static bool keep_description(struct group *group, struct opened_input *opened, struct error *err)
{
	struct opened_input *kept = &group->opened;
	if (kept->reader &&
	    !has_same_events(&kept->recording->events, &opened->recording->events)) {
		error_set(err, STATUS_MALFORMED, NO_OFFSET,
			  "it is of the same run as %s, but has other events", kept->name);
		error_hint(err, "convert them apart");
		error_in_file(err, opened->name);
		return false;
	}
	if (kept->reader && (kept->recording->perf_version || !opened->recording->perf_version))
		return true;
	reader_free(kept->reader);
	*kept = (struct opened_input){ .name = opened->name,
				       .reader = opened->reader,
				       .recording = opened->recording };
	opened->reader = NULL;
	return true;
}

static bool take_file(const struct reading *reading, const struct profile *profile,
		      const struct renumbering *numbers, struct error *err)
{
	const struct group_reader *reader = reading->reader;
	return !reader->take_file || reader->take_file(reader->context, profile, numbers, err);
}

static bool add_to_group(struct reading *reading, struct member *member, struct error *err)
{
	struct group *group = &reading->group;
	if (group->file_count > 1)
		return keep_description(group, &member->opened, err) &&
		       profile_join_add(&reading->join, &member->profile, err) &&
		       code_files_add(reading->plan->input->code_files, &member->profile, err) &&
		       take_file(reading, &member->profile, &reading->join.latest, err);
	group->opened = member->opened;
	group->profile = member->profile;
	member->opened = (struct opened_input){ 0 };
	member->profile = (struct profile){ 0 };
	return take_file(reading, &group->profile, NULL, err);
}

static bool finish_join(struct reading *reading, struct error *err)
{
	struct group *group = &reading->group;
	reading->name.size = 0;
	buffer_printf(&reading->name, "%s and %zu more", input_name(&group->input, 0),
		      group->file_count - 1);
	group->opened.name = buffer_text(&reading->name);
	bool keeps_first =
		waits_asked_for(&group->opened.recording->events, reading->reader->detail.first);
	return (!reading->name.failed || FAIL_MEMORY(err)) &&
	       profile_join_finish(&reading->join, keeps_first, err);
}

static bool take_group(struct reading *reading, struct time_axis axis, struct error *err)
{
	struct group *group = &reading->group;
	struct summary *summary = &group->profile.summary;
	if (group->file_count > 1 && !finish_join(reading, err))
		return false;
	group->opened.input = &group->input;
	if (axis.is_set)
		summary_set_axis(summary, axis);
	for (size_t i = 0; i < summary->events.count; i++)
		reading->has_samples |= summary->events.items[i].samples > 0;
	return reading->reader->take(reading->reader->context, group, err);
}

static bool take_member(struct reading *reading, struct member *member, struct error *err)
{
	const struct planned_file *file = member->file;
	if (!member->task.ok)
		*err = member->task.error;
	if (file->starts_group)
		start_group(reading, file);
	bool ok = member->task.ok && add_to_group(reading, member, err);
	end_member(member);
	if (!ok || !file->ends_group)
		return ok;
	ok = take_group(reading, file->axis, err);
	end_group(reading);
	return ok;
}

static bool read_members(struct reading *reading, struct error *err)
{
	size_t count = reading->plan->count;
	unsigned jobs =
		reading->reader->begin_file || count == 1 ? 1 : input_jobs(reading->plan->input);
	/* One more than the threads, so that none is idle while the owner joins. */
	size_t window = jobs + (jobs > 1);
	struct member *members = calloc(window, sizeof *members);
	struct work_queue *queue = members ? work_queue_new(jobs, err) : NULL;
	bool ok = queue || FAIL_MEMORY(err);
	for (size_t started = 0; ok && reading->done < count; reading->done++) {
		for (; started < MIN(count, reading->done + window); started++) {
			start_member(reading, started, &members[started % window]);
			work_queue_add(queue, &members[started % window].task);
		}
		ok = take_member(reading, (struct member *)work_queue_take(queue), err);
	}
	work_queue_free(queue);
	for (size_t i = 0; members && i < window; i++)
		end_member(&members[i]);
	free(members);
	return ok;
}

bool groups_read(const struct reading_plan *plan, const struct group_reader *reader,
		 struct error *err)
{
	struct image_cache *own =
		reader->images ? NULL : image_cache_new(&plan->input->symbols, err);
	struct reading reading = { plan, reader, own ? own : reader->images,
				   .notifier = { tell_of_group, NULL, &reading } };
	bool ok = reading.images && read_members(&reading, err);
	if (ok && reading.flaws.untold)
		notify(plan->input->notifier, NOTICE_NOTE,
		       "other recordings have such flaws too; 'pconv info FILE' shows those of "
		       "one");
	end_group(&reading);
	buffer_free(&reading.name);
	image_cache_free(own);
	return ok;
}
