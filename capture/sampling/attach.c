#include "capture/sampling/attach.h"

#include "base/bytes.h"
#include "capture/events/refusal.h"

#include <errno.h>
#include <sys/resource.h>

enum {
	MOST_THREAD_SCANS = 16,
	FORKED_TID_AT = 16, /* in a FORK record */
};

struct attacher attacher_for(const struct session_options *options, struct target *target,
			     struct event_plan *plan, struct ring_set *rings)
{
	return (struct attacher){
		.options = options,
		.target = target,
		.plan = plan,
		.rings = rings,
		.opener = { options->system, options->notifier, options->may_raise_limits },
		.sizes = ring_sizes_choose(options, plan, target->cpus.count),
	};
}

static size_t thread_count(const struct target *target)
{
	return target->kind == TARGET_TASKS ? target->threads.count : 1;
}

/* Whether the event leads a group that should be open on this CPU. */
static bool leads_on(const struct attacher *attacher, size_t index, int cpu)
{
	const struct target *target = attacher->target;
	const struct event_spec *spec = &attacher->plan->specs.items[index];
	if (spec->leader != index)
		return false;
	bool is_chosen = !target->chosen.count || cpu_set_has(&target->chosen, cpu);
	if (!event_plan_is_sampler(attacher->plan, index))
		return is_chosen || index == event_plan_side_band(attacher->plan);
	if (cpu_set_has(&target->online, cpu))
		return cpu_set_has(&spec->cpus, cpu);
	return is_chosen && spec->kind == PMU_ORDINARY;
}

static struct event_place place_of(const struct attacher *attacher, struct instance_origin origin)
{
	const struct target *target = attacher->target;
	const struct event_plan *plan = attacher->plan;
	struct event_place place = { -1, attacher->rings->cpus.items[origin.cpu_index].cpu, -1 };
	if (plan->specs.items[origin.spec].kind == PMU_UNCORE)
		return place;
	if (target->kind == TARGET_COMMAND)
		place.pid = attacher->options->command_pid;
	else if (target->kind == TARGET_TASKS)
		place.pid = target->threads.items[origin.thread].tid;

	/* Side-band is not held to a cgroup, as a process may map its code before it moves in. */
	if (origin.spec == event_plan_side_band(plan))
		return place;
	const struct target_cgroup *cgroup = target_cgroup_of(
		target, &plan->specs.items[event_plan_sampler_of(plan, origin.spec)]);
	if (cgroup) {
		place.pid = cgroup->fd;
		place.is_cgroup = true;
	}
	return place;
}

/* Opens the group that `origin.spec` leads. A thread that can be done without is skipped. */
static bool open_group(struct attacher *attacher, struct instance_origin origin, struct error *err)
{
	struct target *target = attacher->target;
	struct event_specs *specs = &attacher->plan->specs;
	size_t leader = origin.spec, end = leader + event_specs_group_size(specs, leader);
	if (origin.thread && specs->items[leader].kind == PMU_UNCORE)
		return true;
	size_t ring_size = attacher->sizes.of[event_plan_ring_of(attacher->plan, leader)];
	bool is_at_risk = end - leader > 1 && specs->items[leader].attr.inherit;
	__attribute__((unused)) SCOPED(fd) int guard =
		is_at_risk ? event_prevent_swap(&attacher->opener, place_of(attacher, origin)) : -1;
	int leader_fd = -1;
	for (; origin.spec < end; origin.spec++) {
		struct event_place place = place_of(attacher, origin);
		place.group_fd = leader_fd;
		int fd = event_open(&attacher->opener, &specs->items[origin.spec], place, err);
		if (fd < 0 || !ring_set_add(attacher->rings, fd, origin, ring_size, err))
			return target->kind == TARGET_TASKS
				       ? target_may_skip(&target->threads.items[origin.thread], err)
				       : err->os_error == ESRCH;
		if (origin.spec == leader)
			leader_fd = fd;
	}
	return !origin.is_late || ring_set_align(attacher->rings, leader_fd, leader, err);
}

static bool open_thread_on(struct attacher *attacher, uint32_t thread, int cpu, struct error *err)
{
	struct instance_origin origin = { 0, thread, ring_set_index_of(attacher->rings, cpu) };
	if (origin.cpu_index == NO_INDEX)
		return FAIL_MEMORY(err);
	for (; origin.spec < attacher->plan->specs.count; origin.spec++)
		if (leads_on(attacher, origin.spec, cpu) && !open_group(attacher, origin, err))
			return false;
	return true;
}

/*
 * A task's events are opened on offline CPUs too, because children inherit only the events that are
 * open when they fork. Where the kernel refuses that, they are opened when the CPU comes online.
 */
static bool open_thread(struct attacher *attacher, uint32_t thread, const struct cpu_set *present,
			struct error *err)
{
	const struct cpu_set *online = &attacher->target->online;
	for (size_t i = 0; i < online->count; i++)
		if (!open_thread_on(attacher, thread, online->items[i], err) &&
		    !refusal_is(err, REFUSED_CPU_OFFLINE))
			return false;
	for (size_t i = 0; i < present->count; i++)
		if (!cpu_set_has(online, present->items[i]) &&
		    !open_thread_on(attacher, thread, present->items[i], err) &&
		    (err->os_error == ENOMEM || refusal_is(err, REFUSED_MLOCK)))
			return false;
	return true;
}

