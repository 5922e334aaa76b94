#include "jobs/reading_plan.h"

#include "base/scoped.h"

#include <inttypes.h>

void drop_reading_plan(struct reading_plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		drop_fd(&plan->items[i].facts.copy);
	free(plan->items);
}

static const char *name_of(const struct planned_file *file)
{
	return input_name_of(*file->facts.path);
}

static bool has_range(const struct reading_plan *plan)
{
	return day_range_is_set(&plan->input->filter.days);
}

static bool survey_one(void *context, size_t index, struct error *err)
{
	struct reading_plan *plan = context;
	return survey_file(plan->input, &plan->items[index].facts, err);
}

/* Groups. */

static int compare_files(const void *left, const void *right)
{
	const struct planned_file *a = left, *b = right;
	if (a->group != b->group)
		return a->group < b->group ? -1 : 1;
	if (a->facts.run.number != b->facts.run.number)
		return a->facts.run.number < b->facts.run.number ? -1 : 1;
	/* Of two copies, the fuller one comes first. */
	if (a->facts.is_damaged != b->facts.is_damaged)
		return a->facts.is_damaged ? 1 : -1;
	if (a->facts.last != b->facts.last)
		return a->facts.last > b->facts.last ? -1 : 1;
	return a->facts.path < b->facts.path ? -1 : a->facts.path > b->facts.path;
}

static bool sort_into_groups(struct reading_plan *plan)
{
	struct intern ids = { 0 };
	ARRAY(size_t) groups = { 0 };
	bool ok = true;
	for (size_t i = 0; ok && i < plan->count; i++) {
		struct planned_file *file = &plan->items[i];
		if (!file->facts.run.present)
			continue;
		uint32_t run = intern_add(&ids, file->facts.run.id, RUN_ID_SIZE);
		if (run < groups.count)
			file->group = groups.items[run];
		else
			ok = run != NO_INDEX && ARRAY_PUSH(&groups, i);
	}
	intern_free(&ids);
	free(groups.items);
	qsort(plan->items, plan->count, sizeof *plan->items, compare_files);
	return ok;
}

static void drop_repeats(struct reading_plan *plan)
{
	size_t kept = 1, repeats = 0;
	for (size_t i = 1; i < plan->count; i++) {
		struct planned_file *file = &plan->items[i], *before = &plan->items[kept - 1];
		if (file->group != before->group ||
		    file->facts.run.number != before->facts.run.number) {
			plan->items[kept++] = *file;
			continue;
		}
		if (!repeats++)
			notify(plan->input->notifier, NOTICE_WARNING,
			       "%s is counted once: it is the same file of its run as %s",
			       name_of(file), name_of(before));
		drop_fd(&file->facts.copy);
	}
	plan->count = kept;
	if (repeats > 1)
		notify(plan->input->notifier, NOTICE_WARNING,
		       "so are the other files that were given twice: %zu", repeats - 1);
}

static size_t end_of_group(const struct reading_plan *plan, size_t start)
{
	size_t end = start + 1;
	while (end < plan->count && plan->items[end].group == plan->items[start].group)
		end++;
	return end;
}

/* Times. Those of a file may be anything, so sums stop at the ends of their type. */

static int64_t add_times(int64_t a, int64_t b)
{
	int64_t sum;
	return !__builtin_add_overflow(a, b, &sum) ? sum : a < 0 ? INT64_MIN : INT64_MAX;
}

static int64_t signed_time(uint64_t time)
{
	return (int64_t)MIN(time, (uint64_t)INT64_MAX);
}

static int64_t instant_of(const struct planned_file *file, uint64_t time)
{
	return add_times(signed_time(time), file->wall_offset);
}

static bool fail_without_clock(const struct planned_file *file, struct error *err)
{
	error_set(err, STATUS_USAGE, NO_OFFSET,
		  "can't use --since or --until: the recording does not tell the time of day%s",
		  file->facts.is_damaged ? ", or has lost the part that did" : "");
	error_hint(err, "--time chooses by its own clock. 'pconv record' and 'perf record -k "
			"CLOCK_MONOTONIC' record the time of day");
	error_in_file(err, name_of(file));
	return false;
}

