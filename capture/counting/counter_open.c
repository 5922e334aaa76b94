#include "base/map.h"
#include "capture/counting/counter_private.h"
#include "capture/events/refusal.h"

#include <errno.h>
#include <stdio.h>

enum {
	MOST_ATTACH_ATTEMPTS = 8,
};

#define COUNTER_FORMAT                                                         \
	(PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED | \
	 PERF_FORMAT_TOTAL_TIME_RUNNING)

struct builder {
	struct counters *counters;
	const struct counter_options *options;
	const struct target *target;
	struct event_opener opener;
	struct map part_of_thread;	      /* by row and thread */
	ARRAY(struct counter_thread) threads; /* that get rows of their own */
	bool met_a_thread, noted_unsupported;
};

/* Where a group is being opened. */
struct site {
	struct event_place place;
	bool whole_cpu;
	bool never_multiplexed;
	struct target_thread *thread; /* of a TARGET_TASKS; or NULL */
};

static int compare_rows(const void *left, const void *right)
{
	const struct counter_row *a = left, *b = right;
	if (a->family != b->family)
		return a->family < b->family ? -1 : 1;
	if (a->cpu != b->cpu)
		return a->cpu < b->cpu ? -1 : 1;
	return (a->thread.tid > b->thread.tid) - (a->thread.tid < b->thread.tid);
}

static bool has_uncore_event(const struct event_spec *group, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (group[i].kind == PMU_UNCORE)
			return true;
	return false;
}

static bool has_row_for_each_thread(const struct builder *builder, const struct event_spec *spec)
{
	const struct event_specs *specs = &builder->counters->specs;
	return builder->options->per_thread && !spec->tool &&
	       !has_uncore_event(&specs->items[spec->leader],
				 event_specs_group_size(specs, spec->leader));
}

/* A thread that has ended, or whose name is hidden, gets an empty one. */
static bool name_threads(struct builder *builder, struct error *err)
{
	const struct target *target = builder->target;
	SCOPED(buffer) struct buffer comm = { 0 };
	for (size_t i = 0; builder->options->per_thread && i < target->threads.count; i++) {
		const struct target_thread *thread = &target->threads.items[i];
		struct counter_thread named = { thread->pid, thread->tid };
		if (system_read_text(&comm, "%s/%d/comm", builder->counters->system->proc_root,
				     thread->entry))
			snprintf(named.comm, sizeof named.comm, "%s", buffer_text(&comm));
		if (!ARRAY_PUSH(&builder->threads, named))
			return FAIL_MEMORY(err);
	}
	return true;
}

static bool add_rows_of(struct builder *builder, const struct event_spec *spec)
{
	bool by_thread = has_row_for_each_thread(builder, spec);
	bool by_cpu = !by_thread && builder->options->per_cpu && !spec->tool;
	size_t count = by_thread ? builder->threads.count : by_cpu ? spec->cpus.count : 1;
	for (size_t i = 0; i < count; i++) {
		struct counter_row row = { spec->family, by_cpu ? spec->cpus.items[i] : -1,
					   .spec = spec };
		if (by_thread)
			row.thread = builder->threads.items[i];
		if (!ARRAY_PUSH(&builder->counters->rows, row))
			return false;
	}
	return true;
}

static bool add_rows(struct builder *builder, struct error *err)
{
	struct counters *counters = builder->counters;
	for (size_t i = 0; i < counters->specs.count; i++)
		if (!add_rows_of(builder, &counters->specs.items[i]))
			return FAIL_MEMORY(err);
	struct counter_row *rows = counters->rows.items;
	size_t count = counters->rows.count, kept = 0;
	if (count)
		qsort(rows, count, sizeof *rows, compare_rows);
	for (size_t i = 0; i < count; i++)
		if (!kept || compare_rows(&rows[kept - 1], &rows[i]))
			rows[kept++] = rows[i];
	counters->rows.count = kept;

	for (size_t i = 0; i < kept; i++) {
		const struct target_cgroup *cgroup =
			target_cgroup_of(builder->target, rows[i].spec);
		rows[i].cgroup = cgroup ? strdup(cgroup->name) : NULL;
		if (cgroup && !rows[i].cgroup)
			return FAIL_MEMORY(err);
	}
	return true;
}