static bool list_forked(struct ring *ring, struct map *forked, struct error *err)
{
	SCOPED(buffer) struct buffer scratch = { 0 };
	struct bytes record;
	uint64_t position = ring->tail;
	for (ring_snapshot(ring); position != ring->head;) {
		if (!ring_peek(ring, &position, &scratch, &record, err))
			return false;
		if (record.size >= FORKED_TID_AT + 4 &&
		    load_u32(record.data, HOST_BIG_ENDIAN) == PERF_RECORD_FORK &&
		    !map_put(forked, load_u32(record.data + FORKED_TID_AT, HOST_BIG_ENDIAN), 0))
			return FAIL_MEMORY(err);
	}
	return true;
}

/* A thread whose fork was recorded has inherited the events, and so will those that it starts. */
static bool check_inheritance(struct attacher *attacher, size_t first_thread, struct error *err)
{
	struct map forked = { 0 };
	bool ok = true;
	for (size_t i = 0; ok && i < attacher->rings->cpus.count; i++)
		ok = list_forked(&attacher->rings->cpus.items[i].rings[RING_SIDE_BAND].ring,
				 &forked, err);
	const struct target *target = attacher->target;
	for (size_t i = first_thread; i < target->threads.count; i++)
		attacher->may_lack_threads |=
			attacher->options->target.no_inherit ||
			map_get(&forked, (uint32_t)target->threads.items[i].tid) == NO_INDEX;
	map_free(&forked);
	return ok;
}

/*
 * A thread that starts before its creator's events are open inherits none, so the threads are
 * listed again until there is no new one. The same goes for processes, with --children.
 */
static bool open_threads(struct attacher *attacher, const struct cpu_set *present,
			 struct error *err)
{
	struct target *target = attacher->target;
	uint32_t opened = 0;
	for (int scan = 0; opened < thread_count(target); scan++) {
		attacher->may_have_duplicates = scan && !attacher->options->target.no_inherit;
		if (scan == MOST_THREAD_SCANS && !check_inheritance(attacher, opened, err))
			return false;
		for (; opened < thread_count(target); opened++)
			if (!open_thread(attacher, opened, present, err))
				return false;
		if (target->processes.count && scan < MOST_THREAD_SCANS &&
		    !target_rescan_threads(target, attacher->options->system, scan > 0, err))
			return false;
	}
	if (attacher->rings->origins.count)
		return true;
	if (!target_check_forbidden(target, err))
		return false;
	error_set(err, STATUS_SYSTEM, NO_OFFSET, "the target ended before it could be sampled");
	err->name = REFUSED_NO_TASK;
	return false;
}

static void raise_mlock_limit(void)
{
	struct rlimit limit;
	if (!getrlimit(RLIMIT_MEMLOCK, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_MEMLOCK, &limit);
	}
}

bool attach_all(struct attacher *attacher, struct error *err)
{
	const struct session_options *options = attacher->options;
	struct ring_sizes *sizes = &attacher->sizes;
	SCOPED(cpu_set) struct cpu_set present = { 0 };
	if (attacher->target->kind != TARGET_CPUS &&
	    !cpu_set_read(&present, options->system, "present", err) && err->os_error != ENOENT)
		return false;
	if (options->may_raise_limits)
		raise_mlock_limit();

	/* Other programs share the allowance of locked memory, so only trying tells what fits. */
	for (;;) {
		if (!ring_sizes_fit_attrs(sizes, options, attacher->plan, err))
			return false;
		if (open_threads(attacher, &present, err))
			break;
		ring_set_clear(attacher->rings);
		if (refusal_is(err, REFUSED_FILTER) ||
		    !(refusal_is(err, REFUSED_MLOCK)
			      ? ring_sizes_shrink(sizes)
			      : event_plan_loosen_group(attacher->plan, options->notifier)))
			return false;
	}

	if (options->ring_size && ring_sizes_were_shrunk(sizes))
		notify(options->notifier, NOTICE_NOTE,
		       "the rings have %zu KB, not %zu KB, to fit the limit on locked memory\n"
		       "raise 'ulimit -l' or kernel.perf_event_mlock_kb for more",
		       sizes->of[RING_SAMPLES] >> 10, sizes->wanted_for_samples >> 10);
	target_warn_of_forbidden(attacher->target, options->notifier);
	if (attacher->may_lack_threads)
		notify(options->notifier, NOTICE_WARNING,
		       "%s kept starting while pconv attached, so some may not be sampled\n"
		       "to be sure of all, start the program under pconv, or use -a",
		       target_gains_processes(attacher->target) ? "threads or processes"
								: "threads");
	if (options->sampling.kernel_chains_only && !event_plan_samples_kernel(attacher->plan))
		notify(options->notifier, NOTICE_WARNING,
		       "the samples will hold no callers: only user mode is sampled, and "
		       "--kernel-callchains leaves its frames out");
	event_plan_warn_of_lost_inheritance(attacher->plan, options->notifier);
	return true;
}

bool attach_cpu(struct attacher *attacher, int cpu, bool *added, struct error *err)
{
	uint32_t cpu_index = ring_set_index_of(attacher->rings, cpu);
	if (cpu_index == NO_INDEX)
		return FAIL_MEMORY(err);
	/* Backwards, so that side-band flows before samples do. */
	for (uint32_t spec = (uint32_t)attacher->plan->specs.count; spec--;) {
		struct event_spec *leader = &attacher->plan->specs.items[spec];
		if (!leads_on(attacher, spec, cpu) ||
		    ring_set_has_instance(attacher->rings, cpu_index, spec))
			continue;
		if (leader->reads_group)
			return FAIL(err, STATUS_UNSUPPORTED,
				    "the counts of %s can't start anew in the same recording",
				    leader->name);
		leader->attr.enable_on_exec = false;
		*added = true;
		struct instance_origin origin = { spec, 0, cpu_index, .is_late = true };
		for (; origin.thread < thread_count(attacher->target); origin.thread++)
			if (!open_group(attacher, origin, err))
				return false;
	}
	return true;
}