static bool find_range(struct reading_plan *plan, struct error *err)
{
	struct instants recorded = { INT64_MAX, INT64_MIN };
	for (const struct planned_file *file = plan->items; file < plan->items + plan->count;
	     file++) {
		if (!file->facts.clock.present)
			return fail_without_clock(file, err);
		if (!file->facts.first)
			continue;
		recorded.first = MIN(recorded.first, instant_of(file, file->facts.first));
		recorded.last = MAX(recorded.last, instant_of(file, file->facts.last));
	}
	if (recorded.first <= recorded.last)
		plan->recorded = recorded;
	else
		recorded.first = recorded.last = signed_time(plan->items->facts.clock.wall_ns);
	return day_range_resolve(plan->input->filter.days, recorded, plan->input->notifier,
				 &plan->range, err);
}

static void note_nearest(struct reading_plan *plan, const struct planned_file *file)
{
	struct instants *nearest = &plan->nearest;
	int64_t first = instant_of(file, file->facts.first);
	int64_t last = instant_of(file, file->facts.last);
	if (file->facts.first && last < plan->range.first)
		nearest->first = MAX(nearest->first, last);
	if (file->facts.first && first > plan->range.last)
		nearest->last = nearest->last ? MIN(nearest->last, first) : first;
	plan->meets_a_file |=
		file->facts.first && last >= plan->range.first && first <= plan->range.last;
}

/* `start` is the time on the file's clock that a relative --time counts from. */
static void set_bounds(const struct reading_plan *plan, struct planned_file *file, int64_t start)
{
	const struct sample_filter *filter = &plan->input->filter;
	int64_t from = 0, to = INT64_MAX;
	if (filter->from.given)
		from = add_times(signed_time(filter->from.ns), filter->from.relative ? start : 0);
	if (filter->to.given)
		to = add_times(signed_time(filter->to.ns), filter->to.relative ? start : 0);
	if (filter->days.since.text)
		from = MAX(from, add_times(plan->range.first, -file->wall_offset));
	if (filter->days.until.text)
		to = MIN(to, add_times(plan->range.last, -file->wall_offset));
	file->from = (struct time_bound){ filter->from.given || filter->days.since.text, false,
					  (uint64_t)MAX(from, 0) };
	file->to = (struct time_bound){ filter->to.given || filter->days.until.text, false,
					(uint64_t)MAX(to, 0) };
}

/* On the samples' clock, of the files from `start` to before `end`. 0 without samples. */
static struct instants span_of(const struct reading_plan *plan, size_t start, size_t end)
{
	struct instants span = { 0 };
	for (size_t i = start; i < end; i++) {
		int64_t first = (int64_t)plan->items[i].facts.first;
		span.first = !span.first || (first && first < span.first) ? first : span.first;
		span.last = MAX(span.last, (int64_t)plan->items[i].facts.last);
	}
	return span;
}

/* One run has one clock, which no step in the time of day disturbs. */
static int64_t group_offset(const struct reading_plan *plan, size_t start, size_t end)
{
	for (size_t i = start; i < end; i++)
		if (plan->items[i].facts.first)
			return plan->items[i].wall_offset;
	return plan->items[start].wall_offset;
}

static void set_all_bounds(struct reading_plan *plan)
{
	for (size_t start = 0, end; start < plan->count; start = end) {
		end = end_of_group(plan, start);
		if (!has_range(plan) && !plan->items[start].facts.run.present)
			continue;
		struct instants span = span_of(plan, start, end);
		int64_t offset = group_offset(plan, start, end);
		int64_t first =
			has_range(plan) ? add_times(plan->recorded.first, -offset) : span.first;
		for (struct planned_file *file = plan->items + start; file < plan->items + end;
		     file++) {
			set_bounds(plan, file, first);
			note_nearest(plan, file);
			if (!has_range(plan) && end - start > 1 && span.first)
				file->axis = (struct time_axis){
					true, span.first, (uint64_t)(span.last - span.first),
					file->facts.clock.present ? add_times(span.first, offset)
								  : 0
				};
		}
	}
}