static struct counter_row *row_of(const struct builder *builder, const struct event_spec *spec,
				  const struct site *site)
{
	const struct counters *counters = builder->counters;
	struct counter_row key = { spec->family, builder->options->per_cpu ? site->place.cpu : -1 };
	if (builder->options->per_thread && site->thread)
		key.thread.tid = site->thread->tid;
	return bsearch(&key, counters->rows.items, counters->rows.count, sizeof key, compare_rows);
}

static bool find_part(struct builder *builder, size_t row, const struct site *site, size_t *index)
{
	struct counters *counters = builder->counters;
	bool sliced = !site->whole_cpu && site->place.cpu >= 0;
	uint64_t key = pair_key((uint32_t)row, (uint32_t)site->place.pid);
	*index = sliced ? map_get(&builder->part_of_thread, key) : NO_INDEX;
	if (*index == NO_INDEX) {
		*index = counters->parts.count;
		struct counter_part part = { .row = row, .never_multiplexed = true };
		if (!ARRAY_PUSH(&counters->parts, part) ||
		    (sliced && !map_put(&builder->part_of_thread, key, (uint32_t)*index)))
			return false;
	}
	counters->parts.items[*index].slices += sliced;
	counters->parts.items[*index].never_multiplexed &= site->never_multiplexed;
	return true;
}

static bool add_group(struct builder *builder, const struct event_spec *leader,
		      const struct site *site)
{
	struct counters *counters = builder->counters;
	struct counter_group group = {
		.first = counters->members.count,
		.cpu = site->place.cpu,
		.waits_for_exec = leader->attr.enable_on_exec,
		/* An uncore driver moves its events to another CPU of the package. */
		.ends_with_cpu = site->whole_cpu && leader->kind != PMU_UNCORE,
	};
	return ARRAY_PUSH(&counters->groups, group);
}

/* Takes `fd`, as the leader of a new group or as a member of the last. */
static bool add_member(struct builder *builder, const struct event_spec *spec, struct site *site,
		       int fd, bool leads, struct error *err)
{
	SCOPED(fd) int owned = fd;
	struct counters *counters = builder->counters;
	const struct capture_system *system = counters->system;
	struct counter_slot slot = { 0 };
	if (system->ioctl(system->context, fd, PERF_EVENT_IOC_ID, (unsigned long)&slot.id))
		return FAIL_OS(err, errno, "can't get the id of %s", spec->name);

	struct counter_row *row = row_of(builder, spec, site);
	struct counter_member member = { .fd = fd };
	if (!find_part(builder, (size_t)(row - counters->rows.items), site, &member.part) ||
	    (leads && !add_group(builder, spec, site)) || !ARRAY_PUSH(&counters->slots, slot) ||
	    !ARRAY_PUSH(&counters->members, member))
		return FAIL_MEMORY(err);
	take_fd(&owned);
	size_t size = ++counters->groups.items[counters->groups.count - 1].count;
	if (leads)
		site->place.group_fd = fd;
	row->spec = spec;
	row->opened = true;
	row->bound_to_cpus |= row->cpu < 0 && site->place.cpu >= 0 && spec->kind != PMU_UNCORE;
	counters->watches_cpus |= row->bound_to_cpus;
	return ARRAY_RESERVE(&counters->words, 3 + 2 * size) || FAIL_MEMORY(err);
}

static int open_event(struct builder *builder, struct event_spec *spec, const struct site *site,
		      bool leads, struct error *err)
{
	struct event_place place = site->place;
	if (leads)
		place.group_fd = -1;
	spec->attr.read_format = COUNTER_FORMAT;
	spec->attr.sample_period = 0;
	spec->attr.freq = 0;
	spec->attr.inherit = builder->options->inherit && !site->whole_cpu;
	/* Members are enabled, and so run whenever their leader does. */
	spec->attr.disabled = leads;
	spec->attr.enable_on_exec = leads && builder->options->start_at_exec && !site->whole_cpu;
	return event_open(&builder->opener, spec, place, err);
}

static bool is_unsupported(const struct error *err)
{
	return refusal_is(err, REFUSED_UNSUPPORTED) || refusal_is(err, REFUSED_NO_PMU);
}