static void drop_files_outside(struct reading_plan *plan)
{
	size_t kept = 0;
	for (size_t i = 0; i < plan->count; i++) {
		struct planned_file *file = &plan->items[i];
		bool is_timed = has_range(plan) || file->axis.is_set;
		file->skips_samples =
			is_timed && ((file->from.given && file->facts.latest < file->from.ns) ||
				     (file->to.given && file->facts.earliest > file->to.ns));
		kept += !file->skips_samples;
	}
	struct planned_file *first = plan->items;
	bool keeps_first = !kept;
	kept = 0;
	for (struct planned_file *file = first; file < first + plan->count; file++) {
		if (!file->skips_samples || (keeps_first && file == first))
			plan->items[kept++] = *file;
		else
			drop_fd(&file->facts.copy);
	}
	plan->count = kept;
	/* Only the records tell the events of a pipe, or whether there are waits to derive. */
	first->skips_samples &= !first->facts.is_pipe_layout && first->facts.latest != UINT64_MAX &&
				!plan->input->needs_census;
}

/* The axis is the part of the range that the files cover. */
static void set_shared_axis(struct reading_plan *plan)
{
	struct instants all = { INT64_MAX, INT64_MIN };
	for (size_t start = 0, end; start < plan->count; start = end) {
		end = end_of_group(plan, start);
		int64_t offset = group_offset(plan, start, end);
		for (struct planned_file *file = plan->items + start; file < plan->items + end;
		     file++) {
			const struct surveyed_file *facts = &file->facts;
			uint64_t begins = facts->has_waits && facts->run.present
						  ? MIN(facts->first, facts->run.start)
						  : facts->first;
			uint64_t first = MAX(begins, file->from.ns);
			uint64_t last = MIN(facts->last, file->to.ns);
			file->axis.origin = offset;
			if (!facts->first || first > last)
				continue;
			all.first = MIN(all.first, add_times((int64_t)first, offset));
			all.last = MAX(all.last, add_times((int64_t)last, offset));
		}
	}
	all = all.first <= all.last ? all : (struct instants){ 0 };
	for (struct planned_file *file = plan->items; file < plan->items + plan->count; file++)
		file->axis =
			(struct time_axis){ true, add_times(all.first, -file->axis.origin),
					    (uint64_t)all.last - (uint64_t)all.first, all.first };
}

static void mark_groups(struct reading_plan *plan)
{
	for (size_t start = 0, end; start < plan->count; start = end) {
		end = end_of_group(plan, start);
		plan->items[start].starts_group = plan->items[end - 1].ends_group = true;
		plan->group_count++;
	}
}

/* Before files are left out on purpose. Only gaps in what --time, --since and --until keep count.
 */
static void count_missing(struct reading_plan *plan)
{
	for (const struct planned_file *file = plan->items + 1; file < plan->items + plan->count;
	     file++)
		if (file->group == file[-1].group && file->facts.run.start >= file->from.ns &&
		    file[-1].facts.last <= file->to.ns)
			plan->missing_files = add_saturating(plan->missing_files,
							     file->facts.run.number -
								     file[-1].facts.run.number - 1);
}

static bool arrange(struct reading_plan *plan, struct error *err)
{
	if (!parallel_for(input_jobs(plan->input), plan->count, survey_one, plan, err))
		return false;
	for (struct planned_file *file = plan->items; file < plan->items + plan->count; file++)
		file->wall_offset = signed_time(file->facts.clock.wall_ns) -
				    signed_time(file->facts.clock.clock_ns);
	if (!sort_into_groups(plan))
		return FAIL_MEMORY(err);
	drop_repeats(plan);
	if (has_range(plan) && !find_range(plan, err))
		return false;
	set_all_bounds(plan);
	count_missing(plan);
	drop_files_outside(plan);
	if (has_range(plan))
		set_shared_axis(plan);
	return true;
}

bool reading_plan_make(struct reading_plan *plan, const struct input_options *input,
		       struct error *err)
{
	plan->input = input;
	for (size_t i = 0; i < input->path_count; i++) {
		struct planned_file file = { .facts = { &input->paths[i], -1 },
					     .group = i,
					     .from = input->filter.from,
					     .to = input->filter.to };
		if (!ARRAY_PUSH(plan, file))
			return FAIL_MEMORY(err);
	}
	if ((plan->count > 1 || (plan->count && has_range(plan))) && !arrange(plan, err))
		return false;
	mark_groups(plan);
	return true;
}

struct input_options reading_plan_options(const struct reading_plan *plan,
					  const struct planned_file *file)
{
	struct input_options one = *plan->input;
	one.paths = file->facts.path;
	one.path_count = 1;
	one.copy = file->facts.copy >= 0 ? &file->facts.copy : NULL;
	one.skips_samples = file->skips_samples;
	one.filter.from = file->from;
	one.filter.to = file->to;
	return one;
}

/* As after a restart of the recorder. */
static bool has_only_runs(const struct reading_plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		if (!plan->items[i].facts.run.present)
			return false;
	return true;
}

bool reading_plan_has_one_group(const struct reading_plan *plan, const char *command,
				struct error *err)
{
	if (plan->group_count == 1)
		return true;
	error_set(err, STATUS_USAGE, NO_OFFSET,
		  "%s reads one recording at a time, or the files of one run of the recorder: %s "
		  "and %s are not of one run",
		  command, name_of(plan->items), name_of(&plan->items[end_of_group(plan, 0)]));
	if (has_only_runs(plan))
		error_hint(err, "give the files of one run. If the runs follow each other, "
				"choose one with --since and --until");
	return false;
}

void reading_plan_tell_of_axis(const struct reading_plan *plan, const struct notifier *notifier)
{
	if (plan->missing_files)
		notify(notifier, NOTICE_NOTE,
		       "the run has files between those given, whose time looks idle: %" PRIu64,
		       plan->missing_files);
	if (plan->group_count > 1 && !has_range(plan) && has_only_runs(plan))
		notify(notifier, NOTICE_NOTE,
		       "the files are of %zu runs of the recorder, and each run starts at 0 on the "
		       "axis\nwith --since, or '--until now', they share an axis of times of day",
		       plan->group_count);
}

static void append_instant(struct buffer *text, const char *before, int64_t instant)
{
	buffer_printf(text, "%s%s", before, time_of_day_text(instant).text);
}

void reading_plan_tell_of_no_samples(const struct reading_plan *plan,
				     const struct notifier *notifier)
{
	const struct input_options *input = plan->input;
	struct sample_filter others = input->filter;
	others.days = (struct day_range){ 0 };
	SCOPED(buffer) struct buffer text = { 0 };
	buffer_append_text(&text, filter_is_set(&others) ? "no samples that pass the filters"
							 : "no samples");
	if (input->filter.days.since.text)
		append_instant(&text, " since ", plan->range.first);
	if (input->filter.days.until.text)
		append_instant(&text, " until ", plan->range.last);
	buffer_printf(&text, "\n%s ",
		      input->path_count > 1 ? "the recordings have" : input_name(input, 0));
	buffer_append_text(&text, input->path_count > 1 ? "" : "has ");
	if (plan->recorded.last) {
		append_instant(&text, "samples from ", plan->recorded.first);
		append_instant(&text, " to ", plan->recorded.last);
	} else {
		buffer_append_text(&text, "none at all");
	}
	if (plan->nearest.first && plan->nearest.last && !plan->meets_a_file) {
		append_instant(&text, "\nthe range lies after a file that ends at ",
			       plan->nearest.first);
		append_instant(&text, ", and before one that starts at ", plan->nearest.last);
	}
	const char *said = buffer_text(&text);
	notify_of(notifier, &(struct notice){ text.failed ? "no samples in the range" : said, NULL,
					      "no_samples", NOTICE_WARNING });
}