static bool open_member(struct builder *builder, struct event_spec *spec, struct site *site,
			struct error *err)
{
	bool leads = site->place.group_fd < 0;
	int fd = open_event(builder, spec, site, leads, err);
	if (fd < 0 && !leads && is_unsupported(err)) {
		/* If it opens alone, the event exists and the group was too big. */
		leads = true;
		fd = open_event(builder, spec, site, leads, err);
		if (fd >= 0 && !spec->weak_group) {
			close(fd);
			error_set(
				err, STATUS_SYSTEM, NO_OFFSET,
				"can't open %s in its group: the PMU can't count them all at once",
				spec->name);
			error_hint(err, "make the group smaller, or let it be split with {...}:W");
			err->name = REFUSED_UNSUPPORTED;
			return false;
		}
	}
	if (fd >= 0)
		return add_member(builder, spec, site, fd, leads, err);
	if (!is_unsupported(err) || !builder->options->keep_unsupported)
		return false;
	row_of(builder, spec, site)->lacks_a_pmu = true;
	if (builder->options->note_unsupported && !builder->noted_unsupported)
		notify(builder->options->notifier, NOTICE_NOTE, "%s\n%s", err->message, err->hint);
	builder->noted_unsupported = true;
	return true;
}

static bool open_site(struct builder *builder, struct event_spec *group, size_t size,
		      struct site site, struct error *err)
{
	bool is_at_risk = size > 1 && builder->options->inherit;
	__attribute__((unused)) SCOPED(fd) int guard =
		is_at_risk ? event_prevent_swap(&builder->opener, site.place) : -1;
	for (size_t i = 0; i < size; i++)
		if (!open_member(builder, &group[i], &site, err))
			return site.thread && target_may_skip(site.thread, err);
	builder->met_a_thread = true;
	return true;
}

static bool open_on_cpus(struct builder *builder, struct event_spec *group, size_t size,
			 struct site site, bool each_cpu, struct error *err)
{
	for (size_t i = 0; i < (each_cpu ? group->cpus.count : 1); i++) {
		site.place.cpu = each_cpu ? group->cpus.items[i] : -1;
		if (!open_site(builder, group, size, site, err))
			return false;
	}
	return true;
}

static bool needs_counter(const struct event_spec *spec)
{
	uint32_t type = spec->attr.type;
	return type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT &&
	       type != PERF_TYPE_BREAKPOINT;
}

static bool open_group(struct builder *builder, struct event_spec *group, size_t size,
		       struct error *err)
{
	const struct target *target = builder->target;
	struct site site = { { .pid = -1, .group_fd = -1 }, target->kind == TARGET_CPUS, true };
	site.whole_cpu |= has_uncore_event(group, size);
	for (size_t i = 0; i < size; i++)
		site.never_multiplexed &= !needs_counter(&group[i]);
	if (site.whole_cpu) {
		const struct target_cgroup *cgroup = target_cgroup_of(target, group);
		site.place.is_cgroup = cgroup;
		site.place.pid = cgroup ? cgroup->fd : -1;
		return open_on_cpus(builder, group, size, site, true, err);
	}

	bool sliced = builder->options->per_cpu || !cpu_set_equal(&group->cpus, &target->online);
	if (target->kind == TARGET_COMMAND) {
		site.place.pid = builder->options->command;
		return open_on_cpus(builder, group, size, site, sliced, err);
	}
	for (size_t i = 0; i < target->threads.count; i++) {
		site.thread = &target->threads.items[i];
		site.place.pid = site.thread->tid;
		if (!open_on_cpus(builder, group, size, site, sliced, err))
			return false;
	}
	return true;
}

static bool open_groups(struct builder *builder, struct error *err)
{
	struct event_specs *specs = &builder->counters->specs;
	bool any = false;
	for (size_t leader = 0, size; leader < specs->count; leader += size) {
		size = event_specs_group_size(specs, leader);
		if (specs->items[leader].tool)
			continue;
		any = true;
		if (!open_group(builder, &specs->items[leader], size, err))
			return false;
	}
	if (!any || builder->met_a_thread)
		return true;
	if (!target_check_forbidden(builder->target, err))
		return false;
	error_set(err, STATUS_SYSTEM, NO_OFFSET, "every thread that was named has ended");
	err->name = REFUSED_NO_TASK;
	return false;
}

static bool watch_cpus(struct builder *builder, struct error *err)
{
	const struct target *target = builder->target;
	for (size_t i = 0; target->kind == TARGET_CPUS && i < target->cpus.count; i++)
		if (!cpu_watch_add(&builder->counters->cpu_watch, &builder->opener,
				   target->cpus.items[i], err))
			return false;
	return true;
}

static bool build(struct builder *builder, const char *events, struct error *err)
{
	struct counters *counters = builder->counters;
	const struct target *target = builder->target;
	if (!cpu_set_copy(&counters->online, &target->online) ||
	    !cpu_set_copy(&counters->chosen, &target->chosen))
		return FAIL_MEMORY(err);
	return event_specs_parse_filtered(&counters->specs, counters->system, events,
					  builder->options->filters, err) &&
	       target_place_events(target, &counters->specs, counters->system, err) &&
	       name_threads(builder, err) && add_rows(builder, err) && open_groups(builder, err) &&
	       watch_cpus(builder, err);
}

struct counters *counters_open(const char *events, const struct counter_options *options,
			       struct error *err)
{
	const struct capture_system *system = options->system ? options->system : &real_system;
	SCOPED(target) struct target self = { .kind = TARGET_COMMAND };
	if (!options->target && !target_rescan_cpus(&self, system, err))
		return NULL;
	struct counters *counters = calloc(1, sizeof *counters);
	if (!counters) {
		error_set_no_memory(err);
		return NULL;
	}
	counters->system = system;
	struct builder builder = {
		.counters = counters,
		.options = options,
		.target = options->target ? options->target : &self,
		.opener = { system, options->notifier, options->may_raise_descriptor_limit },
	};
	if (!build(&builder, events, err))
		counters_close(&counters);
	map_free(&builder.part_of_thread);
	free(builder.threads.items);
	return counters;
}

/*
 * A thread that starts while the counters open may or may not have inherited them. Opening on it
 * could count it twice and skipping it could miss it, so start afresh until no thread is new.
 */
struct counters *counters_attach(const char *events, struct counter_options options,
				 struct target *target, struct error *err)
{
	const struct notifier *notifier = options.notifier;
	options.target = target;
	for (int attempt = 1;; attempt++) {
		size_t known = target->threads.count;
		struct counters *counters = counters_open(events, &options, err);
		if (!counters ||
		    !target_rescan_threads(target, counters->system, attempt > 1, err)) {
			counters_close(&counters);
			return NULL;
		}
		bool has_grown = target->threads.count != known;
		if (!has_grown || attempt == MOST_ATTACH_ATTEMPTS) {
			target_warn_of_forbidden(target, notifier);
			/* A missed thread spoils a sum, but not another thread's count. */
			counters->may_lack_threads = has_grown && !options.per_thread;
			if (has_grown && options.per_thread)
				notify(notifier, NOTICE_WARNING,
				       "threads kept starting while the counters were opened, so "
				       "the newest have no line");
			return counters;
		}
		counters_close(&counters);
		options.notifier = NULL; /* it would say the same again */
	}
}

const char *counters_choose_events(const char *events, bool with_caches, enum target_kind kind,
				   struct buffer *list)
{
	if (events)
		buffer_append_text(list, events);
	else
		buffer_printf(list,
			      "%s,context-switches,cpu-migrations,page-faults,"
			      "cycles,instructions,branches,branch-misses",
			      kind == TARGET_CPUS ? "cpu-clock" : "task-clock");
	if (with_caches)
		buffer_append_text(
			list, ",L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses");
	return buffer_text(list);
}

void counters_close(struct counters **handle)
{
	struct counters *counters = *handle;
	if (!counters)
		return;
	for (size_t i = counters->members.count; i--;)
		close(counters->members.items[i].fd);
	cpu_watch_free(&counters->cpu_watch);
	for (size_t i = 0; i < counters->rows.count; i++)
		free(counters->rows.items[i].cgroup);
	free(counters->rows.items);
	free(counters->parts.items);
	free(counters->groups.items);
	free(counters->members.items);
	free(counters->slots.items);
	free(counters->words.items);
	cpu_set_free(&counters->online);
	cpu_set_free(&counters->chosen);
	event_specs_free(&counters->specs);
	free(counters);
	*handle = NULL;
}
